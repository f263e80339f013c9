"""Maximum-entropy prioritisation (MEP: Zhao, Sun and Tresp, 2019), which favours rare episodes."""

import collections
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_COMPONENTS = 3
# A large fit takes longer than a node may stay silent, so it is split over several calls.
_FIT_CALLS, _ITERATIONS_PER_CALL = 25, 4
_RANK_POWER = 1 / 1.01


def episode_probabilities(surprisal: np.ndarray) -> np.ndarray:
    """Returns each episode's sampling probability, from the dense rank of its -log p.

    Ranks start at 0, so the most common episode is never sampled, unless all episodes tie.
    """
    weights = np.unique(surprisal, return_inverse=True)[1] ** _RANK_POWER
    return weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))


class _Episode(NamedTuple):
    start: int  # The number of transitions that were added before it.
    length: int
    trajectory: np.ndarray


class MepPriorities:
    """Ranks the episodes in replay by a Gaussian mixture over their achieved-goal trajectories.

    A fit becomes due every `epoch_len` steps, but is made only when slots are sampled. A resumed
    run adds every episode again, and so makes one fit instead of every past one.
    """

    def __init__(
        self, episode_steps: int, buffer_size: int, epoch_len: int, keep_alive: Callable[[], None]
    ) -> None:
        self._keep_alive = keep_alive
        self._episode_steps, self._capacity, self._epoch_len = episode_steps, buffer_size, epoch_len
        self._episodes: collections.deque[_Episode] = collections.deque()
        self._added = 0
        self._to_fit: list[_Episode] = []
        self._mixture: Any = None
        self._surprisals: dict[int, float] = {}

    def add(self, achieved: np.ndarray) -> None:
        """Adds an episode's [T, size] achieved goals. A short episode is padded with its last."""
        steps = np.minimum(np.arange(self._episode_steps), len(achieved) - 1)
        self._episodes.append(_Episode(self._added, len(achieved), achieved[steps].ravel()))
        epoch, self._added = self._added // self._epoch_len, self._added + len(achieved)
        while self._episodes and self._episodes[0].start < self._added - self._capacity:
            self._episodes.popleft()
        if self._added // self._epoch_len > epoch and len(self._episodes) >= _COMPONENTS:
            self._to_fit = list(self._episodes)

    def sample_slots(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns [count] slots of the replay buffer. They are uniform until the first fit."""
        if self._to_fit:
            self._fit()
        if not (self._mixture and self._episodes):
            return rng.integers(np.clip(self._added, 1, self._capacity), size=count, dtype=np.int32)
        if new := [each for each in self._episodes if each.start not in self._surprisals]:
            surprisals = np.maximum(self._surprisal(new), self._least_surprisal)
            self._surprisals |= zip((each.start for each in new), surprisals, strict=True)
        starts, lengths = np.array([each[:2] for each in self._episodes]).T
        surprisals = np.array([self._surprisals[start] for start in starts])
        sampled = rng.choice(len(starts), count, p=episode_probabilities(surprisals))
        offsets = rng.integers(lengths[sampled])
        return ((starts[sampled] + offsets) % self._capacity).astype(np.int32)

    def _fit(self) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import BayesianGaussianMixture

        trajectories = np.array([each.trajectory for each in self._to_fit], np.float64)
        # The default prior is singular if there are fewer episodes than values in a trajectory.
        covariance = np.atleast_2d(np.cov(trajectories.T)) + 1e-6 * np.eye(trajectories.shape[1])
        self._mixture = BayesianGaussianMixture(
            n_components=_COMPONENTS,
            weight_concentration_prior_type="dirichlet_distribution",
            covariance_prior=covariance,
            random_state=0,
            max_iter=_ITERATIONS_PER_CALL,
            warm_start=True,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for _ in range(_FIT_CALLS):
                self._keep_alive()
                if self._mixture.fit(trajectories).converged_:
                    break
        self._least_surprisal = self._surprisal(self._to_fit).min()
        self._to_fit, self._surprisals = [], {}

    def _surprisal(self, episodes: list[_Episode]) -> np.ndarray:
        """Returns -log p in float32, since the last bits depend on what is scored together."""
        trajectories = np.array([each.trajectory for each in episodes], np.float64)
        return -self._mixture.score_samples(trajectories).astype(np.float32)
