"""Tracks the goals in replay, and publishes the candidates that actors select goals from.

The observer also keeps MEGA's adaptive cutoff, and the moments that standardise networks' inputs.
"""

import collections
import functools
from typing import Any

import numpy as np

from acme_explore.agents.core.spec import ObserverContext
from acme_explore.agents.goals import kde
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.mep import MepPriorities
from acme_explore.agents.goals.selection import CANDIDATES
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.numpy_policy import RAW_LIMIT
from acme_explore.replay.extras import BatchWithExtras
from acme_explore.utils.seeds import derive_seed

_WINDOW_EPISODES = 10
_EPISODE_SHARE = 0.8  # A goal should leave time to explore beyond it.
_ACHIEVED, _PURSUED, _DESIRED = range(3)
_POOL_FACTOR = 10  # Actors share the published candidates, so there are enough for 10 selections.
_TASK_GOALS, _TASK_SHARE_UPDATES = 1000, 100  # OMEGA's alpha: its sample size and its period.
_MEP_BATCHES = 32  # MEP samples this many batches of slots on the host, and the device resamples.
_PRIOR_MOMENT_SAMPLES, _ENTROPY_SAMPLES, _EMBEDDED_GOALS = 5000, 500, 2000
_RECENT_EPISODES = 200


class Cutoff:
    """Holds in `value` the lowest Q-value that a selected goal may have.

    The cutoff falls by 1 when most recent episodes have reached their goals, and rises by 1 when
    few have.
    """

    def __init__(self, settings: GoalSettings, episode_steps: int) -> None:
        self._settings, self._floor = settings, cutoff_floor(settings.gamma, episode_steps)
        self.value = self._lowest_seen = max(settings.initial_cutoff, self._floor)
        self._window: collections.deque[bool] = collections.deque(maxlen=_WINDOW_EPISODES)

    def add(self, reached: bool, lowest_value: float) -> None:
        """Records an episode's outcome, and the lowest Q-value among its goal candidates."""
        self._window.append(reached)
        if len(self._window) < _WINDOW_EPISODES:
            return
        self._lowest_seen = max(self._floor, min(self._lowest_seen, lowest_value))
        rate = sum(self._window) / _WINDOW_EPISODES
        low, high = self._settings.cutoff_success_threshold
        if rate >= high:
            self.value = max(self._lowest_seen, self.value - 1)
        elif rate <= low:
            self.value = max(self._floor, min(self._settings.initial_cutoff, self.value + 1))
        if not low < rate < high:
            self._window.clear()


def cutoff_floor(gamma: float, episode_steps: int) -> float:
    """Returns the lowest cutoff: about the value of a goal that is 80% of an episode away."""
    steps, discount = _EPISODE_SHARE * episode_steps, min(gamma, 0.99)
    return -steps if gamma == 1 else -(1 - discount**steps) / (1 - discount)


class Normalizer:
    """Tracks the mean and standard deviation of [N, size] inputs, for `normalized` to apply."""

    def __init__(self, size: int) -> None:
        self._moments = RunningMeanStd.init(size, dtype=np.float64)

    def add(self, inputs: np.ndarray) -> None:
        clipped = inputs.clip(-RAW_LIMIT, RAW_LIMIT)
        self._moments = self._moments.updated(clipped.astype(np.float64))

    def weights(self) -> dict[str, np.ndarray]:
        return {name: getattr(self._moments, name).astype(np.float32) for name in ("mean", "std")}


class GoalObserver:
    """The goal methods' `EpisodeObserver`.

    It keeps the input normaliser, the Q-value cutoff, MEP's priorities and a copy of replay's
    goals. All its results follow from the seed and the episodes so far, so a resumed run reproduces
    them. The costly ones are computed on demand, and cached until the next episode.
    """

    def __init__(
        self, settings: GoalSettings, space: GoalSpace, episode_steps: int, context: ObserverContext
    ) -> None:
        self._settings, self._space, self._context = settings, space, context
        self._kernel = kde.Kernel(settings.kde_kernel, settings.bandwidth)
        # The achieved, pursued and desired goal in each slot of the replay buffer.
        self._goals = np.zeros((context.buffer_size, 3, space.size), np.float32)
        self._transitions = self._episodes = 0
        # For each of the newest episodes: the first state, the goal, and whether it was reached.
        kept = max(settings.succ_hl, _RECENT_EPISODES)
        self._attempts = np.zeros((kept, len(space.inputs) + 1), np.float32)
        self._normalizer = Normalizer(len(space.inputs))
        self._cutoff = Cutoff(settings, episode_steps)
        is_mep = settings.prioritized_mode == "mep"
        sizes = episode_steps, context.buffer_size, settings.epoch_len
        self._priorities = MepPriorities(*sizes, context.keep_alive) if is_mep else None
        self._task_goal_share = lambda: 0.0
        self._clear_caches()
        if context.sample_prior and settings.normalizer:
            # Otherwise states far from the first online ones would all be clipped to one value.
            prior = context.sample_prior(_PRIOR_MOMENT_SAMPLES, self._rng("prior moments"))
            self._normalizer.add(prior.observation[:, [*space.state, *space.achieved]])

    def observe(self, episode: BatchWithExtras) -> None:
        settings, space, (batch, extras) = self._settings, self._space, episode
        achieved, pursued = batch.next_observation[:, space.achieved], extras[:, : space.size]
        slots = (self._transitions + np.arange(len(extras))) % len(self._goals)
        self._goals[slots] = np.stack([achieved, pursued, batch.observation[:, space.desired]], 1)
        inputs = np.hstack([batch.observation[:, space.state], pursued])
        reached = bool(space.reached(achieved, pursued).any())
        self._attempts[self._episodes % len(self._attempts)] = [*inputs[0], reached]
        self._cutoff.add(reached, float(extras[0, space.size]))
        if settings.normalizer:
            self._normalizer.add(inputs)
        if self._priorities:
            self._priorities.add(achieved)

        period, before = _TASK_SHARE_UPDATES * settings.optimize_every, self._transitions
        self._transitions, self._episodes = before + len(extras), self._episodes + 1
        if settings.transition_to_dg and self._transitions // period > before // period:
            rng = self._rng("task goal share")
            achieved_goals = self._sample_goals(settings.kde_samples, rng, _ACHIEVED)
            desired_goals = self._sample_goals(_TASK_GOALS, rng, _DESIRED)
            self._task_goal_share = functools.cache(
                lambda: self._estimate_task_goal_share(achieved_goals, desired_goals)
            )
        self._clear_caches()

    def for_samplers(self) -> dict[str, Any]:
        return self._for_samplers()

    def for_actors(self) -> dict[str, Any]:
        weights = {"inputs": {**self._normalizer.weights(), "columns": self._space.inputs}}
        return weights | ({CANDIDATES: self._candidates()} if self._has_candidates else {})

    def metrics(self) -> dict[str, float]:
        if not self._episodes:
            return {}
        metrics = {"own_goal_success": float(self._newest_attempts(_RECENT_EPISODES)[:, -1].mean())}
        if self._settings.has_cutoff:
            metrics["cutoff"] = self._cutoff.value
        if self._settings.transition_to_dg:
            metrics["task_goal_share"] = self._task_goal_share()
        if self._settings.density == "kde":
            fitted, rng = self._candidates()["kde"], self._rng("entropy")
            metrics["goal_entropy"] = self._kernel.entropy(fitted, _ENTROPY_SAMPLES, rng)
        return metrics

    def embeddings(self) -> dict[str, np.ndarray]:
        if not (self._settings.save_embeddings and self._episodes):
            return {}
        newest = self._transitions - 1 - np.arange(min(self._size, _EMBEDDED_GOALS))
        attempts = self._newest_attempts(_RECENT_EPISODES // 2)
        return {
            "achieved": self._sample_goals(_EMBEDDED_GOALS, self._rng("embeddings"), _ACHIEVED),
            "latest_achieved": self._goals[newest % len(self._goals), _ACHIEVED],
            "latest_pursued": attempts[:, len(self._space.state) : -1],
        }

    @property
    def _size(self) -> int:
        """The number of transitions that replay holds."""
        return min(self._transitions, len(self._goals))

    @property
    def _has_candidates(self) -> bool:
        return bool(self._settings.ag_curiosity and self._episodes)

    def _clear_caches(self) -> None:
        self._candidates = functools.cache(self._make_candidates)
        self._for_samplers = functools.cache(self._make_for_samplers)

    def _make_for_samplers(self) -> dict[str, Any]:
        settings = self._settings
        arrays: dict[str, Any] = {"inputs": self._normalizer.weights()}
        if self._priorities:
            count, rng = _MEP_BATCHES * settings.batch_size, self._rng("priorities")
            arrays["favoured_slots"] = self._priorities.sample_slots(count, rng)
        if settings.ag_curiosity == "goaldisc":
            newest = self._newest_attempts(settings.succ_hl)
            arrays["attempts"] = np.pad(newest, ((0, settings.succ_hl - len(newest)), (0, 0)))
            arrays["attempt_count"] = np.int32(len(newest))
        return arrays

    def _make_candidates(self) -> dict[str, Any]:
        """Returns the goal candidates, with the cutoff and the KDEs that selection needs."""
        settings, rng = self._settings, self._rng("menu")
        arrays: dict[str, Any] = {
            "candidates": self._sample_candidates(_POOL_FACTOR * settings.candidate_count, rng),
            "cutoff": np.float32(self._cutoff.value),
            "task_goal_share": np.float32(self._task_goal_share()),
        }
        if settings.density == "kde":
            arrays["kde"] = kde.fit(self._sample_goals(settings.kde_samples, rng, _ACHIEVED))
        if settings.ag_curiosity == "entropygainscore":
            goals = self._sample_goals(settings.kde_samples, rng, slice(None))
            arrays["joint"] = kde.fit(goals[:, [_PURSUED, _ACHIEVED]].reshape(len(goals), -1))
            arrays["rows"] = np.int64(self._size)
        if settings.dg_score_multiplier > 1:
            arrays["task_goals"] = kde.fit(self._sample_goals(settings.kde_samples, rng, _DESIRED))
        return arrays

    def _sample_candidates(self, count: int, rng: np.random.Generator) -> np.ndarray:
        from_prior = round(self._settings.prior_goal_share * count)
        online = self._sample_goals(count - from_prior, rng, _ACHIEVED)
        if not (from_prior and self._context.sample_prior):
            return online
        prior = self._context.sample_prior(from_prior, rng)
        return np.vstack([online, prior.next_observation[:, self._space.achieved]])

    def _estimate_task_goal_share(self, achieved: np.ndarray, desired: np.ndarray) -> float:
        """Estimates KL(desired || achieved) from two KDEs in one standardised space."""
        achieved_kde = kde.fit(achieved)
        desired_kde = {**achieved_kde, "points": kde.standardised(achieved_kde, desired)}
        log_desired = self._kernel.log_density(desired_kde, desired)
        log_achieved = self._kernel.log_density(achieved_kde, desired)
        divergence = float((log_desired - log_achieved).mean())
        return task_goal_share(divergence, self._settings.curiosity_beta)

    def _sample_goals(self, count: int, rng: np.random.Generator, kind: int | slice) -> np.ndarray:
        slots = rng.integers(self._size, size=count)
        return self._goals.take(slots, axis=0)[:, kind]

    def _newest_attempts(self, count: int) -> np.ndarray:
        numbers = np.arange(max(0, self._episodes - count), self._episodes)
        return self._attempts[numbers % len(self._attempts)]

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self._context.seed, purpose, self._episodes))


def task_goal_share(divergence: float, beta: float) -> float:
    """Returns OMEGA's alpha, the chance to keep the task's goal, from KL(desired || achieved)."""
    return 1 / max(beta + divergence, 1)
