"""Lists the arrays of a Zarr store, a folder or a ZIP file, and opens those that are safe."""

import collections
import contextlib
import json
import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from acme_explore.data import limits
from acme_explore.data.formats.folders import files_under
from acme_explore.data.source import first_line
from acme_explore.errors import InputError

METADATA_FILES = (".zarray", "zarr.json")  # Of formats 2 and 3.
# Zarr would also run the codec `pickle`, and any that another package has registered.
_CODECS = {
    *("blosc", "zstd", "lz4", "zlib", "gzip", "bz2", "lzma", "delta", "shuffle", "bitround"),
    *("quantize", "fixedscaleoffset", "packbits", "astype", "crc32", "crc32c", "adler32"),
    *("fletcher32", "bytes", "transpose", "sharding_indexed"),
}
_NUMBERS = re.compile(r"[<>|][biuf]\d+|bool|(u?int|float)\d+")


class ZarrStore:
    """An open store.

    Attributes:
      metadata: Each array's JSON descriptions, by the array's path.
    """

    def __init__(self, path: Path, opened: contextlib.ExitStack) -> None:
        import zarr

        self._path, self._zarr, self._opened = path, zarr, opened
        self._store: Any = str(path) if path.is_dir() else None
        if path.is_dir():
            names, read = list(files_under(path)), lambda name: (path / name).read_bytes()
        else:
            archive = opened.enter_context(zipfile.ZipFile(path))
            names, read = archive.namelist(), archive.read
        # Zarr rewrites a path with a backslash, and would open another array than was checked.
        self._names = [name for name in names if "\\" not in name]
        self.metadata: dict[str, list[dict[str, Any]]] = collections.defaultdict(list)
        for file in map(PurePosixPath, self._names):
            content = json.loads(read(str(file))) if file.name in METADATA_FILES else None
            if isinstance(content, dict) and "shape" in content:
                limits.check_nesting(str(file.parent), len(self.metadata), path)
                self.metadata[str(file.parent)].append(content)

    def obstacle(self, name: str) -> str | None:
        """Returns the reason why an array is not read, if there is one."""
        for metadata in self.metadata[name]:
            chain = [metadata.get(key) for key in ("compressor", "filters", "codecs")]
            if others := sorted(set(_codecs_in(chain)) - _CODECS):
                return f"is stored with the codec {others[0]}"
            if not _NUMBERS.fullmatch(str(metadata.get("dtype", metadata.get("data_type")))):
                return "does not hold numbers"
        return None

    def is_format_3(self, name: str) -> bool:
        return all("codecs" in metadata for metadata in self.metadata[name])

    def open(self, name: str) -> Any:
        if obstacle := self.obstacle(name):
            raise InputError(
                f"{self._path}: `{name}` {obstacle}, and is not read. Store it as numbers, with a "
                "standard compressor such as Blosc."
            )
        if self.is_format_3(name) and self._zarr.__version__.startswith("2."):
            raise InputError(
                f"{self._path} is in Zarr's format 3, whose library needs Python 3.11 or later. "
                "Import it there with `acme-explore data import`, or save it with zarr_format=2."
            )
        store = self._store
        if store is None:
            store = self._zarr.storage.ZipStore(str(self._path), mode="r")
        try:
            array = self._zarr.open_array(store, path=name, mode="r")
        except Exception as error:  # Each version of Zarr has its own classes of errors.
            raise ValueError(f"`{name}` cannot be opened: {first_line(error)}") from error
        if self._store is None:  # Zarr 3 cannot close a ZIP file before its first use.
            self._store = self._opened.enter_context(contextlib.closing(store))
        chunk_bytes = math.prod(array.chunks) * array.dtype.itemsize
        limits.check_memory(chunk_bytes, f"{self._path}: a chunk of `{name}`", "Use smaller ones.")
        return array

    def first_missing_row(self, name: str, array: Any) -> int | None:
        """Returns the first row that lacks a chunk's file. Zarr reads those as a fill value."""
        sizes = getattr(array, "shards", None) or array.chunks
        if 0 in sizes:
            raise ValueError(f"the chunks of `{name}` are empty")
        grid = [-(-length // size) for length, size in zip(array.shape, sizes, strict=True)]
        chunk = re.compile(re.escape(name) + r"/(?:c[./])?(\d+)(?:[./]\d+)*")
        found = collections.Counter(int(m[1]) for m in map(chunk.fullmatch, set(self._names)) if m)
        lacking = (index for index in range(grid[0]) if found[index] < math.prod(grid[1:]))
        return next((index * sizes[0] for index in lacking), None)


@contextlib.contextmanager
def open_store(path: Path) -> Iterator[ZarrStore]:
    with contextlib.ExitStack() as opened:
        yield ZarrStore(path, opened)


def _codecs_in(value: Any) -> Iterator[str]:
    """Yields the names of the codecs in a description, those nested in a shard's included."""
    if isinstance(value, dict):
        names = (value[key] for key in ("id", "name") if key in value)
        yield from (str(name).removeprefix("numcodecs.") for name in names)
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _codecs_in(inner)
