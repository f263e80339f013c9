"""Where each subtask lies in a task's observations and rows. A plain goal task is one subtask."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.agents.skills.config import SkillSettings
from acme_explore.envs.chain import PROGRESS
from acme_explore.envs.spec import ACHIEVED, DESIRED, STATE
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ExtrasLayout


class SkillSpace:
    """`state` and `progress` are columns; so are `achieved` and `desired`, a row for each subtask.

    An online row's note is the goal that was pursued, and then the chain's choice.
    """

    def __init__(self, settings: SkillSettings, task: Task) -> None:
        self.chain, spec = task.task_info.chain, task.spec
        if self.chain and settings.goal_radius:
            raise InputError("Each subtask has its own threshold. Remove goal_radius.")
        if not self.chain:
            self._plain = GoalSpace(GoalSettings(goal_radius=settings.goal_radius), task)
        self.lengths = (
            [s.steps for s in self.chain.subtasks] if self.chain else [task.episode_steps]
        )
        self.count, where = len(self.lengths), f"The environment '{task.settings.env}'"
        self.state = spec.columns([STATE], where)
        self.achieved, self.desired = (
            spec.columns([key], where).reshape(self.count, -1) for key in (ACHIEVED, DESIRED)
        )
        self.progress = spec.columns([PROGRESS], where) if self.count > 1 else np.arange(0)
        self.goal_size, self.action_size = self.desired.shape[1], spec.action_size
        self.choice_size = self.chain.positions if self.chain else 0
        self.input_size = len(self.state) + self.goal_size
        self.row = TransitionLayout(spec.observation_size, spec.action_size)
        self.online = ExtrasLayout(self.row, self.goal_size + self.choice_size, episodic=True)
        self.prior = ExtrasLayout(self.row, episodic=True)

    def reached(self, index: Any, achieved: jax.Array, goal: jax.Array) -> jax.Array:
        if not self.chain:
            return self._plain.reached(achieved, goal)
        return jnp.stack([each.reached(achieved, goal) for each in self.chain.subtasks])[index]

    def goal_of(self, index: Any, columns: np.ndarray, observation: jax.Array) -> jax.Array:
        return observation[..., columns][..., index, :]

    def steps_into(self, index: Any, observation: jax.Array) -> jax.Array:
        """Returns the steps since the subtask began, which may be more or fewer than it has."""
        assert self.chain
        return observation[..., self.progress[0]] - jnp.array(self.chain.starts)[index]

    def is_alone(self, observation: Any) -> Any:
        return observation[..., self.progress[1]] == 1
