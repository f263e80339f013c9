"""The environment for `eval --own-goals`, which scores an agent on the goals that it selects."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.selection import CANDIDATES, GoalSelector
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.numpy_mlp import Weights

if TYPE_CHECKING:
    from acme_explore.envs.environment import Environment


class IntrinsicGoalEnv:
    """Wraps an `Environment`, and replaces the task's goal with one selected at each reset.

    The reward is 0 at the selected goal, and -1 elsewhere.
    """

    def __init__(
        self,
        settings: GoalSettings,
        space: GoalSpace,
        task: Task,
        environment: "Environment",
        policy: Weights,
    ) -> None:
        self.success = False
        self._selector = GoalSelector(dataclasses.replace(settings, keep_dg_percent=0))
        self._space = space
        if CANDIDATES not in policy:
            raise InputError("The run has achieved no goals yet. Let it train further.")
        self._policy = {**policy, CANDIDATES: {**policy[CANDIDATES], "task_goal_share": 0}}
        self._environment = environment
        self._remembers_success = task.settings.remembers_success

    def __getattr__(self, name: str) -> Any:
        return getattr(self._environment, name)

    def seed_next_reset(self, seed: int, options: dict[str, Any] | None = None) -> None:
        self._rng = np.random.default_rng(seed)
        self._environment.seed_next_reset(seed, options)

    def reset(self) -> Any:
        timestep, space = self._environment.reset(), self._space
        state, desired = timestep.observation[space.state], timestep.observation[space.desired]
        self._goal, _ = self._selector.first_goal(self._policy, state, desired, self._rng)
        self.success = False
        timestep.observation[space.desired] = self._goal
        return timestep

    def step(self, action: np.ndarray) -> Any:
        timestep, space = self._environment.step(action), self._space
        timestep.observation[space.desired] = self._goal
        reached = bool(space.reached(timestep.observation[space.achieved], self._goal))
        self.success = reached or (self.success and self._remembers_success)
        return timestep._replace(reward=reached - 1.0)
