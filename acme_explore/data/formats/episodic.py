"""Reads formats that store each episode by itself."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from acme_explore.data import limits
from acme_explore.data.episode import (
    CUT_AT_GAP,
    Episode,
    describe,
    is_numeric,
    is_success_flag,
    root,
)
from acme_explore.data.formats import fields, timing
from acme_explore.data.formats.assembly import assemble, without_dummy_actions
from acme_explore.data.formats.fields import Arrays
from acme_explore.data.source import Source, reading
from acme_explore.errors import InputError
from acme_explore.specs.task_spec import is_image

_ONE_DEMO_EACH = ("robomimic", "isaac_lab")
_UNCLEAR_SPARE = (
    "Each episode has a reward more than actions, and both the first and the last are 0. The last "
    "is dropped. If the first is the reset's, store the rewards without it."
)


class Record(NamedTuple):
    """One stored episode. `irregular` names what could not be made into an array."""

    arrays: Arrays
    metadata: Arrays = {}
    irregular: Collection[str] = ()


class _Schema:
    """The arrays that all episodes share, each with a type that holds all of its values."""

    def __init__(self) -> None:
        self.examples: dict[str, np.ndarray] | None = None
        self.left_out: set[str] = set()

    def add(self, arrays: Arrays, leading: int) -> list[str]:
        """Adds one episode's arrays. Returns the paths that differ from the earlier episodes'."""
        found = {
            path: np.empty((0, *array.shape[leading:]), fields.stored_dtype(array.dtype))
            for path, array in arrays.items()
        }
        known = found if self.examples is None else self.examples
        self.examples = {
            path: example.astype(np.promote_types(example.dtype, known[path].dtype))
            for path, example in found.items()
            if path in known and _kind(path, example) == _kind(path, known[path])
        }
        differing = sorted((known.keys() | found.keys()) - self.examples.keys())
        self.left_out.update(differing)
        return differing

    def load(self, arrays: Arrays, where: str, skipped: Collection[str] = ()) -> dict:
        loaded = {}
        for path, example in (self.examples or {}).items():
            if path not in skipped:
                with reading(f"{where}: `{path}`"):
                    array = np.asarray(arrays[path][...])
                array = array.astype(example.dtype, copy=False) if is_numeric(array) else array
                loaded[path] = fields.loaded(path, array, where)
        return loaded


def episodic_source(name: str, format: str, records: Callable[[], Iterable[Record]]) -> Source:
    """Returns a source of `records()`, after checking the shapes of every episode.

    Optional arrays that vary between episodes are left out. Labels that only some episodes have
    are NaN in the others.
    """
    try:
        return _checked_source(name, format, records)
    except _SomeLackLabels:
        return _checked_source(name, format, _with_blank_labels(records, name))


class _SomeLackLabels(Exception):
    pass


def _labels_of(record: Record) -> set[tuple[str, bool]]:
    """Returns the path of each label that a record has, and whether it is metadata."""
    stored = [(path, False) for path in record.arrays] + [(path, True) for path in record.metadata]
    return {
        (path, is_metadata)
        for path, is_metadata in stored
        if fields.field_of(path) == "reward" or is_success_flag(path)
    }


def _with_blank_labels(
    records: Callable[[], Iterable[Record]], name: str
) -> Callable[[], Iterator[Record]]:
    labels = set().union(*(_labels_of(record) for _, record in _numbered(records, name)))

    def filled() -> Iterator[Record]:
        for where, record in _numbered(records, name):
            arrays, metadata = dict(record.arrays), dict(record.metadata)
            for path, is_metadata in labels - _labels_of(record):
                shape = () if is_metadata else _count_rows(record.arrays, where)
                (metadata if is_metadata else arrays)[path] = np.full(shape, np.nan, np.float32)
            yield Record(arrays, metadata, record.irregular)

    return filled


def _checked_source(name: str, format: str, records: Callable[[], Iterable[Record]]) -> Source:
    labels = None
    steps, metadata = _Schema(), _Schema()
    episodes = size_bytes = 0
    cameras: dict[str, str] = {}
    spares = set()
    for where, record in _numbered(records, name):
        count = _count_rows(record.arrays, where)
        labels = _labels_of(record) if labels is None else labels
        if _labels_of(record) != labels:
            raise _SomeLackLabels
        stored = {path: a for path, a in record.arrays.items() if root(path) != fields.FINAL}
        per_step = {path: a for path, a in stored.items() if _has_rows(a, count)}
        steps.left_out.update(record.irregular, stored.keys() - per_step.keys())
        before = steps.examples or {}
        for path in filter(fields.field_of, steps.add(per_step, leading=1)):
            here, there = (
                describe(a[path]) if path in a else "missing" for a in (per_step, before)
            )
            raise InputError(
                f"{where}: `{path}` is {here}, but {there} in the episodes before. Store it alike "
                "in all episodes."
            )
        metadata.add(record.metadata, leading=0)
        spares.add(_spare_reward(record.arrays, count, where))
        cameras = _cameras(per_step)
        others = (array for path, array in per_step.items() if path not in cameras)
        episode_bytes = limits.declared_bytes([*others, *record.metadata.values()])
        limits.check_episode_size(episode_bytes, where)
        limits.check_source_size(size_bytes := size_bytes + episode_bytes, name)
        episodes += 1
    stored_fields = set(map(fields.field_of, steps.examples or ()))
    has_reset_reward = "first" in spares and "last" not in spares
    # In a record that is known to be one episode, a jump is where rows were removed.
    is_whole = format in _ONE_DEMO_EACH or any(map(is_success_flag, metadata.examples or ()))
    gap = {CUT_AT_GAP: np.array(False)} if is_whole and "next_observation" in stored_fields else {}

    def read(unused: Collection[str]) -> Iterator[Episode]:
        examples = steps.examples or {}
        blank = {stored: path for stored, path in cameras.items() if path in unused}
        skipped = {*blank, *(path for path in unused if not fields.field_of(path))}
        for where, record in _numbered(records, name):
            decoded = (record.arrays[stored] for stored in cameras.keys() - blank.keys())
            limits.check_decoded_size(limits.declared_bytes(decoded), where)
            rows = fields.by_field(steps.load(record.arrays, where, skipped))
            count = _count_rows(record.arrays, where)
            telling = _telling(record.arrays, count, where)
            dropped = telling.keys() - rows.keys()
            details = gap | metadata.load(record.metadata, where)
            if "reward" in rows:
                rows["reward"] = rows["reward"][
                    slice(-count, None) if has_reset_reward else slice(count)
                ]
            for episode in _episodes(rows | telling, count, details, cameras.values()):
                kept = {path: c for path, c in episode.columns.items() if path not in dropped}
                blanks = {p: _blank(examples[stored], episode.steps) for stored, p in blank.items()}
                yield episode.with_columns(kept | blanks)

    left_out = ", ".join(sorted(steps.left_out | metadata.left_out))
    warnings = [f"Left out, as not alike in every step: {left_out}."] if left_out else []
    warnings += [_UNCLEAR_SPARE] * (spares - {None} == {"either"})
    paths = tuple(dict.fromkeys(cameras.values()))
    source = Source(name, format, read, episodes, warnings=tuple(warnings), cameras=paths)
    source = without_dummy_actions(source) if "discount" in stored_fields else source
    return timing.with_clock(source, steps.examples or {})


def _telling(arrays: Arrays, count: int, where: str) -> dict[str, np.ndarray]:
    """Returns the arrays that change what the fields mean, which not every episode need have."""
    named, telling = fields.by_field(arrays), {}
    for path in filter(fields.is_telling, arrays):
        with reading(f"{where}: `{path}`"):
            array = np.asarray(arrays[path][...])
        observed = named.get(path.replace(fields.FINAL, "observation", 1))
        if (
            root(path) == fields.FINAL
            and observed is not None
            and array.shape == observed.shape[1:]
        ):
            array = np.broadcast_to(array, (count, *array.shape))  # It is stored once.
        if _has_rows(array, count):
            telling[path] = fields.loaded(path, array, where)
    return telling


def _cameras(arrays: Arrays) -> dict[str, str]:
    """Returns the unread images, each with the path of its entry in an episode's observation.

    There are none if the observation has nothing else, since the images are then always needed.
    """
    seen = [*fields.names_for(arrays, "observation"), *fields.names_for(arrays, "next_observation")]
    cameras = {
        path: f"observation/{path.partition('/')[2]}"
        for path in seen
        if is_image(arrays[path].dtype, arrays[path].shape[1:])
        and not isinstance(arrays[path], np.ndarray)
    }
    return cameras if len(cameras) < len(seen) else {}


def _blank(example: np.ndarray, steps: int) -> np.ndarray:
    return np.broadcast_to(np.zeros((), example.dtype), (steps, *example.shape[1:]))


def _numbered(records: Callable[[], Iterable[Record]], name: str) -> Iterator[tuple[str, Record]]:
    """Yields each record with its name for messages, and skips episodes that have no action."""
    for index, record in enumerate(records()):
        where = f"{name}, episode {index}"
        stored = set(map(fields.field_of, record.arrays))
        fields.check_regular(
            (p for p in record.irregular if fields.field_of(p) not in stored), where
        )
        lengths = {a.shape[:1] for path, a in record.arrays.items() if fields.field_of(path)}
        if lengths - {()} not in ({(0,)}, {(0,), (1,)}):
            yield where, record._replace(arrays=_with_flags_by_row(record.arrays, where))


def _with_flags_by_row(arrays: Arrays, where: str) -> Arrays:
    """Puts a flag for the whole episode, as d3rlpy and `imitation` have it, on the last row."""
    arrays = fields.respelled(arrays)
    whole = {
        path: arrays.pop(path)
        for path in list(arrays)
        if fields.field_of(path) in fields.TASK_ENDS and arrays[path].shape == ()
    }
    for path, flag in whole.items():
        count = _count_rows(arrays, where)
        arrays[path] = (np.arange(count) == count - 1) & bool(flag[...])
    return arrays


def _count_rows(arrays: Arrays, where: str) -> int:
    """Returns the number of actions taken. Observations, and AWAC's rewards, may have one more."""
    fields.check_fields(arrays, where)
    by_reliability = "action", "next_observation", "terminal", "reward", "observation"
    counted = next(path for field in by_reliability for path in fields.names_for(arrays, field))
    observed = fields.names_for(arrays, "observation")[0]
    count = arrays[counted].shape[0]
    for path, array in arrays.items():
        field = fields.field_of(path)
        spare = field in ("observation", "reward")
        if field and array.shape[0] not in (count, count + spare):
            raise fields.mismatch(where, arrays, path, counted)
        if field == "observation" and array.shape[0] != arrays[observed].shape[0]:
            raise fields.mismatch(where, arrays, path, observed)
    return count


def _has_rows(array: np.ndarray, count: int) -> bool:
    has_length = array.shape[:1] in ((count,), (count + 1,))
    return has_length and 0 not in array.shape and fields.is_storable(array)


def _kind(path: str, example: np.ndarray) -> tuple:
    is_scalar = fields.field_of(path) in ("reward", *fields.END_FLAGS)
    return is_numeric(example), () if is_scalar else example.shape


def _episodes(
    rows: dict[str, np.ndarray], count: int, metadata: Arrays, cameras: Collection[str]
) -> Iterator[Episode]:
    """Yields one episode, or several if a flag or `next_observations` shows a reset inside it.

    The cameras are not compared, so that the episodes are the same whether or not they are read.
    """
    for path in filter(is_success_flag, rows):
        rows[path] = rows[path][-count:]  # With a row more, the first is the reset's, as in Minari.
    flags = [rows[name][-1] for name in fields.TASK_ENDS if name in rows]
    # Formats with no flag for a time limit end their episodes by their structure alone.
    end_flagged = any(flags) or "timeout" not in rows
    compared = {path: c for path, c in rows.items() if path.removeprefix("next_") not in cameras}
    # A flag may stay on from a success to the end. `terminals` may also go off again without one.
    done = np.any([rows.get(name, np.zeros(count, bool)) for name in ("timeout", "done")], axis=0)
    stops = (
        np.flatnonzero(fields.successor_jumps(compared)[: count - 1] | done[:-1] & ~done[1:]) + 1
    )
    for start, stop in itertools.pairwise([0, *stops.tolist(), count]):
        segment = {path: c[start : stop if stop < count else None] for path, c in rows.items()}
        is_flagged = end_flagged if stop == count else bool(done[stop - 1])
        is_cut = CUT_AT_GAP in metadata and stop < count and not is_flagged
        own = {**metadata, CUT_AT_GAP: np.array(True)} if is_cut else metadata
        yield assemble(segment, stop - start, end_flagged=is_flagged, metadata=own)


def _spare_reward(arrays: Arrays, count: int, where: str) -> str | None:
    """Returns which reward may be the one too many: the `first`, the `last` or `either`.

    A reset's is blank. AWAC's, beside next observations, is the last. None says that it is all one.
    """
    paths = fields.names_for(arrays, "reward")
    if not paths or arrays[paths[0]].shape[0] == count:
        return None
    if fields.names_for(arrays, "next_observation"):
        return "last"
    with reading(f"{where}: `{paths[0]}`"):
        reward = np.ravel(arrays[paths[0]][...])
    is_paid = np.nan_to_num(reward) != 0
    if is_paid[0] or np.isnan(reward[-1]):
        return "last"
    if is_paid[-1] or np.isnan(reward[0]):
        return "first"
    return "either" if is_paid.any() else None
