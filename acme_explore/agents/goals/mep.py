"""Maximum-entropy prioritisation (MEP: Zhao, Sun and Tresp, 2019): rare episodes are drawn more."""

import collections
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_COMPONENTS = 3
_ROUNDS, _ITERATIONS_PER_ROUND = 25, 4  # A large fit takes longer than a node may stay silent.
_RANK_POWER = 1 / 1.01


def episode_probabilities(surprise: np.ndarray) -> np.ndarray:
    """By dense rank from 0. So the most usual episode is never drawn, unless all are alike."""
    weights = np.unique(surprise, return_inverse=True)[1] ** _RANK_POWER
    return weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))


class _Episode(NamedTuple):
    first_row: int
    rows: int
    path: np.ndarray


class MepPriorities:
    """Fits only when asked, so that a resumed run makes one fit, and not every past one."""

    def __init__(
        self, episode_steps: int, buffer_size: int, epoch_len: int, keep_alive: Callable[[], None]
    ) -> None:
        self._keep_alive = keep_alive
        self._episode_steps, self._capacity, self._epoch_len = episode_steps, buffer_size, epoch_len
        self._episodes: collections.deque[_Episode] = collections.deque()
        self._rows = 0
        self._to_fit: list[_Episode] = []
        self._mixture: Any = None
        self._surprises: dict[int, float] = {}

    def add(self, achieved: np.ndarray) -> None:
        """An episode that ends early counts as staying where it ended."""
        steps = np.minimum(np.arange(self._episode_steps), len(achieved) - 1)
        self._episodes.append(_Episode(self._rows, len(achieved), achieved[steps].ravel()))
        epoch, self._rows = self._rows // self._epoch_len, self._rows + len(achieved)
        while self._episodes and self._episodes[0].first_row < self._rows - self._capacity:
            self._episodes.popleft()
        if self._rows // self._epoch_len > epoch and len(self._episodes) >= _COMPONENTS:
            self._to_fit = list(self._episodes)

    def draw_slots(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self._to_fit:
            self._fit()
        if not (self._mixture and self._episodes):
            return rng.integers(np.clip(self._rows, 1, self._capacity), size=count, dtype=np.int32)
        if new := [each for each in self._episodes if each.first_row not in self._surprises]:
            surprises = np.maximum(self._surprise(new), self._least_surprise)
            self._surprises |= zip((each.first_row for each in new), surprises, strict=True)
        firsts, lengths = np.array([each[:2] for each in self._episodes]).T
        shares = episode_probabilities(np.array([self._surprises[first] for first in firsts]))
        drawn = rng.choice(len(firsts), count, p=shares)
        return ((firsts[drawn] + rng.integers(lengths[drawn])) % self._capacity).astype(np.int32)

    def _fit(self) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import BayesianGaussianMixture

        paths = np.array([each.path for each in self._to_fit], np.float64)
        # The library's default prior is singular if there are fewer episodes than values in one.
        spread = np.atleast_2d(np.cov(paths.T)) + 1e-6 * np.eye(paths.shape[1])
        self._mixture = BayesianGaussianMixture(
            n_components=_COMPONENTS,
            weight_concentration_prior_type="dirichlet_distribution",
            covariance_prior=spread,
            random_state=0,
            max_iter=_ITERATIONS_PER_ROUND,
            warm_start=True,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for _ in range(_ROUNDS):
                self._keep_alive()
                if self._mixture.fit(paths).converged_:
                    break
        self._least_surprise = self._surprise(self._to_fit).min()
        self._to_fit, self._surprises = [], {}

    def _surprise(self, episodes: list[_Episode]) -> np.ndarray:
        """Rounded, since the last bits depend on which episodes are scored together."""
        paths = np.array([each.path for each in episodes], np.float64)
        return -self._mixture.score_samples(paths).astype(np.float32)
