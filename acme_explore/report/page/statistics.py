"""Interquartile means with bootstrap intervals (Agarwal et al., 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.stats

_RESAMPLES = 2000
_MAX_POINTS = 60

Curve = tuple[np.ndarray, np.ndarray]  # Steps and values.


class Band(NamedTuple):
    """A 95 % interval at each step. `is_whole` says where every seed has got that far."""

    steps: np.ndarray
    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_whole: np.ndarray


def interquartile_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Drops a quarter of the values, rounded down, at each end. Of three it is the mean."""
    return scipy.stats.trim_mean(values, 0.25, axis=axis)


def interval(strata: Sequence[np.ndarray]) -> np.ndarray:
    """Returns [3, points]: mean, low and high. Each task's [seeds, points] are resampled apart."""
    rng = np.random.default_rng(0)
    draws = [each[rng.integers(len(each), size=(len(each), _RESAMPLES))] for each in strata]
    bounds = np.quantile(interquartile_mean(np.concatenate(draws)), [0.025, 0.975], axis=0)
    return np.vstack([interquartile_mean(np.concatenate(strata)), bounds])


def band(strata: Sequence[Sequence[Curve]]) -> Band | None:
    """Takes each task's curves. A step counts those that reach it; between steps they are lines."""
    curves = [curve for each in strata for curve in each if len(curve[0])]
    if not curves:
        return None
    tasks = np.array([task for task, each in enumerate(strata) for s, _ in each if len(s)])
    steps = np.unique(np.concatenate([own for own, _ in curves]))
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, _MAX_POINTS).round().astype(int))]
    values = np.array([np.interp(steps, *curve, np.nan, np.nan) for curve in curves])
    patterns, pattern_at = np.unique(~np.isnan(values), axis=1, return_inverse=True)
    result = np.zeros((3, len(steps)))
    for index, present in enumerate(patterns.T):
        points = values[:, pattern_at == index]
        own = [points[present & (tasks == task)] for task in np.unique(tasks[present])]
        result[:, pattern_at == index] = interval(own)
    is_whole = (~np.isnan(values)).sum(axis=0) == sum(map(len, strata))
    return Band(steps, result[0], result[1], result[2], is_whole)
