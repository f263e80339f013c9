"""The base of the mazes that are simulated in NumPy, and can record their own prior data."""

import abc

import gymnasium
import numpy as np

from acme_explore.envs.maze import Cell
from acme_explore.envs.task_info import Goal
from acme_explore.envs.tasks.goal_maze import GoalMaze, standard_maze
from acme_explore.envs.tasks.waypoints import Route

_GOAL_RADIUS = 0.45


def standard_goal(layout: str, cell: Cell) -> Goal:
    return Goal(standard_maze(layout), cell, _GOAL_RADIUS)


class SteeredMaze(GoalMaze):
    """A maze with two-dimensional actions, and a controller that heads for a given point."""

    def __init__(self, start: Cell, goal: Goal, max_action: float = 1.0) -> None:
        super().__init__(start, goal)
        self.action_space = self._bounds = gymnasium.spaces.Box(-max_action, max_action, (2,))

    @abc.abstractmethod
    def steer(self, target: np.ndarray) -> np.ndarray:
        """Returns the action that moves the robot towards a point."""

    def fits_at(self, x: float, y: float, radius: float) -> bool:
        """Returns whether a square of half-width `radius` at (x, y) touches no wall."""
        rows, columns = self.maze.shape
        return not any(
            self.maze.walls[int(rows / 2 - y + down)][int(x + columns / 2 + right)]
            for down in (-radius, radius)
            for right in (-radius, radius)
        )

    def wander(self, steps: int, seed: int) -> dict[str, np.ndarray]:
        """Returns an episode that heads for random cells. The goal affects only its labels."""
        self.np_random = rng = np.random.default_rng(seed)
        route = Route(self.maze, rng)
        self.put_at(self.maze.centre(route.random_cell()))
        observations, states, actions = [self.observe()], [self.state()], []
        for _ in range(steps):
            action = route.noisy(self.steer(route.next_point(states[-1][:2])))
            actions.append(action.clip(self._bounds.low, self._bounds.high))
            self.move(actions[-1])
            observations.append(self.observe())
            states.append(self.state())
        reward, discount = self.goal.labels(np.array(states[1:]), rng)
        columns = {"action": actions, "reward": reward, "discount": discount}
        return {"observation": np.array(observations)} | {
            name: np.array(column, np.float32) for name, column in columns.items()
        }
