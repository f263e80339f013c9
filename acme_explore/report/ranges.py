"""The ranges of the rewards and observations that a run has seen, which the verdicts need."""

import numpy as np

from acme_explore.data.prior import Prior
from acme_explore.replay.chunks import Chunk

_PRIOR_SAMPLE_SIZE = 512
_MARGIN = 0.25  # In standard deviations of the prior's observations.
_ROUNDING = 1e-3  # A value that is constant in both may differ by this fraction.


class ExperienceRanges:
    """Tracks the ranges over the learner's chunks, so a resumed run rebuilds them from its log."""

    def __init__(self, prior: Prior | None = None) -> None:
        self._rewards: dict[str, float] = {}
        self._prior_states = None
        if prior:
            states = prior.sample(_PRIOR_SAMPLE_SIZE, np.random.default_rng(0)).observation
            if states.dtype != np.uint8:  # The range of a pixel says nothing about a state.
                self._prior_states = states.astype(float)
        self._low, self._high = np.array(np.inf), np.array(-np.inf)

    def add(self, chunk: Chunk) -> None:
        rewards, ends = chunk.reward[:-1], chunk.discount[:-1] == 0
        for name, values in ("reward", rewards[~ends]), ("terminal_reward", rewards[ends]):
            if len(values):
                low, high = f"{name}_min", f"{name}_max"
                self._rewards[low] = min(float(values.min()), self._rewards.get(low, np.inf))
                self._rewards[high] = max(float(values.max()), self._rewards.get(high, -np.inf))
        if self._prior_states is not None:
            self._low = np.minimum(self._low, chunk.observation.min(axis=0))
            self._high = np.maximum(self._high, chunk.observation.max(axis=0))

    def metrics(self) -> dict[str, float]:
        if (states := self._prior_states) is None or not self._rewards:
            return dict(self._rewards)
        margin = _MARGIN * states.std(axis=0) + _ROUNDING * (1 + np.abs(states.mean(axis=0)))
        is_inside = (states >= self._low - margin) & (states <= self._high + margin)
        return self._rewards | {"prior_reached": float(is_inside.all(axis=1).mean())}
