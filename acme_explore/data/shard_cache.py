"""Keeps converted prior data on disk, where runs and their nodes share it."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from acme_explore.data.episode import Episode
from acme_explore.data.prior import PriorShard, is_whole, read_shard, write_shard
from acme_explore.data.source import OnProgress
from acme_explore.errors import InputError
from acme_explore.files import cache_folder, digest_of, scratch_folder

# Raise it with any change to what a reader, a setting or a filter gives, or to a part's files.
CONVERSION_VERSION = 2
_PATIENCE_SECONDS = 2
_UNUSED_SECONDS = 24 * 3600  # Until then a run that is starting may still need an outdated part.


def cached_shard(
    kind: Any,
    signature: Any,
    episodes: Callable[[], Iterable[Episode]],
    on_progress: OnProgress,
    frame_stack: int | None = None,
) -> PriorShard:
    """Writes the episodes unless they are there. Without a `signature` that cannot be known.

    Parts of one `kind` outdate one another.
    """
    family = cache_folder() / "priors" / digest_of(kind)
    family.mkdir(parents=True, exist_ok=True)
    with _turn_at(family, on_progress):
        folder = family / digest_of([CONVERSION_VERSION, signature])
        if signature is None or not is_whole(folder):
            with scratch_folder(family / "new") as scratch:
                write_shard(scratch, episodes(), frame_stack)
                if signature is None:
                    folder = family / read_shard(scratch).fingerprint
                if not is_whole(folder):
                    shutil.rmtree(folder, ignore_errors=True)
                    scratch.rename(folder)
        os.utime(folder)
        _remove_outdated(family)
    return read_shard(folder)


@contextlib.contextmanager
def writing_cache() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {cache_folder()}: {error.strerror}. Free some space, or "
            "set ACME_EXPLORE_CACHE to another folder."
        ) from error


@contextlib.contextmanager
def _turn_at(family: Path, on_progress: OnProgress) -> Iterator[None]:
    """Runs that start together take turns. The lock dies with its process."""
    lock = filelock.FileLock(family / ".lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=_PATIENCE_SECONDS)
        except filelock.Timeout:
            on_progress("waiting for another run to convert the same data", 0, None)
    try:
        yield
    finally:
        lock.release()


def _remove_outdated(family: Path) -> None:
    for folder in family.iterdir():
        if folder.is_dir() and time.time() - folder.stat().st_mtime > _UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
