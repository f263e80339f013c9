"""Bundles: JSON beside named arrays. Weights, reports and checkpoints all take this form.

So do two kinds of file that are read and written here: the samples that a run stores at each
evaluation, and the cached results of pre-training, which runs that differ only afterwards share.
"""

import contextlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from acme_explore.errors import check_format_version
from acme_explore.utils import trees
from acme_explore.utils.files import cache_folder, digest_of, scratch_folder, write_atomically

SAMPLE_VERSION = 1
LABELS = "labels"  # The labels of some prior transitions.
EMBEDDINGS = "embeddings"  # From the episode observer.
UNREADABLE = (safetensors.SafetensorError, KeyError, TypeError, ValueError)  # From `decode`.
_STAGE_VERSION = 3  # Raise it with any change to what a cached stage computes.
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


def sample_path(run_folder: Path, kind: str, step: int) -> Path:
    return run_folder / kind / f"step_{step:010d}.safetensors"


def write_sample(run_folder: Path, kind: str, step: int, arrays: dict[str, np.ndarray]) -> None:
    path = sample_path(run_folder, kind, step)
    path.parent.mkdir(exist_ok=True)
    sample = Bundle({"format_version": SAMPLE_VERSION, "step": step}, arrays)
    write_atomically(path, sample.encode())


def read_samples(run_folder: Path, kind: str) -> dict[int, dict[str, np.ndarray]]:
    """Returns the samples by step. Damaged files are skipped, since only a picture is lost."""
    samples = {}
    for path in sorted((run_folder / kind).glob("step_*.safetensors")):
        try:
            info, arrays = Bundle.decode(path.read_bytes())
        except (FileNotFoundError, *UNREADABLE):  # A live run removes its older policies.
            continue
        check_format_version(info.get("format_version"), SAMPLE_VERSION, path)
        samples[info["step"]] = arrays
    return samples


def read_stage(name: str, key: Any) -> Bundle | None:
    try:
        return Bundle.decode(_stage_path(name, key).read_bytes())
    except (OSError, *UNREADABLE):
        return None


def write_stage(name: str, key: Any, result: Bundle) -> None:
    """Caches a stage's result. It ignores I/O errors, so that a full cache cannot fail a run."""
    path = _stage_path(name, key)
    with contextlib.suppress(OSError), scratch_folder(path) as scratch:
        (scratch / path.name).write_bytes(result.encode())
        (scratch / path.name).replace(path)


def _stage_path(name: str, key: Any) -> Path:
    return cache_folder() / "stages" / f"{digest_of([_STAGE_VERSION, name, key])}.safetensors"
