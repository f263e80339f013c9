"""The record of a run's experience: every online chunk, in the learner's order."""

import contextlib
import itertools
import os
import shutil
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import safetensors.numpy

from acme_explore.replay.chunks import Chunk

FILE_NAME = "experience.chunks"
_HEADER = b"acme_explore chunks 1\n"
_SIZE_AND_CHECKSUM = struct.Struct("<QI")


class ChunkLog:
    """Appends chunks. A checkpoint stores a position here, in place of a copy of replay."""

    def __init__(self, folder: Path, position: int = 0) -> None:
        """Opens the log at `position`. Later chunks, whose updates are lost, are set aside."""
        self._path = folder / FILE_NAME
        if unsaved_bytes(folder, position):
            _set_aside(self._path, position)
        self._file = self._path.open("ab")
        self._file.truncate(position)
        if not position:
            self._file.write(_HEADER)

    def append(self, chunk: Chunk) -> None:
        record = safetensors.numpy.save(chunk.to_item())
        self._file.write(_SIZE_AND_CHECKSUM.pack(len(record), zlib.crc32(record)) + record)

    def commit(self) -> int:
        """Syncs the log to disk, and returns the position of its end.

        It closes and reopens the file, since some mounts, such as gcsfuse, store only closed files.
        """
        self._file.flush()
        os.fsync(self._file.fileno())
        position = os.fstat(self._file.fileno()).st_size
        self._file.close()
        self._file = self._path.open("ab")
        return position

    def close(self) -> None:
        self._file.close()


def unsaved_bytes(folder: Path, position: int) -> int:
    """Returns the size of the chunks after `position`."""
    path = folder / FILE_NAME
    return max(0, path.stat().st_size - max(position, len(_HEADER))) if path.exists() else 0


def next_set_aside(folder: Path) -> Path:
    """Returns the file that will take the next chunks that are set aside."""
    paths = (folder / f"experience.set-aside-{number}.chunks" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _set_aside(log: Path, position: int) -> None:
    """Stores the chunks after `position` as a log of their own."""
    kept = next_set_aside(log.parent)
    if not position:
        log.replace(kept)
        return
    with log.open("rb") as source, kept.open("xb") as file:
        source.seek(position)
        file.write(_HEADER)
        shutil.copyfileobj(source, file)
        file.flush()
        os.fsync(file.fileno())


def read_chunks(folder: Path, position: int) -> Iterator[Chunk]:
    """Yields the chunks before a committed position."""
    return map(_decode, _records(folder / FILE_NAME, position))


def read_whole_chunks(folder: Path, name: str = FILE_NAME) -> Iterator[Chunk]:
    """Yields every chunk that can be read. A live run's log may end in the middle of a chunk."""
    with contextlib.suppress(OSError, ValueError, struct.error):
        path = folder / name
        yield from map(_decode, _records(path, path.stat().st_size, skip_damaged=True))


def is_intact(folder: Path, position: int) -> bool:
    """Returns whether every chunk before `position` is present and passes its checksum."""
    try:
        return all(_records(folder / FILE_NAME, position))
    except (OSError, ValueError, struct.error):
        return False


def _decode(record: bytes) -> Chunk:
    return Chunk.from_item(safetensors.numpy.load(record))


def _records(path: Path, position: int, skip_damaged: bool = False) -> Iterator[bytes]:
    with path.open("rb") as file:
        if file.read(len(_HEADER)) != _HEADER:
            raise ValueError(f"{file.name} is not a chunk log of format version 1.")
        while file.tell() < position:
            size, checksum = _SIZE_AND_CHECKSUM.unpack(file.read(_SIZE_AND_CHECKSUM.size))
            if 0 < size <= position and zlib.crc32(record := file.read(size)) == checksum:
                yield record
            elif not (skip_damaged and 0 < size <= position):
                raise ValueError(f"{file.name} is damaged before byte {file.tell():,}.")
