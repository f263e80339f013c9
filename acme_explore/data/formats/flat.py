"""Streams flat arrays, which hold the rows of all episodes end to end, as episodes."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from acme_explore.data import limits
from acme_explore.data.episode import Episode, is_numeric, is_success_flag
from acme_explore.data.formats import fields, timing
from acme_explore.data.formats.assembly import assemble, without_dummy_actions
from acme_explore.data.formats.batches import Batch, find_batch
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.fields import Arrays
from acme_explore.data.formats.python_values import record_of
from acme_explore.data.formats.resets import find_resets, without_resets
from acme_explore.data.source import Source, reading
from acme_explore.errors import InputError

Rows = dict[str, np.ndarray]
Stretch = tuple[int, int]  # The start and stop of rows that follow one another.
OpenArrays = Callable[[], contextlib.AbstractContextManager[Arrays]]

_BLOCK_BYTES = 16 * 2**20
_CLEANRL = {"logprobs", "values"}
_RING = ("pos", "full")
_VALID = "valids"  # In OGBench's compact form, 0 on the row of each final observation.
_EPISODE_NUMBERS = (
    *("episode", "episode_id", "episode_ids", "episode_index", "traj_ids", "collector/traj_ids"),
)
_ANTMAZE_SHAPES = {"observation": (29,), "action": (8,)}
_ANT_POSE = slice(7)  # The torso's position and orientation.
_ANT_STRIDE = 0.6  # Twice the furthest that the ant moves in a step.


def flat_source(
    name: str, format: str, open_arrays: OpenArrays, stretches: Sequence[Stretch] = ()
) -> Source:
    """Returns a source of the arrays that `open_arrays` gives, after checking their shapes.

    `stretches` are the logs that the arrays hold end to end, if they hold several.
    """
    with open_arrays() as arrays:
        stored = fields.respelled(arrays)
        batch = find_batch(stored, name)
        if batch and batch.is_by_episode:
            return _stacked_source(name, format, open_arrays, batch)
        first = next(batch.logs(stored, name)) if batch else stored
        rows = _check(first, name)
        if any(start < 0 or stop > rows for start, stop in stretches):
            raise InputError(f"{name} has {rows:,} rows, fewer than it states. Save it again.")
        paths = [path for path, array in first.items() if _has_rows(array, rows)]
        limits.check_source_size(
            limits.declared_bytes(first[path] for path in paths),
            f"{name}: `{paths[0]}` and the other arrays of {rows:,} rows",
        )

        def logs(stored: Arrays, unused: Collection[str]) -> Iterator[Iterator[Episode]]:
            """Yields each environment's episodes."""
            used = [path for path in paths if _is_needed(path) or path not in unused]
            for log in batch.logs(stored, name) if batch else [stored]:
                for start, stop in stretches or _stretches(stored, rows):
                    blocks = _blocks({path: log[path] for path in used}, start, stop, name)
                    yield _episodes(blocks, name)

        end_flags = {path for path in stored if fields.field_of(path) in fields.END_FLAGS}
        is_like_cleanrl = end_flags == {"dones"} and stored.keys() >= _CLEANRL
        resets = find_resets(logs(stored, paths), is_like_cleanrl)
        episodes = itertools.chain.from_iterable(map(resets.removed, logs(stored, paths)))
        flags = {} if batch else _episode_flags(stored, rows, episodes)
        kept = *paths, *flags, *_RING
        left_out = [path for path in stored if not (fields.field_of(path) or path in kept)]

    def read(unused: Collection[str]) -> Iterator[Episode]:
        with open_arrays() as arrays:
            mended = map(resets.removed, logs(fields.respelled(arrays), unused))
            for index, episode in enumerate(itertools.chain.from_iterable(mended)):
                own = {path: np.array(each[index]) for path, each in flags.items()}
                yield dataclasses.replace(episode, metadata={**episode.metadata, **own})

    warnings = [f"Left out, as not a row per step: {', '.join(left_out)}."] if left_out else []
    size = rows * (batch.size if batch else 1)
    source = Source(name, format, read, size, "rows", tuple(warnings))
    source = source.noting(resets.warnings, resets.damage)
    source = without_dummy_actions(source) if "discount" in paths else source
    return timing.with_clock(source, paths)


def dict_source(name: str, format: str, record: Record) -> Source:
    """Returns a source of flat arrays that are in memory."""
    ring = {key: record.metadata[key] for key in _RING if key in record.metadata}
    return flat_source(name, format, lambda: contextlib.nullcontext({**record.arrays, **ring}))


def _stacked_source(name: str, format: str, open_arrays: OpenArrays, batch: Batch) -> Source:
    def records() -> Iterator[Record]:
        with open_arrays() as arrays:
            for index, episode in enumerate(batch.members(arrays, name)):
                record = record_of(episode, f"{name}, episode {index}")
                yield record._replace(arrays=_without_padding(fields.respelled(record.arrays)))

    return without_resets(episodic_source(name, format, records))


def _without_padding(arrays: Rows) -> Rows:
    """Removes the rows of zeros that bring an episode to the length of the longest."""
    seen = {path: arrays[path] for path in fields.names_for(arrays, "observation")}
    written = _is_written(seen)
    steps = len(written)
    if written[-1] or not written.any():
        return arrays
    for path, array in arrays.items():
        if (field := fields.field_of(path)) in ("action", "reward", *fields.END_FLAGS):
            own = _is_written({path: array})[-steps:]
            if field in fields.END_FLAGS:  # A flag may stay on through the padding.
                own[1:] &= ~own[:-1]
            written[steps - len(own) :] |= own
    padding = steps - len(np.trim_zeros(written, "b"))
    by_step = (path for path, array in arrays.items() if array.ndim and abs(len(array) - steps) < 2)
    return arrays | {path: arrays[path][: len(arrays[path]) - padding] for path in by_step}


def _is_needed(path: str) -> bool:
    return (
        bool(fields.field_of(path))
        or fields.is_telling(path)
        or path in (*_EPISODE_NUMBERS, _VALID)
    )


def _stretches(stored: Arrays, rows: int) -> list[Stretch]:
    """Returns the stretches of rows that were written, oldest first.

    A replay buffer of Stable-Baselines3 writes its next row at `pos`. One that saves memory has
    already put the newest row's next observation there.
    """
    if not all(key in stored and stored[key].shape == () for key in _RING):
        return [(0, rows)]
    position, is_full = (int(stored[key][...]) for key in _RING)
    oldest = position + (not fields.names_for(stored, "next_observation"))
    stretches = [(oldest, rows)] * is_full + [(0, min(position, rows))]
    return [(start, stop) for start, stop in stretches if 0 <= start < stop]


def _episode_flags(stored: Arrays, rows: int, episodes: Iterator[Episode]) -> Rows:
    """Returns the flags of success that have one value for each episode, in place of each row."""
    found = {
        path: array
        for path, array in stored.items()
        if is_success_flag(path) and is_numeric(array) and len(array.shape) == 1
    }
    if not (found := {path: array for path, array in found.items() if array.shape[0] < rows}):
        return {}
    count = sum(1 for _ in episodes)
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
    rows = stored[first].shape[0]
    is_numbered = any(path in stored and stored[path].shape == (rows,) for path in _EPISODE_NUMBERS)
    marks = {*fields.END_FLAGS, "next_observation"} & set(map(fields.field_of, stored))
    if not (marks or is_numbered):
        raise InputError(
            f"{name} does not say where episodes end. Add `timeouts` or `terminals`, true on "
            "each episode's last row, or `next_observations`."
        )
    return rows


def _has_rows(array: np.ndarray, rows: int) -> bool:
    return array.shape[:1] == (rows,) and 0 not in array.shape and fields.is_storable(array)


def _blocks(stored: Arrays, first: int, stop: int, name: str) -> Iterator[Rows]:
    row_bytes = sum(limits.declared_bytes([a]) // a.shape[0] for a in stored.values())
    limits.check_episode_size(row_bytes, f"{name}: a single row")
    length = max(1, _BLOCK_BYTES // row_bytes)
    for start in range(first, stop, length):
        block = {}
        for path, array in stored.items():
            with reading(f"{name}: `{path}`, from row {start:,},"):
                block[path] = fields.loaded(path, array[start : min(start + length, stop)], name)
        yield fields.by_field(block)


def _episodes(blocks: Iterator[Rows], name: str) -> Iterator[Episode]:
    pending: list[Rows] = []
    first_row, any_seen = 0, False
    for block, following in itertools.pairwise(itertools.chain(blocks, [None])):
        assert block is not None
        ends, flagged = _ends(block, following)
        any_seen = any_seen or bool(_is_written(block, "observation").any())
        start = 0
        for stop in np.flatnonzero(ends) + 1:
            rows = _joined([*pending, _slice(block, start, stop)])
            count = len(next(iter(rows.values())))
            is_flagged = bool(flagged[stop - 1])
            is_last = not following and stop == len(ends)
            if any_seen and (is_last or not is_flagged) and "episode_end" not in rows:
                # A buffer that was never filled ends in rows of zeros. Tianshou joins several.
                written = len(np.trim_zeros(_is_written(rows), "b"))
                count, is_flagged = written, is_flagged and written == count
            if count:
                yield assemble(_slice(rows, 0, count), count, end_flagged=is_flagged)
            pending, start, first_row = [], stop, first_row + count
        if start < len(ends):
            pending.append(_slice(block, start, len(ends)))
            size = sum(limits.declared_bytes(piece.values()) for piece in pending)
            limits.check_episode_size(size, f"{name}: the episode that starts at row {first_row:,}")


def _is_written(rows: Rows, field: str | None = None) -> np.ndarray:
    """Returns which rows hold anything but zeros, in one field or in any.

    A discrete observation of 0 is a state like any other, so it counts.
    """
    written = np.zeros(len(next(iter(rows.values()))), bool)
    seen = [rows[path].dtype.kind for path in fields.names_for(rows, "observation")]
    if set(seen) == {"i"}:
        return ~written
    for path, column in rows.items():
        own = fields.field_of(path)
        if own and field in (None, own) and is_numeric(column):
            written |= column.reshape(len(column), -1).any(axis=1)
    return written


def _ends(block: Rows, following: Rows | None) -> tuple[np.ndarray, np.ndarray]:
    """Returns two masks: the rows that end an episode, and the rows that a flag marks as ends."""
    size = len(next(iter(block.values())))
    # Whether a row ends an episode depends on the next row. The file's last row is repeated.
    rows = _joined([block, _slice(following, 0, 1) if following else _slice(block, size - 1, size)])

    def flag(name: str) -> np.ndarray:
        return rows.get(name, np.zeros(size + 1, bool))

    if "episode_end" in rows:  # d3rlpy may flag `terminals` on rows before the end.
        flagged = flag("episode_end")[:-1].copy()
    elif _VALID in rows and rows[_VALID].ndim == 1:  # `terminals` is on for the row before too.
        is_final = flag("terminal") & (rows[_VALID] == 0)
        flagged = is_final[:-1] | flag("terminal")[:-1] & ~is_final[1:]
    else:
        flagged = flag("terminal")[:-1] & ~_ant_walks_on(rows)
    flagged |= flag("timeout")[:-1] | flag("done")[:-1] | flag("episode_start")[1:]
    for path in _EPISODE_NUMBERS:
        if path in rows and rows[path].ndim == 1:
            flagged |= fields.differs(rows[path][:-1], rows[path][1:])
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
    if shapes != _ANTMAZE_SHAPES or "timeout" not in rows or not np.any(rows.get("terminal", 0)):
        return np.array(False)
    pose = rows["observation"][:, _ANT_POSE]
    is_an_ant = np.isclose(np.linalg.norm(pose[1:, 3:], axis=1), 1, atol=1e-3)  # A unit quaternion.
    return is_an_ant & (np.linalg.norm(np.diff(pose[:, :2], axis=0), axis=1) < _ANT_STRIDE)


def _slice(rows: Rows, start: int, stop: int) -> Rows:
    return {path: column[start:stop] for path, column in rows.items()}


def _joined(pieces: list[Rows]) -> Rows:
    return {path: np.concatenate([piece[path] for piece in pieces]) for path in pieces[0]}
