"""Where a task's states and goals lie in its observations, and when a goal counts as reached."""

import functools
from typing import Any

import jax
import numpy as np

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.envs.goal_criterion import Reward, reward_function
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.specs.task_spec import ACHIEVED


class GoalSpace:
    """The columns of a task's states and goals. Raises `InputError` if the task has no goals.

    Attributes:
      state: The observation's columns that hold the state.
      achieved: The columns of the achieved goal.
      desired: The columns of the task's goal.
      inputs: The columns that the networks read: `state`, and then `desired`.
      size: The number of values in a goal.
    """

    def __init__(self, settings: GoalSettings, task: Task) -> None:
        _check_has_goals(task)
        where = f"The environment '{task.settings.env}'"
        self.state, self.achieved, self.desired = (
            task.spec.columns(keys, where)
            for keys in (settings.modalities, [ACHIEVED], settings.goal_modalities)
        )
        self.size = len(self.desired)
        self.inputs = np.concatenate([self.state, self.desired])
        self._task, self._radius = task, settings.goal_radius or task.goal_criterion.radius
        if len(self.achieved) != self.size:
            raise InputError(
                f"{where} has an achieved_goal of {len(self.achieved)} values, and a goal of "
                f"{self.size}. Make them alike with goal_modalities or achieved_goal=."
            )
        if np.isin(self.desired, [*self.state, *self.achieved]).any():
            raise InputError(
                "goal_modalities shares an entry with modalities or achieved_goal, and hindsight "
                "must be able to change the goal alone. Name each entry once."
            )
        if task.goal_criterion.problem and not settings.goal_radius:
            raise InputError(
                f"{where} cannot judge other goals than its own: {task.goal_criterion.problem}. "
                "Mend that, or set goal_radius to the distance within which a goal counts as "
                "reached."
            )

    def reached(self, achieved: Any, goal: Any) -> Any:
        """Returns [...] flags for [..., size] goals, in NumPy or in compiled code."""
        if self._radius:
            return ((achieved - goal) ** 2).sum(axis=-1) <= self._radius**2
        if isinstance(achieved, np.ndarray):
            return self._reached_by_reward(achieved, goal)
        flags = jax.ShapeDtypeStruct(goal.shape[:-1], bool)
        return jax.pure_callback(
            self._reached_by_reward, flags, achieved, goal, vmap_method="broadcast_all"
        )

    def _reached_by_reward(self, achieved: Any, goal: Any) -> np.ndarray:
        """Calls the environment's `compute_reward`, for goals that no radius describes."""
        flat = (np.array(each, np.float64).reshape(-1, self.size) for each in (achieved, goal))
        reached = self._reward(*flat) >= self._task.goal_criterion.best_reward
        return reached.reshape(goal.shape[:-1])

    @functools.cached_property
    def _reward(self) -> Reward:
        environment = self._task.make_environment()
        environment.reset()
        reward = reward_function(environment.raw)
        assert reward
        return reward


def _check_has_goals(task: Task) -> None:
    name = task.settings.env
    if task.spec.pixels:
        raise InputError("Goal methods have no encoder for images. Set pixels=false.")
    if any(key.partition("/")[0] == ACHIEVED for key in task.spec.observation_keys or ()):
        return
    if task.maze:
        raise InputError(f"'{name}' hides its goal, and this method needs one. Set show_goal=true.")
    raise InputError(
        f"'{name}' has no goals: this method needs dict observations with `observation`, "
        "`achieved_goal` and `desired_goal`, as in Gymnasium-Robotics. Leave none of them out with "
        "observation_keys, or choose a method such as explore or sunrise."
    )
