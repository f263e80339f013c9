"""Pursues a goal with noise, and explores the more the longer it has been there."""

import math
from collections.abc import Mapping

import numpy as np

from acme_explore.agents.acting import Act, ActionWithExtras
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.selection import GoalSelector
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.networks.numpy_policy import mean_action, sample_action

_DQN_SCHEDULE_STEPS = 100_000
_OU_PULL, _OU_TIME_STEP, _OU_PERIOD = 0.15, 0.01, 50


def random_action_chance(settings: GoalSettings, step: int, steps_at_goal: int) -> float:
    if step < settings.initial_explore:
        return 1.0
    base = settings.eexplore
    if settings.alg == "dqn":
        base += (1 - base) * max(0.0, 1 - step / _DQN_SCHEDULE_STEPS)
    return base + settings.go_eexplore * steps_at_goal


class GoalActorCore:
    """Its note is the pursued goal, then the lowest value among the episode's candidates."""

    weight_names = ("policy",)

    def __init__(self, settings: GoalSettings, space: GoalSpace, action_size: int) -> None:
        self._parts = settings, space, action_size

    def begin_episode(self, rng: np.random.Generator) -> Act:
        return _Episode(*self._parts, rng).act


class _Episode:
    def __init__(
        self, settings: GoalSettings, space: GoalSpace, action_size: int, rng: np.random.Generator
    ) -> None:
        self._settings, self._space, self._action_size, self._rng = (
            settings,
            space,
            action_size,
            rng,
        )
        self._chooser = GoalSelector(settings)
        self._own_goal: np.ndarray | None = None
        self._lowest_value = 0.0
        self._steps = self._steps_at_goal = 0
        self._sigma = settings.action_noise * (rng.random() if settings.varied_action_noise else 1)
        self._drift = np.zeros(action_size)

    def act(
        self, weights: Mapping[str, Weights], step: int, observation: np.ndarray
    ) -> ActionWithExtras:
        policy, settings = weights["policy"], self._settings
        if settings.ag_curiosity:
            self._choose(policy, observation)
        if self._own_goal is not None:
            observation = observation.copy()
            observation[self._space.desired] = self._own_goal
        action = self._explore(policy, step, observation)
        note = np.append(observation[self._space.desired], self._lowest_value)
        self._steps += 1
        ending = settings.go_reset_percent * self._steps_at_goal
        return ActionWithExtras(action, note, is_last=bool(ending and self._rng.random() < ending))

    def _choose(self, policy: Weights, observation: np.ndarray) -> None:
        space, rng = self._space, self._rng
        state, achieved = observation[space.state], observation[space.achieved]
        goal = observation[space.desired] if self._own_goal is None else self._own_goal
        if not self._steps:
            self._own_goal, self._lowest_value = self._chooser.first_goal(policy, state, goal, rng)
        elif space.reached(achieved, goal):
            self._steps_at_goal += 1
            if rng.random() < self._settings.overshoot_goal_percent:
                move = achieved - self._achieved
                self._own_goal = self._chooser.overshot_goal(policy, state, goal, move, rng)
        self._achieved: np.ndarray = achieved

    def _explore(self, policy: Weights, step: int, observation: np.ndarray) -> np.ndarray:
        alg, rng, size = self._settings.alg, self._rng, self._action_size
        noise = self._noise()
        if rng.random() < random_action_chance(self._settings, step, self._steps_at_goal):
            if alg == "dqn":
                return (np.arange(size) == rng.integers(size)).astype(np.float32)
            return rng.uniform(-1.0, 1.0, size).astype(np.float32)
        if alg == "sac":
            return sample_action(policy, observation, rng)
        action = mean_action(policy, observation)
        return action if alg == "dqn" else (action + noise).clip(-1, 1).astype(np.float32)

    def _noise(self) -> np.ndarray:
        noise = self._sigma * self._rng.standard_normal(self._action_size)
        if self._settings.noise_type == "gaussian":
            return noise
        kept = (1 - _OU_PULL * _OU_TIME_STEP) * bool(self._steps % _OU_PERIOD)
        self._drift = kept * self._drift + math.sqrt(_OU_TIME_STEP) * noise
        return self._drift
