"""Follows the goals in replay, and offers the actors a menu to choose from."""

import functools
from typing import Any

import numpy as np

from acme_explore.agents.goals import kde
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.cutoff import Cutoff
from acme_explore.agents.goals.mep import MepPriorities
from acme_explore.agents.goals.moments import Moments
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.agents.interfaces import ObserverContext
from acme_explore.replay.extras import BatchWithExtras
from acme_explore.seeds import derive_seed

_ACHIEVED, _PURSUED, _DESIRED = range(3)
_MENUS = 10  # Candidates on offer, over those that one choice takes. Actors share a menu.
_TASK_GOALS, _TASK_SHARE_UPDATES = 1000, 100
_FAVOURED_BATCHES = 32  # MEP's draws on the host, from which the device then draws.
_PRIOR_MOMENT_ROWS, _ENTROPY_DRAWS, _EMBEDDED_ROWS = 5000, 500, 2000
_RECENT_EPISODES = 200


def task_goal_share(divergence: float, beta: float) -> float:
    """OMEGA's alpha, from the divergence of the task's goals from the achieved ones."""
    return 1 / max(beta + divergence, 1)


class GoalObserver:
    """All that it returns follows from the seed and the episodes so far."""

    def __init__(
        self, settings: GoalSettings, space: GoalSpace, episode_steps: int, around: ObserverContext
    ) -> None:
        self._settings, self._space, self._around = settings, space, around
        self._kernel = kde.Kernel(settings.kde_kernel, settings.bandwidth)
        self._goals = np.zeros((around.buffer_size, 3, space.size), np.float32)
        self._rows = self._episodes = 0
        # For each of the newest episodes: the first state, the goal, and whether it was reached.
        kept = max(settings.succ_hl, _RECENT_EPISODES)
        self._attempts = np.zeros((kept, len(space.inputs) + 1), np.float32)
        self._moments = Moments(len(space.inputs))
        self._cutoff = Cutoff(settings, episode_steps)
        is_mep = settings.prioritized_mode == "mep"
        sizes = episode_steps, around.buffer_size, settings.epoch_len
        self._priorities = MepPriorities(*sizes, around.keep_alive) if is_mep else None
        self._task_goal_share = lambda: 0.0
        self._forget_answers()
        if around.sample_prior and settings.normalizer:  # Or far places would all be clipped alike.
            rows = around.sample_prior(_PRIOR_MOMENT_ROWS, self._rng("prior moments"))
            self._moments.add(rows.observation[:, [*space.state, *space.achieved]])

    def observe(self, episode: BatchWithExtras) -> None:
        settings, space, (rows, extras) = self._settings, self._space, episode
        achieved, pursued = rows.next_observation[:, space.achieved], extras[:, : space.size]
        slots = (self._rows + np.arange(len(extras))) % len(self._goals)
        self._goals[slots] = np.stack([achieved, pursued, rows.observation[:, space.desired]], 1)
        inputs = np.hstack([rows.observation[:, space.state], pursued])
        reached = bool(space.reached(achieved, pursued).any())
        self._attempts[self._episodes % len(self._attempts)] = [*inputs[0], reached]
        self._cutoff.add(reached, float(extras[0, space.size]))
        if settings.normalizer:
            self._moments.add(inputs)
        if self._priorities:
            self._priorities.add(achieved)

        period, before = _TASK_SHARE_UPDATES * settings.optimize_every, self._rows
        self._rows, self._episodes = before + len(extras), self._episodes + 1
        if settings.transition_to_dg and self._rows // period > before // period:
            rng = self._rng("task goal share")
            drawn = (
                self._draw(settings.kde_samples, rng, _ACHIEVED),
                self._draw(_TASK_GOALS, rng, _DESIRED),
            )
            self._task_goal_share = functools.cache(lambda: self._share_from(*drawn))
        self._forget_answers()

    def for_samplers(self) -> dict[str, Any]:
        return self._for_samplers()

    def for_actors(self) -> dict[str, Any]:
        weights = {"inputs": {**self._moments.weights(), "columns": self._space.inputs}}
        return weights | ({"menu": self._menu()} if self._is_choosing else {})

    def metrics(self) -> dict[str, float]:
        if not self._episodes:
            return {}
        metrics = {"own_goal_success": float(self._newest_attempts(_RECENT_EPISODES)[:, -1].mean())}
        if self._settings.has_cutoff:
            metrics["cutoff"] = self._cutoff.value
        if self._settings.transition_to_dg:
            metrics["task_goal_share"] = self._task_goal_share()
        if self._settings.density == "kde":
            fitted, rng = self._menu()["kde"], self._rng("entropy")
            metrics["goal_entropy"] = self._kernel.entropy(fitted, _ENTROPY_DRAWS, rng)
        return metrics

    def embeddings(self) -> dict[str, np.ndarray]:
        if not (self._settings.save_embeddings and self._episodes):
            return {}
        newest = self._rows - 1 - np.arange(min(self._rows, len(self._goals), _EMBEDDED_ROWS))
        return {
            "achieved": self._draw(_EMBEDDED_ROWS, self._rng("embeddings"), _ACHIEVED),
            "latest_achieved": self._goals[newest % len(self._goals), _ACHIEVED],
            "latest_pursued": self._newest_attempts(_RECENT_EPISODES // 2)[
                :, len(self._space.state) : -1
            ],
        }

    @property
    def _is_choosing(self) -> bool:
        return bool(self._settings.ag_curiosity and self._episodes)

    def _forget_answers(self) -> None:
        self._menu = functools.cache(self._make_menu)
        self._for_samplers = functools.cache(self._make_for_samplers)

    def _make_for_samplers(self) -> dict[str, Any]:
        settings = self._settings
        arrays: dict[str, Any] = {"inputs": self._moments.weights()}
        if self._priorities:
            count, rng = _FAVOURED_BATCHES * settings.batch_size, self._rng("priorities")
            arrays["favoured_slots"] = self._priorities.draw_slots(count, rng)
        if settings.ag_curiosity == "goaldisc":
            newest = self._newest_attempts(settings.succ_hl)
            arrays["attempts"] = np.pad(newest, ((0, settings.succ_hl - len(newest)), (0, 0)))
            arrays["attempt_count"] = np.int32(len(newest))
        return arrays

    def _make_menu(self) -> dict[str, Any]:
        settings, rng = self._settings, self._rng("menu")
        menu: dict[str, Any] = {
            "candidates": self._candidates(_MENUS * settings.candidates, rng),
            "cutoff": np.float32(self._cutoff.value),
            "task_goal_share": np.float32(self._task_goal_share()),
        }
        if settings.density == "kde":
            menu["kde"] = kde.fit(self._draw(settings.kde_samples, rng, _ACHIEVED))
        if settings.ag_curiosity == "entropygainscore":
            pairs = self._draw(settings.kde_samples, rng, slice(None))[:, [_PURSUED, _ACHIEVED]]
            menu["joint"] = kde.fit(pairs.reshape(len(pairs), -1))
            menu["rows"] = np.int64(min(self._rows, len(self._goals)))
        if settings.dg_score_multiplier > 1:
            menu["task_goals"] = kde.fit(self._draw(settings.kde_samples, rng, _DESIRED))
        return menu

    def _candidates(self, count: int, rng: np.random.Generator) -> np.ndarray:
        from_prior = round(self._settings.prior_goal_share * count)
        own = self._draw(count - from_prior, rng, _ACHIEVED)
        if not (from_prior and self._around.sample_prior):
            return own
        rows = self._around.sample_prior(from_prior, rng)
        return np.vstack([own, rows.next_observation[:, self._space.achieved]])

    def _share_from(self, achieved: np.ndarray, desired: np.ndarray) -> float:
        of_achieved = kde.fit(achieved)
        of_desired = {**of_achieved, "points": kde.standardised(of_achieved, desired)}
        own, other = (self._kernel.log_density(each, desired) for each in (of_desired, of_achieved))
        return task_goal_share(float((own - other).mean()), self._settings.curiosity_beta)

    def _draw(self, count: int, rng: np.random.Generator, kind: int | slice) -> np.ndarray:
        slots = rng.integers(min(self._rows, len(self._goals)), size=count)
        return self._goals.take(slots, axis=0)[:, kind]

    def _newest_attempts(self, count: int) -> np.ndarray:
        numbers = np.arange(max(0, self._episodes - count), self._episodes)
        return self._attempts[numbers % len(self._attempts)]

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self._around.seed, purpose, self._episodes))
