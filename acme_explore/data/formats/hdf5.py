"""Reads HDF5 files: D4RL's flat layout, d3rlpy's three, Minari's and Tianshou's."""

import contextlib
import dataclasses
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from PIL import Image

from acme_explore.data import limits
from acme_explore.data.episode import LABELS
from acme_explore.data.formats import fields
from acme_explore.data.formats.assembly import moved_up
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.flat import flat_source
from acme_explore.data.formats.folders import numbered, path_inside
from acme_explore.data.source import Source
from acme_explore.errors import InputError

_D3RLPY_ARRAY = re.compile(r"([a-z]+)_(\d+)(?:_(\d+))?")
_FILE_METADATA = ("metadata", "version", "discrete_action", "create_mask", "mask_size")
# HDF5 reads what was never written as zeros. No compression comes near this ratio on real data.
_MAX_COMPRESSION = 10_000
_SUSPICIOUS_BYTES = 10**8
_JPEG_START = b"\xff\xd8\xff"
_MIN_JPEG_BYTES = 100


def open_d4rl(path: Path) -> Source:
    return flat_source(str(path), "d4rl", lambda: _flat_arrays(path))


def open_d3rlpy_1(path: Path) -> Source:
    return flat_source(str(path), "d3rlpy", lambda: _flat_arrays(path))


def open_d3rlpy_0(path: Path) -> Source:
    """Before it stored a `version`, d3rlpy put an action's reward and terminal on the next row."""
    late = open_d3rlpy_1(path)
    return dataclasses.replace(
        late, read=lambda unused: (moved_up(episode, LABELS) for episode in late.read(unused))
    )


def open_d3rlpy_2(path: Path) -> Source:
    return episodic_source(str(path), "d3rlpy", lambda: _d3rlpy_records(path))


def open_minari(path: Path) -> Source:
    return episodic_source(str(path), "minari", lambda: _minari_records(path))


def open_tianshou(path: Path) -> Source:
    """Opens a saved replay buffer: one ring, or one for each environment, end to end.

    `last_index` is each ring's newest row.
    """
    with open_for_reading(path) as file:
        newest, starts = np.ravel(file["last_index"]), np.ravel(file.get("_offset", 0))
        sizes = np.ravel(file["_lengths"] if "_lengths" in file else file.attrs["_size"])
    stretches = []
    for start, size, last in np.array([starts, sizes, newest], int).T.tolist():
        stretches += [(last + 1, start + size), (start, last + 1)] * (size > 0)
    if not (stretches := [(start, stop) for start, stop in stretches if start < stop]):
        raise InputError(f"{path} is empty: its buffer holds no steps.")
    return flat_source(str(path), "tianshou", lambda: _flat_arrays(path, "_meta"), stretches)


@contextlib.contextmanager
def _flat_arrays(path: Path, group: str | None = None) -> Iterator[fields.Arrays]:
    with open_for_reading(path) as file:
        stored = file[group] if group else {n: file[n] for n in file if n not in _FILE_METADATA}
        arrays = arrays_in(stored, path)
        for name, array in arrays.items():
            _check_was_written(array, f"{path}: `{name}` of shape {array.shape}")
        yield {name: JpegFrames.if_encoded(array) for name, array in arrays.items()}


def _check_was_written(array: h5py.Dataset, what: str) -> None:
    size = limits.declared_bytes([array])
    limits.check_source_size(size, what)
    limit = max(_SUSPICIOUS_BYTES, _MAX_COMPRESSION * Path(array.file.filename).stat().st_size)
    if size > limit and not (array.is_virtual or array.external):
        raise InputError(
            f"{what} is over the limit of {_MAX_COMPRESSION:,} times the file's size, so it was "
            "never written in full. Save it again."
        )


def _minari_records(path: Path) -> Iterator[Record]:
    with open_for_reading(path) as file:
        for episode in numbered(file, "episode_"):
            arrays = arrays_in(file[episode], path)
            yield Record({name: JpegFrames.if_encoded(array) for name, array in arrays.items()})


def _d3rlpy_records(path: Path) -> Iterator[Record]:
    """Reads d3rlpy 2, which stores `observations_3`, or `observations_3_0` and so on for tuples."""
    with open_for_reading(path) as file:
        names: dict[int, dict[str, str]] = defaultdict(dict)
        for match in filter(None, map(_D3RLPY_ARRAY.fullmatch, file)):
            field, episode, entry = match.groups()
            names[int(episode)][f"{field}/{entry}" if entry else field] = match[0]
        for episode in sorted(names):
            arrays = arrays_in({field: file[name] for field, name in names[episode].items()}, path)
            yield Record(arrays)


def open_for_reading(path: Path) -> h5py.File:
    # The cache must hold a row of a compressed array's chunks. Some shared disks cannot lock.
    return h5py.File(path, "r", rdcc_nbytes=16 * 2**20, locking="best-effort")


def names_in(path: Path) -> set[str]:
    """Returns the names at the top of a file, and the paths in its group `data`."""
    with open_for_reading(path) as file:
        data = file.get("data")
        return {*file, *(f"data/{name}" for name in (data if isinstance(data, h5py.Group) else ()))}


def arrays_in(group: Any, where: Path, prefix: str = "") -> dict[str, Any]:
    """Returns the datasets under a group by path, unread. `where` is the group's file."""
    if isinstance(group, h5py.Dataset):
        raise InputError(f"{where}: `{group.name}` must be a group of arrays.")
    arrays: dict[str, Any] = {}
    for name in group:
        item, path = group[name], prefix + name
        limits.check_nesting(path, len(arrays), where)
        if isinstance(item, h5py.Dataset):
            _check_stored_beside(item, where, f"{where}: `{path}`")
        if isinstance(item, h5py.Group):
            arrays |= arrays_in(item, where, f"{path}/")
        elif isinstance(item, h5py.Dataset) and item.shape is not None and _is_plain(item):
            arrays[path] = item
        elif fields.field_of(path):
            raise InputError(f"{where}: `{path}` must be an array of numbers, a row per step.")
    return arrays


def _check_stored_beside(array: h5py.Dataset, file: Path, what: str) -> None:
    """Refuses an array whose content is in a file outside the folder of `file`."""
    holder = os.path.abspath(os.fsdecode(h5py.h5f.get_name(array.id)))
    names = [holder, *(os.path.abspath(name) for name, *_ in array.external or ())]
    if array.is_virtual:
        folder = os.path.dirname(holder)
        names += [os.path.join(folder, source.file_name) for source in array.virtual_sources()]
    for name in names:
        path_inside(file.parent, name, what)


def _is_plain(array: h5py.Dataset) -> bool:
    """Returns whether a dataset holds numbers, text, or Minari's variable-length JPEG frames."""
    is_text = h5py.check_string_dtype(array.dtype) is not None
    return array.dtype.kind in "biuf" or is_text or JpegFrames.holds_jpegs(array)


class JpegFrames:
    """Minari's images, a JPEG file for each step, as an array that decodes only indexed frames."""

    dtype = np.dtype(np.uint8)

    def __init__(self, stored: h5py.Dataset) -> None:
        self._stored = stored
        self.shape = (len(stored), *_decode(stored[0]).shape)

    @staticmethod
    def holds_jpegs(stored: h5py.Dataset) -> bool:
        if h5py.check_vlen_dtype(stored.dtype) == np.uint8:
            could_be = stored.ndim == 1
        else:
            could_be = stored.dtype == np.uint8 and stored.ndim == 2
            could_be = could_be and stored.shape[1] > _MIN_JPEG_BYTES
        return could_be and len(stored) > 0 and stored[0][:3].tobytes() == _JPEG_START

    @classmethod
    def if_encoded(cls, stored: h5py.Dataset) -> Any:
        return cls(stored) if cls.holds_jpegs(stored) else stored

    def __getitem__(self, rows: Any) -> np.ndarray:
        return np.stack([_decode(frame) for frame in self._stored[rows]])


def _decode(frame: np.ndarray) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(frame.tobytes()), formats=["JPEG"]))
