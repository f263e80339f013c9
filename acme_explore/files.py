"""Where cached files go, and how a file is replaced safely."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Returns the folder for generated data and compiled programs. It is safe to delete."""
    chosen = os.environ.get("ACME_EXPLORE_CACHE")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("acme_explore")


def write_atomically(path: Path, content: bytes) -> None:
    """Writes `path` so that a reader, or a kill, finds the old content or all of the new."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
