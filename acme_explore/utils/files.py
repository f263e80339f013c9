"""File utilities: the cache folder, digests and signatures, and atomic writes."""

import contextlib
import dataclasses
import glob
import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

_SAMPLED_BYTES = 2**20
_NOT_LOCKED = OSError, NotImplementedError  # `filelock.Timeout` is an OSError.


def cache_folder() -> Path:
    """Returns the folder for converted data and compiled programs. It is safe to delete."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("ACME_EXPLORE_CACHE") or Path(caches, "acme_explore")).absolute()


def write_atomically(path: Path, content: bytes) -> None:
    """Writes `path` so that a reader, or a kill, finds the old content or all of the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def append_log(path: Path, text: str, *, dated: bool = True) -> None:
    """Appends to a log. It never raises, since a full disk must not hide the logged failure."""
    with contextlib.suppress(OSError), path.open("a", encoding="utf-8", errors="replace") as file:
        file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}\n" if dated else text)


def digest_of(value: Any) -> str:
    """Returns a short hash of plain data, which may hold dataclasses."""
    content = json.dumps(value, sort_keys=True, default=_digested_fields)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def _digested_fields(value: Any) -> dict[str, Any]:
    """Returns the fields of a dataclass that enter its digest.

    Stored datasets are named by digests, so a field whose metadata has `added_later` counts only if
    it differs from its default.
    """
    return {
        field.name: getattr(value, field.name)
        for field in dataclasses.fields(value)
        if field.compare
        and not (field.metadata.get("added_later") and getattr(value, field.name) == field.default)
    }


def file_signature(paths: Iterable[Path]) -> str:
    """Returns a digest that changes whenever one of the files does, without reading them whole.

    It includes the ctime, which no program can set, and a hash of each file's start in case the
    clock is coarse.
    """
    entries = []
    for path in paths:
        with path.open("rb") as file:
            stat, start = os.fstat(file.fileno()), hashlib.sha256(file.read(_SAMPLED_BYTES))
        entries.append(
            [path.name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, start.hexdigest()]
        )
    return digest_of(entries)


@contextlib.contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """Yields a new hidden folder, to fill and then rename. Unless it is renamed, it is removed.

    Scratch folders that killed processes left for the same path are removed too. A folder in use is
    locked, and so is kept.
    """
    prefix = f".{beside.name[:100]}.incomplete-"
    for stale in filter(Path.is_dir, beside.parent.glob(f"{glob.escape(prefix)}*")):
        with contextlib.suppress(*_NOT_LOCKED), _locked(stale):
            shutil.rmtree(stale)
    folder = beside.with_name(prefix + uuid.uuid4().hex[:12])
    with contextlib.ExitStack() as cleanup:
        # Without lock support, writers go ahead and no folder is removed.
        with contextlib.suppress(*_NOT_LOCKED):
            cleanup.enter_context(_locked(folder))
        folder.mkdir(parents=True)
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Locks a file beside the folder, since one inside would be renamed with it."""
    path = folder.with_name(f"{folder.name}.lock")
    lock = filelock.FileLock(path, blocking=False, thread_local=False)
    lock.acquire()
    try:
        yield
    finally:
        lock.release()
        path.unlink(missing_ok=True)
