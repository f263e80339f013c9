"""Reads a recording's period from its timestamps, and finds the rows that do not keep it."""

import dataclasses
import itertools
import statistics
from collections.abc import Collection, Iterator

import numpy as np

from acme_explore.data.episode import CUT_AT_GAP, Episode, is_numeric
from acme_explore.data.source import Source

# The first of these that a source has shows where rows are missing. The others count time.
_CLOCKS = ("frame_index", "timestamp", "timestamps", "infos/timestamp", "infos/timestamps")
_SAMPLE_EPISODES = 8
_JITTER = 0.25  # Of a period.
_MIN_PUNCTUAL = 0.6  # The share of steps within that, if the recorder kept a period at all.
_GAP = 1.75  # Periods. One missing row makes 2.
_UNITS = (1.0, 1e-3, 1e-6, 1e-9)
_UNIX_SECONDS = (1e9, 4e9)  # From 2001 to 2096.


def period_of(times: np.ndarray, ends: np.ndarray) -> float | None:
    """Returns the usual rise of [N] times, if there is one. [N - 1] `ends` mark episodes' ends."""
    rises = np.diff(times.astype(np.float64))
    if _usual(rises[~ends]) is None:
        return None
    return float(np.nanmean(rises[~ends & ~breaks_in(times, ends)]))


def rate_of(times: np.ndarray, ends: np.ndarray, unit: float | None = None) -> float | None:
    """Returns the steps in a second, if the times keep a period and their `unit` is known.

    Unix times show their unit by their size. Other times are seconds if they rise by a fraction.
    """
    if (period := period_of(times, ends)) is None:
        return None
    low, high = _UNIX_SECONDS
    unit = unit or next((each for each in _UNITS if low < each * float(times[0]) < high), None)
    unit = unit or float(1e-3 < period < 0.99)
    return 1 / (unit * period) if unit else None


def breaks_in(times: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns [N - 1] flags for the rows after which the time skips, stands still or goes back."""
    rises = np.diff(times.astype(np.float64))
    if (usual := _usual(rises[~ends])) is None:
        return np.zeros_like(ends)
    periods = np.where(ends, 1, rises / usual)
    is_long, is_short = periods > _GAP, (periods >= 0) & (periods < 0.5)
    breaks = is_long | (periods <= 0)
    if _is_rounded(periods, breaks, ends, usual):
        return np.zeros_like(ends)
    # A row that was only stamped late or early is made up for by its neighbour.
    is_made_up = is_long[:-1] & is_short[1:] | is_short[:-1] & is_long[1:]
    is_made_up &= periods[:-1] + periods[1:] < 2.5
    return breaks & ~np.append(is_made_up, False) & ~np.append(False, is_made_up)


def _usual(rises: np.ndarray) -> float | None:
    if not len(rises) or not (median := float(np.median(rises))) > 0:
        return None
    return median if np.mean(np.abs(rises - median) <= _JITTER * median) >= _MIN_PUNCTUAL else None


def _is_rounded(periods: np.ndarray, breaks: np.ndarray, ends: np.ndarray, usual: float) -> bool:
    """Returns whether the breaks come from too few decimals, as of 80 Hz in hundredths.

    The time then rises by its last decimal, and at even intervals by none or by two. At a tenth of
    a second or more, two are rather a missing row.
    """
    places = np.flatnonzero(breaks)
    intervals = np.diff(places)[np.diff(np.cumsum(ends)[places]) == 0]
    is_decimal = abs(np.log10(usual) - round(np.log10(usual))) < 0.01
    is_one_off = periods.min() >= 0 and periods.max() < (2.5 if usual < 0.05 else 1.5)
    return bool(is_decimal and is_one_off and len(intervals) > 1 and np.ptp(intervals) <= 2)


def with_clock(source: Source, paths: Collection[str]) -> Source:
    """Returns the source cut where rows are missing, and with its rate, if `paths` has a clock."""
    if not (clocks := [path for path in _CLOCKS if path in paths]):
        return source

    def read(unused: Collection[str]) -> Iterator[Episode]:
        for episode in source.read([path for path in unused if path not in clocks]):
            times = _times(episode, clocks)
            yield from [episode] if times is None else _pieces(episode, times)

    rates: list[float] = []
    for episode in itertools.islice(source.with_blank_cameras().episodes(), _SAMPLE_EPISODES):
        if (times := _times(episode, [path for path in clocks if path != _CLOCKS[0]])) is not None:
            rates += filter(None, [rate_of(times, np.zeros(len(times[1:]), bool))])
    return dataclasses.replace(source, read=read, rate_hz=statistics.median(rates or [0]) or None)


def _times(episode: Episode, clocks: Collection[str]) -> np.ndarray | None:
    columns = (episode.columns[path] for path in clocks if path in episode.columns)
    return next(
        (c.ravel()[: episode.rows] for c in columns if is_numeric(c) and c.size == len(c)), None
    )


def _pieces(episode: Episode, times: np.ndarray) -> Iterator[Episode]:
    starts = [0, *(np.flatnonzero(breaks_in(times, np.zeros(len(times[1:]), bool))) + 1)]
    for start, stop in itertools.pairwise(starts):
        columns = {path: column[start:stop] for path, column in episode.columns.items()}
        yield Episode(columns, True, False, {**episode.metadata, CUT_AT_GAP: np.array(True)})
    last = episode.segment(starts[-1], episode.steps)
    yield dataclasses.replace(last, metadata={CUT_AT_GAP: np.array(False), **episode.metadata})
