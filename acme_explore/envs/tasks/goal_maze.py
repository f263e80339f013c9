"""The base of the built-in mazes, which have a fixed start and a hidden goal."""

import abc
from typing import Any

import gymnasium
import numpy as np

from acme_explore.envs.maze import Cell, Maze
from acme_explore.envs.task_info import Goal, TaskInfo

# D4RL's three layouts (Fu, Kumar, Nachum, Tucker and Levine, 2020), without their outer walls.
_LAYOUTS = {
    "umaze": "... ##. ...",
    "medium": "..##.. ..#... #...## ..#... .#..#. ...#..",
    "large": "....#..... .##.#.#.#. ......#... .####.###. ..#.#..... #.#.#.#.## ..#...#...",
}


def standard_maze(layout: str, in_d4rl_frame: bool = False) -> Maze:
    """Returns one of D4RL's layouts: `umaze`, `medium` or `large`."""
    inner = [[cell == "#" for cell in row] for row in _LAYOUTS[layout].split()]
    return Maze.of(np.pad(inner, 1, constant_values=True), in_d4rl_frame)


class GoalMaze(gymnasium.Env, abc.ABC):
    """A maze whose episodes end at the goal. A subclass supplies the robot that moves."""

    def __init__(self, start: Cell, goal: Goal) -> None:
        goal.maze.check_route(start=start, goal=goal.cell)
        self.task_info = TaskInfo.of_maze(start, goal)
        self.maze, self.goal, self._start = goal.maze, goal, start

    @abc.abstractmethod
    def put_at(self, centre: np.ndarray) -> None:
        """Resets the robot near a cell's centre."""

    @abc.abstractmethod
    def move(self, action: np.ndarray) -> None: ...

    @abc.abstractmethod
    def state(self) -> np.ndarray:
        """Returns the robot's state, which begins with x and y."""

    def observe(self) -> Any:
        return self.state()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.goal_position = self.goal.place(self.np_random)
        self.put_at(self.maze.centre(self._start))
        return self.observe(), {}

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict]:
        self.move(action)
        reached = bool(np.linalg.norm(self.state()[:2] - self.goal_position) <= self.goal.radius)
        return self.observe(), self.goal.min_reward + reached, reached, False, {"success": reached}
