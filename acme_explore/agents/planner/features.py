"""Slow feature analysis (Wiskott and Sejnowski, 2002), which finds where the agent is.

A state's *place* is a few linear features that change slowly, and that the agent controls. Its unit
is the distance that the data usually travels in one *horizon*. This module imports no JAX.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

_WINDOWS = 20_000  # About so many stretches of the data are measured.
_HORIZONS = (10, 5, 3, 2, 1)
_STRAIGHT = 1.7  # Twice the time takes a straight path 2 times as far, and a random walk 1.41.
_USUAL = 0.3  # The least share of the steps that two horizons must follow in their episodes.
_SLOW = 2.0  # A value's variance over that of its change. Noise has 0.5.
_CONTROLLED = 0.05  # The least share of a slow value's change that the agent must account for.
MOST_FEATURES = 4
_LEAST_SLOWNESS = 0.2  # Relative to the slowest feature's.
_PLACE_SHARE = 0.9  # A value of which places explain more variance is itself a position.
_IGNORED = 1e9  # As a standard deviation, it hides a value from the network.


class Features(NamedTuple):
    """The map from observations to places.

    Attributes:
      mean, std: Of the observations. `std` is huge for a constant, an uncontrolled value or a
        position. The clone then ignores those, and walks alike wherever it is.
      projection: [observation size, features], for observations less their mean.
      horizon: The most steps, up to 10, over which the data's paths are nearly straight.
      spread: The places' root mean square distance from their mean.
      straightness: How many times as far the data gets in two horizons as in one.
    """

    mean: np.ndarray
    std: np.ndarray
    projection: np.ndarray
    horizon: int
    spread: float
    straightness: float

    def places(self, observation: np.ndarray) -> np.ndarray:
        return (observation - self.mean) @ self.projection


class Steps(NamedTuple):
    """Transitions in episodes' order. `steps_left` counts those that follow each in its episode."""

    observation: np.ndarray
    action: np.ndarray
    next_observation: np.ndarray
    steps_left: np.ndarray

    def windows(self, length: int) -> np.ndarray:
        """Returns the [N, length] numbers of consecutive steps, or fewer if no episode has them."""
        length = min(length, int(self.steps_left.max()) + 1)
        first = np.flatnonzero(self.steps_left >= length - 1)
        return first[:: len(first) // _WINDOWS + 1, None] + np.arange(length)

    def changes(self, windows: np.ndarray) -> np.ndarray:
        before, after = self.observation[windows[:, 0]], self.next_observation[windows[:, -1]]
        return after.astype(np.float64) - before


def slow_features(steps: Steps) -> Features:
    """Returns the features of the longest horizon over which their paths are straight."""
    states = steps.observation[steps.windows(1)[:, 0]].astype(np.float64)
    mean, std = states.mean(axis=0), states.std(axis=0)
    is_read = std > 1e-5 * np.abs(mean) + 1e-12
    is_read &= ~uncontrolled(steps, np.where(is_read, std, _IGNORED))
    std = np.where(is_read, std, _IGNORED)
    standard = (states - mean) / std
    for horizon in _HORIZONS:
        changes = steps.changes(steps.windows(horizon)) / std
        directions = slowest_directions(standard, changes) * is_read[:, None]
        is_position = _explained(standard, standard @ directions) > _PLACE_SHARE
        if is_position.sum() >= directions.shape[1]:
            # A position less some velocity is slower still, but an action first moves it backwards.
            directions = slowest_directions(standard * is_position, changes * is_position)
            directions *= is_position[:, None]
        travel = _length(changes @ directions) or 1.0
        windows = steps.windows(2 * horizon)
        half, whole = (steps.changes(w) / std @ directions for w in (windows[:, :horizon], windows))
        straightness = _length(whole) / (_length(half) or 1.0)
        if straightness >= _STRAIGHT and np.mean(steps.steps_left >= 2 * horizon - 1) > _USUAL:
            break
    places, projection = standard @ directions / travel, directions / travel / std[:, None]
    std = np.where(is_position, _IGNORED, std)
    mean, std, projection = (each.astype(np.float32) for each in (mean, std, projection))
    return Features(mean, std, projection, horizon, _length(places), straightness)


def slowest_directions(states: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Returns the [size, features] directions in which centred states vary most for their change.

    Each is scaled to the same change, so that a distance stands for a time.
    """
    ridge = 1e-4 * np.eye(states.shape[1])
    moments = states.T @ states / len(states), changes.T @ changes / len(changes) + ridge
    slowness, directions = scipy.linalg.eigh(*moments)
    count = np.count_nonzero(slowness >= _LEAST_SLOWNESS * slowness[-1])
    return directions[:, ::-1][:, : np.clip(count, 1, MOST_FEATURES)]


def uncontrolled(steps: Steps, std: np.ndarray) -> np.ndarray:
    """Returns which values are slow, and unrelated to the actions and to the other values.

    A position follows a velocity or an action. A clock or a drifting sensor follows nothing, and
    would otherwise be the slowest feature.
    """
    windows = steps.windows(_HORIZONS[0])
    changes = steps.changes(windows) / std
    is_free = changes.var(axis=0) * _SLOW < 1
    values, actions = (
        each[windows].sum(axis=1, dtype=np.float64)
        for each in (steps.next_observation, steps.action)
    )
    for _ in range(2):  # A velocity may be slow too, and be found only by the first round.
        causes = np.hstack([(values / std)[:, ~is_free], actions])
        is_free &= _explained(changes, causes) <= _CONTROLLED * np.mean(changes**2, axis=0)
    if is_free.all():
        return ~is_free
    for index in np.flatnonzero(is_free):  # A heading may follow nothing linearly, but it leads.
        led = changes[:, ~is_free]
        is_free[index] = all(_explained(led, values[:, [index]]) <= _CONTROLLED * led.var(axis=0))
    return is_free


def _explained(values: np.ndarray, causes: np.ndarray) -> np.ndarray:
    """Returns the variance of a linear fit to each column of `values`."""
    causes = causes - causes.mean(axis=0)
    return (causes @ np.linalg.lstsq(causes, values, rcond=1e-6)[0]).var(axis=0)


def _length(vectors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.sum(vectors**2, axis=1))))
