"""features.json, in which TFDS describes a dataset's records."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from acme_explore.errors import InputError

STEPS = "steps"
TEXT = np.dtype(object)

_CLASSES = "tensorflow_datasets.core.features"
_NUMBERS = {np.dtype(code).name for code in "?bBhHiIqQefd"}
_ENCODINGS = ("none", "bytes", "zlib")


class Feature(NamedTuple):
    """How one step's value is stored. `encoding` is `none`, `bytes`, `zlib` or `image`.

    Only an image's `shape` may hold None. A record may lack a feature that `is_optional`.
    """

    dtype: np.dtype
    shape: tuple[Any, ...]
    encoding: str = "none"
    is_optional: bool = False


# By path. A feature that does not stack into an array is None.
Features = dict[str, Feature | None]


def from_json(description: Any) -> tuple[Features | None, Features]:
    """Returns the features of a step, or None if the data is not RLDS, and those of an episode."""
    children = _children(description) or {}
    kind, content = _unwrapped(children.pop(STEPS)) if STEPS in children else ("", {})
    step = _children(content["feature"]) if kind in ("Dataset", "Sequence") else None
    return None if step is None else _leaves(step), _leaves(children)


def _unwrapped(description: Any) -> tuple[str, Any]:
    """Returns a feature's class and its arguments, from any form that TFDS has written."""
    if "type" in description:
        name, content = description["type"], description["content"]
    else:
        name = description["pythonClassName"]
        content = next((part for part in description.values() if isinstance(part, dict)), {})
        content = description.get("jsonFeature", {}).get("json", content)
    return name.rpartition(".")[2], json.loads(content) if isinstance(content, str) else content


def _children(description: Any) -> dict[str, Any] | None:
    kind, content = _unwrapped(description)
    if kind != "FeaturesDict":
        return None
    is_oldest_form = "type" in description and "proto_cls" not in description
    return dict(content if is_oldest_form else content.get("features", {}))


def _leaves(descriptions: Mapping[str, Any], prefix: str = "") -> Features:
    found: Features = {}
    for key, description in sorted(descriptions.items()):
        path, children = prefix + key, _children(description)
        found |= {path: _leaf(description)} if children is None else _leaves(children, f"{path}/")
    return found


def _leaf(description: Any) -> Feature | None:
    kind, content = _unwrapped(description)
    if kind == "Text":
        return Feature(TEXT, (), is_optional=bool(content.get("optional")))
    if kind == "ClassLabel":
        return Feature(np.dtype(np.int64), ())
    if kind == "BBoxFeature":
        return Feature(np.dtype(np.float32), (4,))
    if kind not in ("Tensor", "Scalar", "Image"):
        return None
    sizes, name = content.get("shape", ()), content["dtype"]
    sizes = sizes.get("dimensions", ()) if isinstance(sizes, dict) else sizes
    shape = tuple(None if size is None or int(size) < 0 else int(size) for size in sizes)
    if name not in (*_NUMBERS, "string", "str", "object") or 0 in shape:
        return None
    dtype = np.dtype(name) if name in _NUMBERS else TEXT
    if kind == "Image":
        # Pillow would cut a colour image of 16 bits down to 8.
        is_readable = dtype == np.uint8 or (name in ("uint16", "float32") and shape[-1] == 1)
        return Feature(dtype, shape, "image") if is_readable else None
    encoding = content.get("encoding", "").lower() or "none"
    feature = Feature(dtype, shape, encoding, bool(content.get("optional")))
    return feature if None not in shape and encoding in _ENCODINGS else None


def to_json(features: Mapping[str, Feature]) -> dict[str, Any]:
    """Describes tensors, by their path in the record. Those under `steps` are a nested dataset."""
    nested: dict[str, Any] = {}
    for path, feature in features.items():
        *parents, last = path.split("/")
        branch = nested
        for parent in parents:
            branch = branch.setdefault(parent, {})
            _check_not_both(parent, not isinstance(branch, dict))
        _check_not_both(last, last in branch)
        branch[last] = feature
    described = _described(nested)
    children = described["featuresDict"]["features"]
    children[STEPS] = {
        "pythonClassName": f"{_CLASSES}.dataset_feature.Dataset",
        "sequence": {"feature": children[STEPS], "length": "-1"},
    }
    return described


def _check_not_both(key: str, is_both: bool) -> None:
    if is_both:
        raise InputError(f"`{key}` is both an array and a dict. Rename one of them.")


def _described(node: Feature | dict[str, Any]) -> dict[str, Any]:
    if isinstance(node, dict):
        return {
            "pythonClassName": f"{_CLASSES}.features_dict.FeaturesDict",
            "featuresDict": {"features": {key: _described(child) for key, child in node.items()}},
        }
    return {
        "pythonClassName": f"{_CLASSES}.tensor_feature.Tensor",
        "tensor": {
            "shape": {"dimensions": list(map(str, node.shape))} if node.shape else {},
            "dtype": "string" if node.dtype == TEXT else node.dtype.name,
            "encoding": node.encoding,
        },
    }
