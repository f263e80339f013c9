"""Caches the results of pre-training, so that runs which differ only afterwards share them."""

import contextlib
from pathlib import Path
from typing import Any

from acme_explore.runtime.storage.bundle import UNREADABLE, Bundle
from acme_explore.utils.files import cache_folder, digest_of, scratch_folder

_VERSION = 3  # Raise it with any change to what a cached stage computes.


def read_stage(name: str, key: Any) -> Bundle | None:
    try:
        return Bundle.decode(_path(name, key).read_bytes())
    except (OSError, *UNREADABLE):
        return None


def write_stage(name: str, key: Any, result: Bundle) -> None:
    """Caches a stage's result. It ignores I/O errors, so that a full cache cannot fail a run."""
    path = _path(name, key)
    with contextlib.suppress(OSError), scratch_folder(path) as scratch:
        (scratch / path.name).write_bytes(result.encode())
        (scratch / path.name).replace(path)


def _path(name: str, key: Any) -> Path:
    return cache_folder() / "stages" / f"{digest_of([_VERSION, name, key])}.safetensors"
