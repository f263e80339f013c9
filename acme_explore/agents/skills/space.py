"""`SkillSpace`: where each subtask's state, goals and progress lie in a task's observations."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.agents.skills.config import SkillSettings
from acme_explore.envs.chain import PROGRESS
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.specs.task_spec import ACHIEVED, DESIRED, STATE


class SkillSpace:
    """The subtasks of a task. A plain goal task counts as a single subtask.

    Attributes:
      count: The number of subtasks.
      lengths: The steps of each subtask.
      state: The observation's columns that hold the state.
      progress: The two columns that hold the step, and whether a subtask is practised alone.
      achieved, desired: The [count, goal_size] columns of each subtask's goals.
      subgoal_size: The positions at the start of a goal, which a subgoal learner chooses.
      input_size: The size of a skill's input, which is the state and then the goal.
      layout: The layout of a transition without extras.
      online, prior: The layouts of the two buffers. The extras of an online transition are the goal
        that the skill pursued, and then the chosen subgoal.
    """

    def __init__(self, settings: SkillSettings, task: Task) -> None:
        self.chain, spec = task.task_info.chain, task.spec
        if self.chain and settings.goal_radius:
            raise InputError("Each subtask has its own threshold. Remove goal_radius.")
        if not self.chain:
            self._goal_space = GoalSpace(GoalSettings(goal_radius=settings.goal_radius), task)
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
        self.subgoal_size = self.chain.positions if self.chain else 0
        self.input_size = len(self.state) + self.goal_size
        self.layout = TransitionLayout(spec.observation_size, spec.action_size)
        self.online = ExtrasLayout(self.layout, self.goal_size + self.subgoal_size, episodic=True)
        self.prior = ExtrasLayout(self.layout, episodic=True)

    def reached(self, index: Any, achieved: jax.Array, goal: jax.Array) -> jax.Array:
        """Returns [...] flags for [..., goal_size] goals, by the test of subtask `index`."""
        if not self.chain:
            return self._goal_space.reached(achieved, goal)
        return jnp.stack([each.reached(achieved, goal) for each in self.chain.subtasks])[index]

    def goal_of(self, index: Any, columns: np.ndarray, observation: jax.Array) -> jax.Array:
        """Returns subtask `index`'s goal. `columns` is `achieved` or `desired`."""
        return observation[..., columns][..., index, :]

    def steps_into(self, index: Any, observation: jax.Array) -> jax.Array:
        """Returns the steps since the subtask began: negative before it, and unbounded after it."""
        assert self.chain
        return observation[..., self.progress[0]] - jnp.array(self.chain.starts)[index]

    def is_alone(self, observation: Any) -> Any:
        """Returns whether the episode practises one subtask, and not the whole task."""
        return observation[..., self.progress[1]] == 1
