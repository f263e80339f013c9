"""Interquartile means with bootstrap intervals (Agarwal et al., 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.stats

_RESAMPLES = 2000
_MAX_POINTS = 60

Curve = tuple[np.ndarray, np.ndarray]  # Steps and values.


class Band(NamedTuple):
    """A 95 % interval at each step. `has_all_seeds` marks the steps that every seed reached."""

    steps: np.ndarray
    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray
    has_all_seeds: np.ndarray


def interquartile_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Returns the mean without a quarter of the values, rounded down, at each end.

    For up to three values this is the plain mean.
    """
    return scipy.stats.trim_mean(values, 0.25, axis=axis)


def interval(strata: Sequence[np.ndarray]) -> np.ndarray:
    """Returns the interquartile mean and its lower and upper bounds, as [3, points].

    `strata` holds a [seeds, points] array for each task. Seeds are resampled within each task.
    """
    rng = np.random.default_rng(0)
    resamples = [each[rng.integers(len(each), size=(len(each), _RESAMPLES))] for each in strata]
    bounds = np.quantile(interquartile_mean(np.concatenate(resamples)), [0.025, 0.975], axis=0)
    return np.vstack([interquartile_mean(np.concatenate(strata)), bounds])


def band(strata: Sequence[Sequence[Curve]]) -> Band | None:
    """Returns the band of each task's curves pooled, or None if all curves are empty.

    Each step counts only the curves that reach it. Curves are interpolated linearly.
    """
    curves = [curve for each in strata for curve in each if len(curve[0])]
    if not curves:
        return None
    tasks = np.array([task for task, each in enumerate(strata) for s, _ in each if len(s)])
    steps = np.unique(np.concatenate([curve_steps for curve_steps, _ in curves]))
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, _MAX_POINTS).round().astype(int))]
    values = np.array([np.interp(steps, *curve, np.nan, np.nan) for curve in curves])
    patterns, pattern_at = np.unique(~np.isnan(values), axis=1, return_inverse=True)
    result = np.zeros((3, len(steps)))
    for index, present in enumerate(patterns.T):
        points = values[:, pattern_at == index]
        by_task = [points[present & (tasks == task)] for task in np.unique(tasks[present])]
        result[:, pattern_at == index] = interval(by_task)
    has_all_seeds = (~np.isnan(values)).sum(axis=0) == sum(map(len, strata))
    return Band(steps, result[0], result[1], result[2], has_all_seeds)
