"""Interquartile means with bootstrap intervals (Agarwal et al., 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acme_explore.report.diagnosis import Curve

_RESAMPLES = 2000
_BLOCK_VALUES = 4_000_000  # Resamples are made for a few steps at a time, to bound their memory.


class Band(NamedTuple):
    """A 95 % interval at each step at which any of the `runs` was measured.

    At each step, `present` runs count. `measured` of them have a value at exactly that step, and
    the others are interpolated.
    """

    steps: np.ndarray
    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray
    present: np.ndarray
    measured: np.ndarray
    runs: int


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """Returns the mean without a quarter of the values, rounded down, at each end.

    It is taken over the first axis. For up to three values this is the plain mean.
    """
    cut = len(values) // 4
    return (np.sort(values, axis=0)[cut:-cut] if cut else values).mean(axis=0)


def interval(strata: Sequence[np.ndarray]) -> np.ndarray:
    """Returns the interquartile mean and its lower and upper bounds, as [3, points].

    `strata` holds a [seeds, points] array for each task. Seeds are resampled within each task.
    """
    pooled, rng = np.concatenate(strata), np.random.default_rng(0)
    if len(pooled) == 1:
        return pooled.repeat(3, axis=0)
    sizes = [len(each) for each in strata]
    firsts = np.cumsum([0, *sizes[:-1]])
    picks = np.concatenate(
        [a + rng.integers(n, size=(n, _RESAMPLES)) for a, n in zip(firsts, sizes, strict=True)]
    )
    blocks = np.array_split(pooled, 1 + pooled.size * _RESAMPLES // _BLOCK_VALUES, axis=1)
    bounds = [np.quantile(interquartile_mean(b[picks]), [0.025, 0.975], axis=0) for b in blocks]
    return np.vstack([interquartile_mean(pooled), np.hstack(bounds)])


def band(strata: Sequence[Sequence[Curve]]) -> Band | None:
    """Returns the band of each task's curves pooled, or None if all curves are empty.

    Each step counts only the curves that reach it. Curves are interpolated linearly.
    """
    strata = [[_finite(curve) for curve in each] for each in strata]
    curves = [curve for each in strata for curve in each if len(curve.steps)]
    if not curves:
        return None
    tasks = np.array([task for task, each in enumerate(strata) for s, _ in each if len(s)])
    steps = np.unique(np.concatenate([curve_steps for curve_steps, _ in curves]))
    values = np.array([np.interp(steps, *curve, np.nan, np.nan) for curve in curves])
    patterns, pattern_at = np.unique(~np.isnan(values), axis=1, return_inverse=True)
    pattern_at, result = pattern_at.ravel(), np.zeros((3, len(steps)))
    for index, present in enumerate(patterns.T):
        points = values[:, pattern_at == index]
        by_task = [points[present & (tasks == task)] for task in np.unique(tasks[present])]
        result[:, pattern_at == index] = interval(by_task)
    counts = (~np.isnan(values)).sum(axis=0)
    measured = np.sum([np.isin(steps, curve.steps) for curve in curves], axis=0)
    return Band(steps, result[0], result[1], result[2], counts, measured, sum(map(len, strata)))


def thinned(curve: Curve, limit: int) -> Curve:
    """Returns at most `limit` of a curve's points: its ends, and each stretch's extremes."""
    steps, values = curve
    if len(steps) <= limit:
        return curve
    kept = {0, len(steps) - 1}
    for stretch in np.array_split(np.arange(len(steps)), limit // 2 - 1):
        kept |= {stretch[values[stretch].argmin()], stretch[values[stretch].argmax()]}
    return Curve(steps[sorted(kept)], values[sorted(kept)])


def _finite(curve: Curve) -> Curve:
    steps, values = curve
    return Curve(steps[np.isfinite(values)], values[np.isfinite(values)])
