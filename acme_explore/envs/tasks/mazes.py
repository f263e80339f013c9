"""The bases of the built-in mazes, and a controller that visits their cells for prior data.

Each maze has a fixed start and a hidden goal.
"""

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
EPISODE_STEPS = 200
_POSITION_GAIN = 10.0
_ACTION_NOISE = 0.5
_GOAL_RADIUS = 0.45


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


class Route:
    """Follows shortest paths to one random cell after another."""

    def __init__(self, maze: Maze, rng: np.random.Generator) -> None:
        self._maze, self._rng, self._cells = maze, rng, maze.open_cells
        self._next_cells: dict[Cell, Cell] = {}

    def random_cell(self) -> Cell:
        return self._cells[self._rng.integers(len(self._cells))]

    def next_point(self, position: np.ndarray) -> np.ndarray:
        """Returns the centre of the next cell on the path. On arrival it picks a new target."""
        cell = self._maze.cell_at(position)
        if self._next_cells.get(cell, cell) == cell:  # Arrived, or no way there.
            self._next_cells = self._maze.next_cells(self.random_cell())
        return self._maze.centre(self._next_cells.get(cell, cell))

    def noisy(self, action: np.ndarray) -> np.ndarray:
        return _bounded(action + self._rng.normal(0.0, _ACTION_NOISE, size=2))


def wander(env: Any, maze: Maze, steps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns a point's [steps + 1, 4] observations and [steps, 2] actions, from a random cell."""
    route = Route(maze, np.random.default_rng(seed))
    first, _ = env.reset(seed=seed, options={"reset_cell": np.array(route.random_cell())})
    point = env.unwrapped.point_env  # The physics alone: no goal, no reward.
    observations, actions = [first["observation"]], []
    for _ in range(steps):
        position, velocity = observations[-1][:2], observations[-1][2:]
        offset = route.next_point(position) - position
        actions.append(route.noisy(_bounded(_POSITION_GAIN * offset - velocity)))
        observations.append(point.step(actions[-1])[0])
    return np.array(observations, np.float32), np.array(actions, np.float32)


def _bounded(action: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(action, -1.0), 1.0)  # `clip` takes three times as long.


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
