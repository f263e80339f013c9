"""What a built-in task states about itself, for baselines and figures."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from acme_explore.envs.chain import Chain
from acme_explore.envs.maze import MIN_REWARD, Cell, Maze

# From one episode's [T, size] next observations to its [T] rewards and discounts.
Labels = Callable[[np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray]]


@dataclasses.dataclass(frozen=True)
class Goal:
    """A disc in a maze. Each episode shifts it by one uniform sample from each range in `jitter`.

    The reward is `min_reward`, or one more for a step that ends in the disc. Such a step also
    terminates the episode.
    """

    maze: Maze
    cell: Cell
    radius: float
    jitter: tuple[tuple[float, float], ...] = ()
    min_reward: float = MIN_REWARD

    @property
    def usual_place(self) -> np.ndarray:
        """The mean position of the goal over episodes."""
        return self.maze.centre(self.cell) + sum(map(sum, self.jitter)) / 2

    def place(self, rng: np.random.Generator) -> np.ndarray:
        """Samples the goal's position for one episode."""
        return self.maze.centre(self.cell) + sum(rng.uniform(*span, size=2) for span in self.jitter)

    def labels(self, next_observations: np.ndarray, rng: np.random.Generator) -> tuple:
        """Returns one episode's true [T] rewards and discounts, for a newly sampled goal."""
        missed = np.linalg.norm(next_observations[:, :2] - self.place(rng), axis=-1) > self.radius
        return self.min_reward + ~missed, missed.astype(float)


@dataclasses.dataclass(frozen=True)
class TaskInfo:
    """What a task states about itself. A field is None where the task does not state it.

    Attributes:
      min_reward: The lowest raw reward of one simulator step.
      score_steps: The length of the episodes that the paper scores.
      labels: Computes the true labels of any data, which replace the stored labels.
      start, goal: The start and the goal of a maze whose observations begin with x and y.
      chain: The subtasks, if the task has any. This is the only field meant for the agent.
      zero_reward_files: A pattern for the names of data files whose true rewards are all zero.
    """

    min_reward: float | None = None
    score_steps: int | None = None
    labels: Labels | None = None
    start: Cell | None = None
    goal: Goal | None = None
    chain: Chain | None = None
    zero_reward_files: str | None = None

    @classmethod
    def of_maze(cls, start: Cell, goal: Goal) -> "TaskInfo":
        return cls(goal.min_reward, labels=goal.labels, start=start, goal=goal)

    def score(self, episode_return: float) -> float | None:
        """Returns the share of an episode's steps that were successes."""
        if self.score_steps is None or self.min_reward is None:
            return None
        return episode_return / self.score_steps - self.min_reward


def task_info_of(env: Any) -> TaskInfo:
    task_info = getattr(env, "task_info", None)
    return task_info if isinstance(task_info, TaskInfo) else TaskInfo()
