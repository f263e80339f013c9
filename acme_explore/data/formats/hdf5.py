"""Reads HDF5 files: D4RL's flat layout, d3rlpy's two, Minari's, ManiSkill's and Tianshou's."""

import contextlib
import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from acme_explore.data import limits
from acme_explore.data.episode import LABELS, Episode, pad_last_step
from acme_explore.data.formats import fields
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.flat import flat_source
from acme_explore.data.formats.hdf5_arrays import arrays_in, open_for_reading
from acme_explore.data.formats.jpeg_frames import JpegFrames
from acme_explore.data.formats.maniskill import TRAJECTORY, open_maniskill
from acme_explore.data.source import Source
from acme_explore.errors import InputError

_MINARI_EPISODE = re.compile(r"episode_(\d+)")
_D3RLPY_ARRAY = re.compile(r"([a-z]+)_(\d+)(?:_(\d+))?")
_FILE_METADATA = ("metadata", "version", "discrete_action", "create_mask", "mask_size")
# HDF5 reads what was never written as zeros. No compression comes near this ratio on real data.
_MAX_COMPRESSION = 10_000
_SUSPICIOUS_BYTES = 10**8


def open_hdf5(path: Path) -> Source:
    with open_for_reading(path) as file:
        names = list(file)
    if any(map(_MINARI_EPISODE.fullmatch, names)):
        return episodic_source(str(path), "minari", lambda: _minari_records(path))
    if any(map(TRAJECTORY.fullmatch, names)):
        return open_maniskill(path)
    if {"columns", "num_episodes"} <= set(names):
        return episodic_source(str(path), "d3rlpy", lambda: _d3rlpy_records(path))
    if {"_meta", "last_index"} <= set(names):
        return _open_tianshou(path)
    format = "d3rlpy" if "episode_terminals" in names else "d4rl"
    source = flat_source(str(path), format, lambda: _flat_arrays(path))
    if "discrete_action" in names and "version" not in names:
        return dataclasses.replace(source, read=lambda unused: map(_on_time, source.read(unused)))
    return source


def _open_tianshou(path: Path) -> Source:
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


def _on_time(episode: Episode) -> Episode:
    """Before it stored a `version`, d3rlpy put an action's reward and terminal on the next row."""
    late = (path for path in LABELS if path in episode.columns)
    columns = {
        **episode.columns,
        **{path: pad_last_step(episode.columns[path][1:]) for path in late},
    }
    return dataclasses.replace(episode, columns=columns, ends_unobserved=False)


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
        numbered = (match for match in map(_MINARI_EPISODE.fullmatch, file) if match)
        for match in sorted(numbered, key=lambda match: int(match[1])):
            arrays = arrays_in(file[match[0]], path)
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
            terminated = arrays.pop("terminated", None)
            if terminated is not None and "rewards" in arrays:
                rows = np.arange(len(arrays["rewards"]))
                arrays["terminals"] = (rows == len(rows) - 1) & bool(terminated[()])
            yield Record(arrays)
