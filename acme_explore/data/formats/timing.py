"""Reads a recording's period from its timestamps, and finds the rows that do not keep it."""

import dataclasses
import itertools
from collections.abc import Collection, Iterator

import numpy as np

from acme_explore.data.episode import CUT_AT_GAP, Episode, is_numeric
from acme_explore.data.source import Source

CLOCKS = ("frame_index", "timestamp", "timestamps")
_JITTER = 0.25  # Of a period.
_MIN_PUNCTUAL = 0.6  # The share of steps within that, if the recorder kept a period at all.
_GAP = 1.75  # Periods. One missing row makes 2.


def period_of(times: np.ndarray, ends: np.ndarray) -> float | None:
    """Returns the usual rise of [N] times, if there is one. [N - 1] `ends` mark episodes' ends."""
    rises = np.diff(times.astype(np.float64))[~ends]
    if not len(rises) or not (median := np.median(rises)) > 0:
        return None
    is_punctual = np.abs(rises - median) <= _JITTER * median
    return float(rises[is_punctual].mean()) if is_punctual.mean() >= _MIN_PUNCTUAL else None


def breaks_in(times: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns [N - 1] flags for the rows after which the time skips, stands still or goes back."""
    if (period := period_of(times, ends)) is None:
        return np.zeros_like(ends)
    rises = np.diff(times.astype(np.float64))
    return ~ends & ((rises <= 0) | (rises > _GAP * period))


def cut_at_gaps(source: Source, clocks: Collection[str]) -> Source:
    """Returns the source with its episodes cut where a column in `clocks` shows missing rows."""

    def read(unused: Collection[str]) -> Iterator[Episode]:
        for episode in source.read([path for path in unused if path not in clocks]):
            times = (episode.columns[path] for path in clocks if path in episode.columns)
            clock = next((c for c in times if is_numeric(c) and c.size == len(c)), None)
            yield from [episode] if clock is None else _pieces(episode, clock.ravel())

    return dataclasses.replace(source, read=read)


def _pieces(episode: Episode, times: np.ndarray) -> Iterator[Episode]:
    times = times[: episode.rows]
    starts = [0, *(np.flatnonzero(breaks_in(times, np.zeros(len(times[1:]), bool))) + 1)]
    for start, stop in itertools.pairwise(starts):
        columns = {path: column[start:stop] for path, column in episode.columns.items()}
        yield Episode(columns, True, False, {**episode.metadata, CUT_AT_GAP: np.array(True)})
    last = episode.segment(starts[-1], episode.steps)
    yield dataclasses.replace(last, metadata={**episode.metadata, CUT_AT_GAP: np.array(False)})
