"""Reads Diffusion Policy's Zarr stores: arrays of all rows, and the row after each episode.

A store is a folder or a ZIP file. Only the arrays whose codecs are safe are opened.
"""

import collections
import contextlib
import itertools
import json
import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from acme_explore.data import limits
from acme_explore.data.episode import is_success_flag
from acme_explore.data.formats import fields
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.fields import Deferred, rows_of
from acme_explore.data.formats.folders import files_under
from acme_explore.data.source import Source, first_line
from acme_explore.errors import InputError
from acme_explore.utils.installation import require_extra

_METADATA_FILES = (".zarray", "zarr.json")  # Of formats 2 and 3.
# Zarr would also run the codec `pickle`, and any that another package has registered.
_CODECS = {
    *("blosc", "zstd", "lz4", "zlib", "gzip", "bz2", "lzma", "delta", "shuffle", "bitround"),
    *("quantize", "fixedscaleoffset", "packbits", "astype", "crc32", "crc32c", "adler32"),
    *("fletcher32", "bytes", "transpose", "sharding_indexed"),
}
_NUMBERS = re.compile(r"[<>|][biuf]\d+|bool|(u?int|float)\d+")
_ENDS = "meta/episode_ends"
_NOT_OBSERVED = ("timestamp", "timestamps", "stage")
_HOW_TO_MEND = (
    "Copy the store again. If those rows are all zero, save it with write_empty_chunks=True."
)


def open_zarr(path: Path) -> Source:
    with open_store(path) as store:
        prefix = _prefix(store, path)
        bounds = _bounds(store, prefix + _ENDS, path)
        data = f"{prefix}data/"
        names = {n.removeprefix(data): n for n in sorted(store.metadata) if n.startswith(data)}
        paths, warnings, damage, missing = _paths(list(names)), [], [], {}
        for key, name in list(names.items()):
            obstacle = store.obstacle(name)
            if obstacle and fields.field_of(paths[key]) in (None, "observation"):
                warnings.append(f"Left out `{names.pop(key)}`, which {obstacle}.")
                continue
            array = store.open(name)
            if array.shape[:1] != (bounds[-1],):
                raise InputError(
                    f"{path}: `{name}` has shape {array.shape}, and `{_ENDS}` ends at row "
                    f"{bounds[-1]:,}. Store one row per step in every array."
                )
            limits.check_source_size(limits.declared_bytes([array]), f"{path}: `{name}`")
            if (row := store.first_missing_row(name, array)) is None:
                continue
            is_learned_from = fields.field_of(paths[key]) or is_success_flag(paths[key])
            lack = f"`{name}` lacks a chunk at row {row:,}, read as its fill value."
            if array.size != array.shape[0] or fields.field_of(paths[key]) == "action":
                missing[key] = row
            elif is_learned_from and not store.is_format_3(name):
                damage.append(f"{lack} {_HOW_TO_MEND}")
            else:  # Zarr 3 writes no file for a chunk of zeros, which is usual for rewards.
                warnings.append(lack)

    def records() -> Iterator[Record]:
        with open_store(path) as store:
            arrays = {}
            for key, name in names.items():
                array, where = store.open(name), f"{path}: `{name}`"
                array = _refusing(array, missing[key], where) if key in missing else array
                arrays[paths[key]] = _as_images(array, where) if _is_float_image(array) else array
            for start, stop in itertools.pairwise(bounds):
                yield Record({p: rows_of(a, start, stop - start) for p, a in arrays.items()})

    return episodic_source(str(path), "zarr", records).noting(warnings, damage)


class ZarrStore:
    """An open store.

    Attributes:
      metadata: Each array's JSON descriptions, by the array's path.
    """

    def __init__(self, path: Path, opened: contextlib.ExitStack) -> None:
        require_extra("zarr", f"Reading {path}")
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
            content = json.loads(read(str(file))) if file.name in _METADATA_FILES else None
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


def _prefix(store: ZarrStore, path: Path) -> str:
    """Returns the store's folder within a ZIP file, which may be none."""
    prefixes = sorted(name.removesuffix(_ENDS) for name in store.metadata if name.endswith(_ENDS))
    if not prefixes:
        raise ValueError(f"`{_ENDS}` is not an array")
    if prefixes[0] and len(prefixes) > 1:
        raise InputError(f"{path} holds several stores, such as {prefixes[0]}. Unpack it first.")
    return prefixes[0]


def _bounds(store: ZarrStore, name: str, path: Path) -> list[int]:
    array = store.open(name)
    limits.check_episode_size(limits.declared_bytes([array]), f"{path}: `{name}`")
    if array.ndim == 1 and (row := store.first_missing_row(name, array)) is not None:
        array = _refusing(array, row, f"{path}: `{name}`")
    ends = np.asarray(array[...])
    if ends.ndim != 1 or (ends % 1 != 0).any() or (np.diff(ends.astype(int), prepend=0) < 0).any():
        raise InputError(
            f"{path}: `{name}` must be rising whole numbers: the total of rows after each episode."
        )
    if not ends.any():
        raise InputError(f"{path} is empty: `{name}` has no episodes.")
    return [0, *ends.astype(int).tolist()]


def _paths(keys: list[str]) -> dict[str, str]:
    """Returns the path in a record of each array under `data`. Most are observations."""
    has_action = bool(fields.names_for(dict.fromkeys(keys), "action"))
    paths = {}
    for key in keys:
        field, is_info = fields.field_of(key), key in _NOT_OBSERVED or is_success_flag(key)
        if key.startswith("action") and not has_action:
            paths[key] = f"action/{key}"
        elif field not in (None, "observation", "next_observation", "timeout", "done"):
            paths[key] = key
        elif field in ("timeout", "done") or key.startswith(("action", "next_")) or is_info:
            paths[key] = f"infos/{key}"
        else:
            inner = key.partition("/")[2] if field else ""
            paths[key] = f"observation/{inner or key}"
    return paths


def _refusing(array: Any, missing_row: int, where: str) -> Deferred:
    """Returns an array that refuses to read from a missing chunk on. One that is unused may."""

    def read(start: int, stop: int) -> np.ndarray:
        if stop > missing_row:
            raise InputError(
                f"{where} lacks the file of its chunk at row {missing_row:,}. {_HOW_TO_MEND}"
            )
        return array[start:stop]

    return Deferred(array.shape, array.dtype, read)


def _is_float_image(array: Any) -> bool:
    """Returns whether an array holds pixels from 0 to 255 as floats, as Push-T's `img` does."""
    if array.dtype.kind != "f" or len(array.shape) != 4 or array.shape[-1] != 3:
        return False
    first = array[:1]
    return _are_bytes(first) and first.max(initial=0) > 1


def _as_images(array: Any, where: str) -> Deferred:
    def read(start: int, stop: int) -> np.ndarray:
        if not _are_bytes(frames := array[start:stop]):
            raise InputError(f"{where} has pixels that are not from 0 to 255. Store it as uint8.")
        return frames.astype(np.uint8)

    return Deferred(array.shape, np.dtype(np.uint8), read)


def _are_bytes(values: np.ndarray) -> bool:
    return bool((values == values.round().clip(0, 255)).all())
