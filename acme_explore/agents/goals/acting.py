"""The goal methods' exploration: goal selection, action noise and random actions."""

import math
from collections.abc import Mapping

import numpy as np

from acme_explore.agents.core.acting import Act, ActionWithExtras
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.selection import GoalSelector
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.networks.numpy_policy import mean_action, sample_action

_DQN_SCHEDULE_STEPS = 100_000
_OU_THETA, _OU_TIME_STEP, _OU_RESET_STEPS = 0.15, 0.01, 50


class GoalActorCore:
    """Pursues the task's goal, or a goal that it selects at each reset, with exploration noise.

    A step's extras are the pursued goal, and then the lowest Q-value among the episode's
    candidates, which `Cutoff` reads.
    """

    weight_names = ("policy",)

    def __init__(self, settings: GoalSettings, space: GoalSpace, action_size: int) -> None:
        self._settings, self._space, self._action_size = settings, space, action_size

    @property
    def random_steps(self) -> int:
        return self._settings.initial_explore

    def begin_episode(self, rng: np.random.Generator) -> Act:
        return _Episode(self._settings, self._space, self._action_size, rng).act


class _Episode:
    """The actor's state during one episode."""

    def __init__(
        self, settings: GoalSettings, space: GoalSpace, action_size: int, rng: np.random.Generator
    ) -> None:
        self._settings, self._space, self._action_size = settings, space, action_size
        self._rng = rng
        self._selector = GoalSelector(settings)
        self._intrinsic_goal: np.ndarray | None = None  # None while pursuing the task's goal.
        self._lowest_value = 0.0
        self._steps = self._steps_at_goal = 0
        self._sigma = settings.action_noise * (rng.random() if settings.varied_action_noise else 1)
        self._ou_state = np.zeros(action_size)

    def act(
        self, weights: Mapping[str, Weights], step: int, observation: np.ndarray
    ) -> ActionWithExtras:
        policy, settings = weights["policy"], self._settings
        if settings.ag_curiosity:
            self._update_goal(policy, observation)
        if self._intrinsic_goal is not None:
            observation = observation.copy()
            observation[self._space.desired] = self._intrinsic_goal
        action = self._explore(policy, step, observation)
        extras = np.append(observation[self._space.desired], self._lowest_value)
        self._steps += 1
        reset_chance = settings.go_reset_percent * self._steps_at_goal
        is_last = bool(reset_chance and self._rng.random() < reset_chance)
        return ActionWithExtras(action, extras, is_last)

    def _update_goal(self, policy: Weights, observation: np.ndarray) -> None:
        """Selects a goal at the first step, and may overshoot the goal once it is reached."""
        space, rng = self._space, self._rng
        state, achieved = observation[space.state], observation[space.achieved]
        goal = observation[space.desired] if self._intrinsic_goal is None else self._intrinsic_goal
        if not self._steps:
            selected = self._selector.first_goal(policy, state, goal, rng)
            self._intrinsic_goal, self._lowest_value = selected
        elif space.reached(achieved, goal):
            self._steps_at_goal += 1
            if rng.random() < self._settings.overshoot_goal_percent:
                move = achieved - self._last_achieved
                self._intrinsic_goal = self._selector.overshot_goal(policy, state, goal, move, rng)
        self._last_achieved: np.ndarray = achieved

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
        """Returns Gaussian noise, or the next value of an Ornstein-Uhlenbeck process."""
        noise = self._sigma * self._rng.standard_normal(self._action_size)
        if self._settings.noise_type == "gaussian":
            return noise
        decay = (1 - _OU_THETA * _OU_TIME_STEP) * bool(self._steps % _OU_RESET_STEPS)
        self._ou_state = decay * self._ou_state + math.sqrt(_OU_TIME_STEP) * noise
        return self._ou_state


def random_action_chance(settings: GoalSettings, step: int, steps_at_goal: int) -> float:
    """Returns epsilon, the probability of a uniform action.

    Each step that the episode has spent at its goal raises it (MEGA's go-explore bonus), so that
    the agent explores beyond the goal.
    """
    if step < settings.initial_explore:
        return 1.0
    base = settings.eexplore
    if settings.alg == "dqn":
        base += (1 - base) * max(0.0, 1 - step / _DQN_SCHEDULE_STEPS)
    return base + settings.go_eexplore * steps_at_goal
