"""Streams flat arrays, which hold the rows of all episodes end to end, as episodes."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterator

import numpy as np

from acme_explore.data import limits
from acme_explore.data.episode import Episode, is_numeric, is_success_flag
from acme_explore.data.formats import fields
from acme_explore.data.formats.fields import Arrays
from acme_explore.data.source import Source, reading
from acme_explore.errors import InputError

Rows = dict[str, np.ndarray]
OpenArrays = Callable[[], contextlib.AbstractContextManager[Arrays]]

_BLOCK_BYTES = 16 * 2**20
_ANTMAZE_SHAPES = {"observation": (29,), "action": (8,)}
_ANT_POSE = slice(7)  # The torso's position and orientation.
_ANT_STRIDE = 0.6  # Twice the furthest that the ant moves in a step.


def flat_source(name: str, format: str, open_arrays: OpenArrays) -> Source:
    """Returns a source of the arrays that `open_arrays` gives, after checking their shapes."""
    with open_arrays() as stored:
        rows = _check(stored, name)
        paths = [path for path, array in stored.items() if _has_rows(array, rows)]
        flags = _episode_flags(stored, paths, rows, name)
        left_out = [path for path in stored if path not in (*paths, *flags)]
        limits.check_source_size(
            limits.declared_bytes(stored[path] for path in paths),
            f"{name}: `{paths[0]}` and the other arrays of {rows:,} rows",
        )

    def read(unused: Collection[str]) -> Iterator[Episode]:
        with open_arrays() as stored:
            used = {p: stored[p] for p in paths if fields.field_of(p) or p not in unused}
            episodes = _episodes(_blocks(used, rows, name), name)
            for index, episode in enumerate(episodes):
                own = {path: np.array(each[index]) for path, each in flags.items()}
                yield dataclasses.replace(episode, metadata=own) if own else episode

    warnings = [f"Left out, as not a row per step: {', '.join(left_out)}."] if left_out else []
    return Source(name, format, read, rows, "rows", tuple(warnings))


def _episode_flags(stored: Arrays, paths: list[str], rows: int, name: str) -> Rows:
    """Returns the flags of success that have one value for each episode, in place of each row."""
    found = {
        path: array
        for path, array in stored.items()
        if is_success_flag(path) and is_numeric(array) and len(array.shape) == 1
    }
    if not (found := {path: array for path, array in found.items() if array.shape[0] < rows}):
        return {}
    blocks = _blocks({path: stored[path] for path in paths if fields.field_of(path)}, rows, name)
    count = sum(1 for _ in _episodes(blocks, name))
    return {path: np.asarray(array[:]) for path, array in found.items() if array.shape[0] == count}


def _check(stored: Arrays, name: str) -> int:
    """Refuses arrays that cannot be cut into episodes. Returns the number of rows."""
    fields.check_fields(stored, name)
    first = fields.names_for(stored, "observation")[0]
    if 0 in stored[first].shape:
        raise InputError(f"{name} is empty: `{first}` has shape {stored[first].shape}.")
    for path, array in stored.items():
        if fields.field_of(path) and array.shape[0] != stored[first].shape[0]:
            raise fields.mismatch(name, stored, path, first)
    if not {*fields.END_FLAGS, "next_observation"} & set(map(fields.field_of, stored)):
        raise InputError(
            f"{name} does not say where episodes end. Add `timeouts` or `terminals`, true on "
            "each episode's last row, or `next_observations`."
        )
    return stored[first].shape[0]


def _has_rows(array: np.ndarray, rows: int) -> bool:
    return array.shape[:1] == (rows,) and 0 not in array.shape and fields.is_storable(array)


def _blocks(stored: Arrays, rows: int, name: str) -> Iterator[Rows]:
    row_bytes = limits.declared_bytes(stored.values()) // rows
    limits.check_episode_size(row_bytes, f"{name}: a single row")
    length = max(1, _BLOCK_BYTES // row_bytes)
    for start in range(0, rows, length):
        block = {}
        for path, array in stored.items():
            with reading(f"{name}: `{path}`, from row {start:,},"):
                block[path] = fields.loaded(path, array[start : start + length], name)
        yield fields.by_field(block)


def _episodes(blocks: Iterator[Rows], name: str) -> Iterator[Episode]:
    pending: list[Rows] = []
    first_row = 0
    for block, following in itertools.pairwise(itertools.chain(blocks, [None])):
        assert block is not None
        ends, flagged = _ends(block, following)
        start = 0
        for stop in np.flatnonzero(ends) + 1:
            rows = _joined([*pending, _slice(block, start, stop)])
            count = len(next(iter(rows.values())))
            yield fields.assemble(rows, count, end_flagged=bool(flagged[stop - 1]))
            pending, start, first_row = [], stop, first_row + count
        if start < len(ends):
            pending.append(_slice(block, start, len(ends)))
            size = sum(limits.declared_bytes(piece.values()) for piece in pending)
            limits.check_episode_size(size, f"{name}: the episode that starts at row {first_row:,}")


def _ends(block: Rows, following: Rows | None) -> tuple[np.ndarray, np.ndarray]:
    """Returns two masks: the rows that end an episode, and the rows that a flag marks as ends."""
    size = len(next(iter(block.values())))
    # Whether a row ends an episode depends on the next row. The file's last row is repeated.
    rows = _joined([block, _slice(following, 0, 1) if following else _slice(block, size - 1, size)])

    def flag(name: str) -> np.ndarray:
        return rows.get(name, np.zeros(size + 1, bool))

    if "episode_end" in rows:  # d3rlpy may flag `terminals` on rows before the end.
        flagged = flag("episode_end")[:-1].copy()
    else:
        flagged = flag("terminal")[:-1] & ~_ant_walks_on(rows)
    flagged |= flag("timeout")[:-1] | flag("done")[:-1] | flag("episode_start")[1:]
    ends = flagged | fields.successor_jumps(rows)
    if not following:
        ends[-1] = True
        flagged[-1] |= flag("terminal")[-1] or "episode_start" in rows
    return ends, flagged


def _ant_walks_on(rows: Rows) -> np.ndarray:
    """Returns which rows are followed by the same ant's next step, in D4RL's AntMaze.

    Those files flag every step near the goal as terminal, without a reset. Cutting there would
    leave a hole in unlabeled data, just where the goal is.
    """
    shapes = {name: rows[name].shape[1:] for name in _ANTMAZE_SHAPES if name in rows}
    if shapes != _ANTMAZE_SHAPES or "timeout" not in rows:
        return np.array(False)
    pose = rows["observation"][:, _ANT_POSE]
    is_an_ant = np.isclose(np.linalg.norm(pose[1:, 3:], axis=1), 1, atol=1e-3)  # A unit quaternion.
    return is_an_ant & (np.linalg.norm(np.diff(pose[:, :2], axis=0), axis=1) < _ANT_STRIDE)


def _slice(rows: Rows, start: int, stop: int) -> Rows:
    return {path: column[start:stop] for path, column in rows.items()}


def _joined(pieces: list[Rows]) -> Rows:
    return {path: np.concatenate([piece[path] for piece in pieces]) for path in pieces[0]}
