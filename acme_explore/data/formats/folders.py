"""Code for datasets that are made of several files or groups."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from acme_explore.errors import InputError
from acme_explore.utils.files import digest_of


def path_inside(folder: Path, name: str | Path, named_by: object) -> Path:
    """Returns a path that a dataset names, and refuses one that leaves the dataset's folder.

    Symbolic links are not resolved, since every file in Hugging Face's cache is a link out of its
    dataset.
    """
    folder = Path(os.path.abspath(folder))
    path = Path(os.path.abspath(folder / name))
    if not path.is_relative_to(folder):
        raise InputError(
            f"{named_by} names {str(name)!r:.200}, which is outside {folder}. A dataset must hold "
            "all of its own files."
        )
    return path


def check_is_no_pointer(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")


def files_under(folder: Path) -> Iterator[str]:
    """Yields the relative paths of a folder's files, without those in folders such as `.git`."""
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        inside = Path(parent).relative_to(folder)
        for name in sorted(files):
            if os.path.isfile(os.path.join(parent, name)):
                yield (inside / name).as_posix()


def folder_signature(folder: Path) -> str:
    """Returns a digest of every file's size and times. Reading each of thousands would be slow."""
    stats = {name: (folder / name).stat() for name in files_under(folder)}
    return digest_of({name: [s.st_size, s.st_mtime_ns, s.st_ctime_ns] for name, s in stats.items()})


def numbered(names: Iterable[str], prefix: str) -> list[str]:
    """Returns the names that are `prefix` and a number, in the order of their numbers."""
    found = (name for name in names if re.fullmatch(f"{prefix}[0-9]+", name))
    return sorted(found, key=natural_order)


def natural_order(name: object) -> list[tuple[int, str]]:
    """A sort key that puts `demo_2` before `demo_10`."""
    parts = re.split(r"([0-9]+)", str(name))
    return [(len(part), part) if index % 2 else (0, part) for index, part in enumerate(parts)]
