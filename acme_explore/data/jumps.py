"""Finds steps that look like an unmarked reset, by a heuristic tuned on real robot data."""

import numpy as np

_USUAL, _MOST = 0.87, 0.97  # Quantiles of each value's change in a step.
_JUMP = 5.0
_STEADY = 2.0
_VELOCITY_CORRELATION = 0.9
_MAX_CORRELATED_VALUES = 1000


class JumpDetector:
    """Detects jumps in observations, relative to the step sizes in a sample of episodes.

    A value jumps if it changes by over five times its 97th percentile of change. Velocities are
    ignored, since a collision can change them by any amount. A step is reported if a steady value
    with few lesser outliers jumps, if two steady values jump, or if any value jumps while most
    values change unusually. A value is steady if its 97th percentile is at most twice its 87th.
    """

    def __init__(self, sample: list[np.ndarray]) -> None:
        """`sample` holds [T + 1, size] observations for some episodes."""
        largest = np.abs(np.nan_to_num(np.concatenate(sample))).max(axis=0)
        self._is_angle = np.isclose(largest, np.pi, atol=0.01)
        sample = [states for states in sample if len(states) > 1] or [np.zeros((2, len(largest)))]
        changes = np.concatenate([self._changes(states) for states in sample])
        sizes = np.abs(changes)
        median, usual, self._most = np.quantile(sizes, [0.5, _USUAL, _MOST], 0, method="lower")
        self._moving = median > 0
        successors = np.concatenate([states[1:] for states in sample])
        self._is_velocity = _is_velocity(successors, changes.clip(-self._most, self._most))
        self._steady = self._most <= _STEADY * usual
        outliers, jumps = ((sizes > k * self._most).sum(axis=0) for k in (_JUMP / 2, _JUMP))
        self._clear_cut = self._steady & (outliers - jumps <= np.maximum(jumps, 1) / 2)

    def steps(self, states: np.ndarray) -> np.ndarray:
        """Returns the steps after which the [T + 1, size] observations jump."""
        sizes = np.abs(self._changes(states))
        jumps = (sizes > _JUMP * self._most) & self._moving & ~self._is_velocity
        unusual = ((sizes > self._most) & self._moving).sum(axis=1)
        return np.flatnonzero(
            (jumps & self._clear_cut).any(axis=1)
            | ((jumps & self._steady).sum(axis=1) >= 2)
            | (jumps.any(axis=1) & (unusual > self._moving.sum() / 2))
        )

    def _changes(self, states: np.ndarray) -> np.ndarray:
        changes = np.nan_to_num(np.diff(states, axis=0), posinf=0, neginf=0)
        return np.where(self._is_angle, (changes + np.pi) % (2 * np.pi) - np.pi, changes)


def _is_velocity(values: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Returns [size] flags for the [N, size] values that correlate with another value's change."""
    size = values.shape[1]
    if not 1 < size <= _MAX_CORRELATED_VALUES or len(values) < 2:
        return np.zeros(size, bool)
    correlation = np.corrcoef(np.nan_to_num(values), changes, rowvar=False)[:size, size:]
    np.fill_diagonal(correlation, 0)
    return (correlation > _VELOCITY_CORRELATION).any(axis=1)
