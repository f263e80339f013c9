"""Reads Diffusion Policy's Zarr stores: arrays of all rows, and the row after each episode."""

import dataclasses
import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from acme_explore.data import limits
from acme_explore.data.episode import is_success_flag
from acme_explore.data.formats import fields
from acme_explore.data.formats.deferred import Deferred, rows_of
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.zarr_store import METADATA_FILES, ZarrStore, open_store
from acme_explore.data.source import Source
from acme_explore.errors import InputError

_ENDS = "meta/episode_ends"
_MARKERS = tuple(f"{_ENDS}/{name}" for name in METADATA_FILES)
_NOT_OBSERVED = ("timestamp", "timestamps", "stage")
_HOW_TO_MEND = (
    "Copy the store again. If those rows are all zero, save it with write_empty_chunks=True."
)


def is_zarr(path: Path) -> bool:
    """Returns whether a folder is Diffusion Policy's store, or a ZIP file holds one."""
    if path.is_dir():
        return any((path / marker).is_file() for marker in _MARKERS)
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith(_MARKERS) for name in archive.namelist())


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

    source = episodic_source(str(path), "zarr", records)
    return dataclasses.replace(source, warnings=(*source.warnings, *warnings), damage=tuple(damage))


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
