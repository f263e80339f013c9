"""`eval --own-goals`: the agent is shown, and scored on, the goals that it would choose."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.selection import GoalSelector
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.numpy_mlp import Weights

if TYPE_CHECKING:
    from acme_explore.envs.environment import Environment


class IntrinsicGoalEnv:
    """Stands for an `Environment`. It pays 0 at the goal, which is never the task's, else -1."""

    def __init__(
        self,
        settings: GoalSettings,
        space: GoalSpace,
        task: Task,
        environment: "Environment",
        policy: Weights,
    ) -> None:
        self.success = False
        self._chooser, self._space = (
            GoalSelector(dataclasses.replace(settings, keep_dg_percent=0)),
            space,
        )
        if "menu" not in policy:
            raise InputError("The run has achieved no goals yet. Let it train further.")
        self._policy = {**policy, "menu": {**policy["menu"], "task_goal_share": 0}}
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
        self._goal, _ = self._chooser.first_goal(self._policy, state, desired, self._rng)
        self.success = False
        timestep.observation[space.desired] = self._goal
        return timestep

    def step(self, action: np.ndarray) -> Any:
        timestep, space = self._environment.step(action), self._space
        timestep.observation[space.desired] = self._goal
        reached = bool(space.reached(timestep.observation[space.achieved], self._goal))
        self.success = reached or (self.success and self._remembers_success)
        return timestep._replace(reward=reached - 1.0)
