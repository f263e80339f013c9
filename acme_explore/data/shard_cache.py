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
from acme_explore.data.prior import PriorShard, is_complete, read_shard, write_shard
from acme_explore.data.source import OnProgress
from acme_explore.errors import InputError
from acme_explore.files import cache_folder, digest_of, scratch_folder

# Raise it with any change to what a reader, a setting or a filter gives, or to a shard's files.
CONVERSION_VERSION = 3
_LOCK_POLL_SECONDS = 2
_UNUSED_SECONDS = 24 * 3600  # Until then, a run that is starting may need an outdated shard.


def cached_shard(
    kind: Any,
    signature: Any,
    episodes: Callable[[], Iterable[Episode]],
    on_progress: OnProgress,
    frame_stack: int | None = None,
) -> PriorShard:
    """Returns a shard from the cache, and first writes it from `episodes()` if it is missing.

    Args:
      kind: Plain data that names the source and its settings. A new shard outdates the others of
        its kind.
      signature: Plain data that changes whenever the source does. If it is None, the episodes are
        always converted.
    """
    kind_folder = cache_folder() / "priors" / digest_of(kind)
    with writing_cache(), _locked(kind_folder, on_progress):
        folder = kind_folder / digest_of([CONVERSION_VERSION, signature])
        if signature is None or not is_complete(folder):
            with scratch_folder(kind_folder / "new") as scratch:
                write_shard(scratch, episodes(), frame_stack)
                if signature is None:
                    folder = kind_folder / read_shard(scratch).fingerprint
                if not is_complete(folder):
                    shutil.rmtree(folder, ignore_errors=True)
                    scratch.rename(folder)
        os.utime(folder)
        _remove_outdated(kind_folder)
        return read_shard(folder)


@contextlib.contextmanager
def writing_cache() -> Iterator[None]:
    """Turns an `OSError` into a refusal that names the cache."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {cache_folder()}: {error.strerror}. Free some space, or "
            "set ACME_EXPLORE_CACHE to another folder."
        ) from error


@contextlib.contextmanager
def _locked(kind_folder: Path, on_progress: OnProgress) -> Iterator[None]:
    """Creates and locks the folder, so that runs which start together convert only once.

    The operating system releases the lock if its process dies.
    """
    kind_folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(kind_folder / ".lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=_LOCK_POLL_SECONDS)
        except filelock.Timeout:
            on_progress("waiting for another run to convert the same data", 0, None)
    try:
        yield
    finally:
        lock.release()


def _remove_outdated(kind_folder: Path) -> None:
    for folder in kind_folder.iterdir():
        if folder.is_dir() and time.time() - folder.stat().st_mtime > _UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
