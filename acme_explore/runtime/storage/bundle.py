"""Bundles: JSON beside named arrays. Weights, reports and checkpoints all take this form."""

import json
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from acme_explore.utils import trees

UNREADABLE = (safetensors.SafetensorError, KeyError, TypeError, ValueError)  # From `decode`.
_INFO = "info"
_SEPARATOR = "|"  # Haiku's module names hold slashes.


class Bundle(NamedTuple):
    """JSON `info` and a tree of `arrays`.

    Decoding turns the tree into nested dicts, and `restore_tree` gives it its structure back.
    """

    info: dict[str, Any]
    arrays: Any = {}

    def encode(self) -> bytes:
        """Returns safetensors bytes, which hold no code."""
        flat = {
            _SEPARATOR.join(["arrays", *map(str, path)]): np.asarray(leaf, order="C")
            for path, leaf in trees.flatten_with_path(self.arrays)
        }
        flat[_INFO] = np.frombuffer(json.dumps(self.info).encode(), np.uint8)
        return safetensors.numpy.save(flat)

    @classmethod
    def decode(cls, content: bytes) -> "Bundle":
        flat = safetensors.numpy.load(content)
        nested: dict[str, Any] = {"arrays": {}}
        for name in sorted(flat):
            *parents, last = name.split(_SEPARATOR)
            branch = nested
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[last] = flat[name]
        return cls(json.loads(nested[_INFO].tobytes()), nested["arrays"])


def restore_tree(template: Any, nested: dict[str, Any]) -> Any:
    """Returns decoded arrays in the structure of `template`."""

    def find(path: tuple, expected: Any) -> np.ndarray:
        found: Any = nested
        for key in path:
            found = found[str(key)]
        if found.shape != expected.shape:
            raise ValueError(f"{path} was saved with shape {found.shape}, not {expected.shape}.")
        return found

    return trees.map_with_path(find, template)
