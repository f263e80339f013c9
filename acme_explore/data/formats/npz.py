"""Reads `.npz` files: flat arrays (OGBench, Stable-Baselines), HER's and `imitation`'s.

Arrays are read on demand, and never by NumPy's own unpickling.
"""

import contextlib
import itertools
import math
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from acme_explore.data import limits
from acme_explore.data.formats import fields
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.flat import flat_source
from acme_explore.data.formats.python_values import Stacker, is_sequence, record_of
from acme_explore.data.formats.resets import without_resets
from acme_explore.data.formats.safe_pickle import load_pickle
from acme_explore.data.source import Source, first_line, reading
from acme_explore.errors import InputError

_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
}


class NpyArray:
    """An array that reads its rows on demand. In a compressed file, only forward reads are fast."""

    def __init__(self, file: IO[bytes], size_bytes: int, where: str) -> None:
        self._file, self._where, self._size_bytes = file, where, size_bytes
        try:
            header = _HEADER_READERS[np.lib.format.read_magic(file)](file)
        except Exception as error:  # The header is Python source, so parsing can raise anything.
            raise InputError(
                f"{where} has a truncated or damaged header: {first_line(error)}. Copy or save it "
                "again."
            ) from error
        self.shape, self._fortran_order, self.dtype = header
        self._start = file.tell()
        self._whole: Any = None
        declared = limits.declared_bytes([self])
        if not self.dtype.hasobject:
            limits.check_source_size(declared, f"{where} of shape {self.shape}")
            if not 0 <= declared <= size_bytes - self._start:
                raise InputError(
                    f"{where} is truncated: its shape {self.shape} needs {declared:,} bytes, and "
                    f"it has {size_bytes - self._start:,}. Copy or save it again."
                )

    def __getitem__(self, rows: Any) -> np.ndarray:
        if rows is ... or self._fortran_order or self.dtype.hasobject:
            return self.whole()[rows]
        start, stop, _ = rows.indices(self.shape[0])
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        content = self._read(start * row_bytes, (stop - start) * row_bytes)
        return content.reshape(stop - start, *self.shape[1:])

    def whole(self) -> Any:
        """Returns the whole array, which is read once and then kept."""
        if self._whole is None:
            limits.check_memory(self._size_bytes, self._where, "Store plain arrays, in C order.")
            if self.dtype.hasobject:
                self._file.seek(self._start)
                self._whole = load_pickle(self._file, self._where)
            else:
                content = self._read(0, limits.declared_bytes([self]))
                self._whole = content.reshape(self.shape, order="F" if self._fortran_order else "C")
        return self._whole

    def _read(self, offset: int, size_bytes: int) -> np.ndarray:
        with reading(self._where):
            self._file.seek(self._start + offset)
            return np.frombuffer(self._file.read(size_bytes), self.dtype)


Members = dict[str, NpyArray]


def open_npz(path: Path) -> Source:
    return flat_source(str(path), "npz", lambda: _flat(path))


def open_stable_baselines(path: Path) -> Source:
    return flat_source(str(path), "stable_baselines", lambda: _flat(path, "episode_returns"))


def open_ogbench(path: Path) -> Source:
    return flat_source(str(path), "ogbench", lambda: _ogbench(path))


def open_imitation(path: Path) -> Source:
    return episodic_source(str(path), "imitation", lambda: _imitation_records(path))


def open_stacked(path: Path, format: str) -> Source:
    """Opens arrays whose items are whole episodes."""
    return without_resets(episodic_source(str(path), format, lambda: _stacked_records(path)))


@contextlib.contextmanager
def members_of(path: Path) -> Iterator[Members]:
    """Yields a ZIP file's arrays, unread. Their shapes and types stay known after it is closed."""
    with zipfile.ZipFile(path) as archive, contextlib.ExitStack() as opened:
        members: Members = {}
        for info in archive.infolist():
            name = info.filename.removesuffix(".npy")
            if name != info.filename:
                limits.check_nesting(name, len(members), path)
                file = opened.enter_context(archive.open(info))
                members[name] = NpyArray(file, info.file_size, f"{path}: `{name}`")
        yield members


@contextlib.contextmanager
def _flat(path: Path, *ignored: str) -> Iterator[fields.Arrays]:
    with members_of(path) as members:
        yield _unpickled({n: array for n, array in members.items() if n not in ignored}, path)


@contextlib.contextmanager
def _ogbench(path: Path) -> Iterator[fields.Arrays]:
    """Yields the arrays with `terminals` renamed to `timeouts`.

    OGBench's data has no task, so the flag only marks the row of each final observation.
    """
    with _flat(path) as arrays:
        (flag,) = fields.names_for(arrays, "terminal")
        yield {"timeouts" if name == flag else name: array for name, array in arrays.items()}


def _unpickled(members: Members, path: Path) -> fields.Arrays:
    stacker = Stacker(str(path))
    for name, array in members.items():
        if array.dtype.hasobject:
            stacker.add(name, array.whole())
    fields.check_regular(stacker.irregular, path)
    return {name: a for name, a in members.items() if not a.dtype.hasobject} | stacker.arrays


def _stacked_records(path: Path) -> Iterator[Record]:
    with members_of(path) as members:
        first = next(filter(fields.field_of, members))
        for name in filter(fields.field_of, members):
            array = members[name]
            if array.shape[:1] != members[first].shape[:1]:
                raise InputError(
                    f"{path}: `{name}` has shape {array.shape} and `{first}` "
                    f"{members[first].shape}. Store the same episodes in each."
                )
            if array.dtype.hasobject and not is_sequence(array.whole()):
                raise InputError(f"{path}: `{name}` must hold a sequence for each episode.")
        episodes = members[first].shape[0]
        for index in range(episodes):
            episode = {
                name: _item(array, index, f"{path}: `{name}`")
                for name, array in members.items()
                if array.shape[:1] == (episodes,)
            }
            yield record_of(episode, f"{path}, episode {index}")


def _item(array: NpyArray, index: int, where: str) -> object:
    if not array.dtype.hasobject:
        limits.check_episode_size(limits.declared_bytes([array]) // array.shape[0], where)
    for item in array[index : index + 1]:
        return item
    raise InputError(f"{where} is damaged: it lacks episode {index}. Save it again.")


def _imitation_records(path: Path) -> Iterator[Record]:
    """Reads the `imitation` library's format, in which `indices` split the actions into episodes.

    Each episode has one more observation than actions, and one `terminal` flag.
    """
    with members_of(path) as members:
        indices, terminal = (members.pop(name, None) for name in ("indices", "terminal"))
        assert indices is not None
        arrays = _unpickled(members, path)
        bounds = _imitation_bounds(arrays, np.ravel(indices.whole()), path)
        ended = np.zeros(len(bounds) - 1) if terminal is None else np.ravel(terminal.whole())
        if len(ended) != len(bounds) - 1:
            raise InputError(f"{path}: `terminal` must have one flag for each episode.")
        observed = fields.names_for(arrays, "observation")
        for index, (start, stop) in enumerate(itertools.pairwise(bounds)):
            rows = {
                name: array[start + index : stop + index + 1]
                if name in observed
                else array[start:stop]
                for name, array in arrays.items()
                if fields.field_of(name) or array.shape[:1] == (bounds[-1],)
            }
            yield Record({**rows, "terminals": np.array(bool(ended[index]))})


def _imitation_bounds(arrays: Mapping[str, NpyArray], indices: np.ndarray, path: Path) -> list[int]:
    fields.check_fields(arrays, path)
    actions = fields.names_for(arrays, "action")[0]
    rows = arrays[actions].shape[0]
    bounds = [0, *indices.tolist(), rows]
    if (indices.size and indices.dtype.kind not in "iu") or bounds != sorted(bounds):
        raise InputError(f"{path}: `indices` must be rising whole numbers, from 0 to {rows:,}.")
    for name in filter(fields.field_of, arrays):
        needed = rows + (len(bounds) - 1) * (fields.field_of(name) == "observation")
        if arrays[name].shape[0] != needed:
            raise InputError(
                f"{path}: `{name}` has {arrays[name].shape[0]:,} rows, but {rows:,} actions in "
                f"{len(bounds) - 1:,} episodes call for {needed:,}."
            )
    return bounds
