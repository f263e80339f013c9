"""Finds the steps that a wall stopped, by comparing each with how the body moves when it is free.

Paths on both sides of a thin wall share the nodes on it, and the graph would lead through them.
"""

import numpy as np

from acme_explore.agents.planner.features import Features, Steps
from acme_explore.replay.batch import Batch

_FITS, _FREE_SHARE = 3, 0.7  # Each fit uses the steps that the one before explained best.
_USUAL_ERRORS = 5.0
_LEAST_ERROR, _MOST_ERROR = 0.05, 0.3  # Of a step's usual travel.


class FreeMotion:
    """A linear model of a step's change of place, which does not see the position.

    If it describes the body poorly, it finds no contacts. A walker is such a body, but is also too
    wide to come near the paths on a wall's other side.
    """

    def __init__(self, features: Features, steps: Steps) -> None:
        self._features, sample = features, steps.windows(1)[:, 0]
        causes, moves = self._causes_and_moves(Steps(*(each[sample] for each in steps)))
        is_free = np.ones(len(moves), bool)
        for _ in range(_FITS):
            self._weights = np.linalg.lstsq(causes[is_free], moves[is_free], rcond=1e-6)[0]
            errors = np.linalg.norm(moves - causes @ self._weights, axis=1)
            is_free = errors <= np.quantile(errors, _FREE_SHARE)
        self._limit = max(_USUAL_ERRORS * np.median(errors), _LEAST_ERROR)

    def contacts(self, steps: Steps | Batch) -> np.ndarray:
        """Returns which steps lost most of their travel in some direction."""
        if self._limit > _MOST_ERROR:
            return np.zeros(len(steps.action), bool)
        causes, moves = self._causes_and_moves(steps)
        lost = causes @ self._weights - moves
        squares = np.sum(lost**2, axis=1)
        # At its top speed a body loses travel too, but still moves that way.
        return (squares > self._limit**2) & (np.abs(np.sum(moves * lost, axis=1)) < squares)

    def _causes_and_moves(self, steps: Steps | Batch) -> tuple[np.ndarray, np.ndarray]:
        mean, std, projection, horizon, *_ = self._features
        state = (steps.observation - mean) / std
        causes = np.column_stack([state, steps.action, np.ones(len(state), np.float32)])
        return causes, (steps.next_observation - steps.observation) @ projection * horizon
