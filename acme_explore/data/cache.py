"""Keeps converted prior data on disk, where runs and their nodes share it."""

import contextlib
import os
import shutil
import socket
import time
import uuid
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from acme_explore.data.episode import Episode
from acme_explore.data.prior import (
    FINDINGS,
    Features,
    PriorShard,
    is_complete,
    read_shard,
    write_shard,
)
from acme_explore.data.source import OnProgress
from acme_explore.errors import InputError
from acme_explore.utils.files import cache_folder, digest_of, scratch_folder

# Raise it with any change to what a reader, a setting, a filter or the validator gives, or to a
# shard's files.
CONVERSION_VERSION = 5
MAX_UNUSED_BYTES = 20 * 10**9
_MAX_UNUSED_SECONDS = 30 * 24 * 3600
_LOCK_POLL_SECONDS = 2
_UNSIGNED = "unsigned-"  # Begins the name of a shard that cannot be found without converting again.
_IN_USE = ".in-use-"


class Entry:
    """A shard's place in the cache.

    Attributes:
      is_missing: Whether the shard must be written.
      findings: The validator's JSON, to keep with a shard that is written.
      shard: Is set once the entry is closed. Its files stay in the cache for as long as it lives.
    """

    shard: PriorShard

    def __init__(self, scratch: Path | None = None) -> None:
        self._scratch, self.is_missing, self.findings = scratch, scratch is not None, "null"

    def write(
        self,
        episodes: Iterable[Episode],
        frame_stack: int | None = None,
        features: Features | None = None,
    ) -> None:
        assert self._scratch
        write_shard(self._scratch, episodes, frame_stack, features)


@contextlib.contextmanager
def cache_entry(kind: Any, signature: Any, on_progress: OnProgress) -> Iterator[Entry]:
    """Yields an entry that the caller writes if it is missing. Other runs wait meanwhile.

    Args:
      kind: Plain data that names the source and its settings. A new shard outdates the others of
        its kind.
      signature: Plain data that changes whenever the source does. If it is None, the entry is
        always missing.
    """
    kind_folder = cache_folder() / "priors" / digest_of([CONVERSION_VERSION, kind])
    folder, entry = kind_folder / digest_of(signature), Entry()
    if signature is not None and not os.access(kind_folder, os.W_OK) and is_complete(folder):
        yield entry
        entry.shard = read_shard(folder)
        return
    with writing_cache(), _locked(kind_folder, on_progress):
        if signature is not None and is_complete(folder):
            yield entry
        else:
            with scratch_folder(kind_folder / "new") as scratch:
                yield (entry := Entry(scratch))
                (scratch / FINDINGS).write_text(entry.findings, "utf-8")
                if signature is None:
                    content = digest_of([read_shard(scratch).fingerprint, entry.findings])
                    folder = kind_folder / f"{_UNSIGNED}{content}"
                if not is_complete(folder):
                    shutil.rmtree(folder, ignore_errors=True)
                    scratch.rename(folder)
        entry.shard = _held(folder)
    if entry.is_missing:
        _sweep(folder)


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


def _held(folder: Path) -> PriorShard:
    """Returns the shard, and locks a file of its own in the folder until it is dropped."""
    shard, path = read_shard(folder), folder / f"{_own_prefix()}{uuid.uuid4().hex}"
    lock, owner = filelock.FileLock(path, thread_local=False), os.getpid()
    lock.acquire()

    def release() -> None:
        if os.getpid() == owner:  # A forked process shares its parent's lock.
            with contextlib.suppress(OSError):
                lock.release()
                path.unlink(missing_ok=True)

    weakref.finalize(shard, release)
    os.utime(folder)
    return shard


def _own_prefix() -> str:
    return f"{_IN_USE}{digest_of(socket.gethostname())}-"


def _sweep(newest: Path) -> None:
    """Removes the unused shards that are outdated, old, or beyond `MAX_UNUSED_BYTES`."""
    used_at, kept_bytes = {}, 0
    for folder in newest.parent.parent.glob("*/[!.]*"):
        with contextlib.suppress(OSError):
            used_at[folder] = folder.stat().st_mtime
    for folder in sorted(used_at, key=used_at.__getitem__, reverse=True):
        with contextlib.suppress(OSError):
            if _is_in_use(folder):
                continue
            size = sum(file.stat().st_size for file in os.scandir(folder))
            is_outdated = folder.parent == newest.parent or folder.name.startswith(_UNSIGNED)
            if is_outdated or _is_old(used_at[folder]) or kept_bytes + size > MAX_UNUSED_BYTES:
                _remove_unless_in_use(folder)
            else:
                kept_bytes += size


def _remove_unless_in_use(folder: Path) -> None:
    # Under its kind's lock, nobody starts to use a shard. A kind that is busy is left alone.
    with filelock.FileLock(folder.parent / ".lock", timeout=0):
        if not _is_in_use(folder):
            shutil.rmtree(folder)


def _is_in_use(folder: Path) -> bool:
    return any(_is_held(folder / name) for name in os.listdir(folder) if name.startswith(_IN_USE))


def _is_held(path: Path) -> bool:
    # Not every network file system shows another host's locks.
    if not (path.name.startswith(_own_prefix()) or _is_old(path.stat().st_mtime)):
        return True
    try:
        with filelock.FileLock(path, timeout=0):
            return False
    except filelock.Timeout:
        return True


def _is_old(seconds: float) -> bool:
    return time.time() - seconds > _MAX_UNUSED_SECONDS
