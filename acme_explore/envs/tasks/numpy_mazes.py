"""Mazes in NumPy: for a car, for a puck that is seen in images, and for a point among thin walls.

The images need no display and no OpenGL. The thin walls are Sibling Rivalry's (Trott, Zheng, Xiong
and Socher, 2019).
"""

import dataclasses
import math
from collections.abc import Iterator

import gymnasium
import numpy as np

from acme_explore.envs.maze import BODY_COLOUR, Cell, Maze, TopView
from acme_explore.envs.task_info import Goal
from acme_explore.envs.tasks.mazes import SteeredMaze, standard_goal

_CAR_RADIUS = 0.15
_SPEEDS = -0.04, 0.12  # Cells per step, in reverse and forwards.
_ACCELERATION = 0.02
_DRAG = 0.1
_MAX_CURVATURE = 4.0  # Per cell.
_WHEEL_RATE = 0.4


class CarMaze(SteeredMaze):
    """A car that turns only as it moves, and stops at walls. Actions are throttle and steering.

    The observation is x, y, the cosine and sine of the heading, the speed and the wheels' angle.
    """

    def __init__(self, layout: str, start: Cell, goal: Cell) -> None:
        super().__init__(start, standard_goal(layout, goal))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (6,))

    def put_at(self, centre: np.ndarray) -> None:
        self._x, self._y = (centre + self.np_random.uniform(-0.1, 0.1, 2)).tolist()
        self._heading = self.np_random.uniform(-math.pi, math.pi)
        self._speed = self._wheels = 0.0

    def move(self, action: np.ndarray) -> None:
        throttle, steering = action.tolist()
        speed = (1 - _DRAG) * self._speed + _ACCELERATION * throttle
        self._speed = min(max(speed, _SPEEDS[0]), _SPEEDS[1])
        self._wheels += _WHEEL_RATE * (steering - self._wheels)
        heading = self._heading + _MAX_CURVATURE * self._wheels * self._speed
        x, y = self._x + self._speed * math.cos(heading), self._y + self._speed * math.sin(heading)
        if self.fits_at(x, y, _CAR_RADIUS):
            self._x, self._y, self._heading = x, y, heading
        else:
            self._speed = 0.0

    def state(self) -> np.ndarray:
        facing = math.cos(self._heading), math.sin(self._heading)
        values = self._x, self._y, *facing, self._speed / _SPEEDS[1], self._wheels
        return np.array(values, np.float32)

    def steer(self, target: np.ndarray) -> np.ndarray:
        """Turns towards the target, and backs away from a wall that is in the way."""
        bearing = math.atan2(target[1] - self._y, target[0] - self._x)
        turn = min(max(2 * math.remainder(bearing - self._heading, math.tau), -1.0), 1.0)
        reach = 0.3 if self._speed < 0 else 0.08
        ahead = self._x + reach * math.cos(self._heading), self._y + reach * math.sin(self._heading)
        return np.array([1.0, turn] if self.fits_at(*ahead, _CAR_RADIUS) else [-1.0, -turn])


_PUCK_RADIUS = 0.2
_DRAWN_RADIUS = 0.35
_TOP_SPEED = 0.2  # Cells per step.
_INERTIA = 0.5


class PixelMaze(SteeredMaze):
    """Actions push a puck. The image shows neither the goal nor, in one frame, the puck's speed."""

    def __init__(self, layout: str, start: Cell, goal: Cell, pixels_per_cell: int = 5) -> None:
        super().__init__(start, standard_goal(layout, goal))
        self._view = TopView(self.maze, pixels_per_cell)
        self.observation_space = gymnasium.spaces.Box(0, 255, self._view.shape, np.uint8)
        self.task_info = dataclasses.replace(self.task_info, labels=None, start=None, goal=None)

    def put_at(self, centre: np.ndarray) -> None:
        self._position = centre + self.np_random.uniform(-0.25, 0.25, 2)
        self._velocity = np.zeros(2)

    def move(self, action: np.ndarray) -> None:
        self._velocity = _INERTIA * self._velocity + (1 - _INERTIA) * _TOP_SPEED * action
        for axis in np.eye(2):  # One at a time, so that the puck slides along walls.
            x, y = moved = self._position + axis * self._velocity
            if self.fits_at(x, y, _PUCK_RADIUS):
                self._position = moved
            else:
                self._velocity *= 1 - axis

    def state(self) -> np.ndarray:
        return np.concatenate([self._position, self._velocity])

    def observe(self) -> np.ndarray:
        return self._view.draw(self._position, _DRAWN_RADIUS, BODY_COLOUR)

    def steer(self, target: np.ndarray) -> np.ndarray:
        return np.clip(4 * (target - self._position), -1.0, 1.0)


_MAX_MOVE = 0.95
_CLEARANCE = 1e-3  # Keeps the point inside its cell, also once rounded to float32.
_START_JITTER = 0.45
_OPEN_TO_X, _OPEN_TO_Y = 1, 2

# The openings and the goal's radius. Each word is a row, and each digit sums one cell's openings.
_LAYOUTS = {
    "large": (
        "3123033122 2213301210 3322303130 0200023202 3313102312 "
        "0323232302 3022002320 0323030210 3021010122 0111111010",
        0.15,
    ),
    "small": ("1112 3110 1112 1110", 0.3),
}


@dataclasses.dataclass(frozen=True)
class ThinMaze(Maze):
    """Cells of size 1 in D4RL's frame, with walls between them. Coverage counts whole cells."""

    SQUARES_PER_CELL_SIDE = 1

    openings: tuple[str, ...] = ()

    @classmethod
    def with_openings(cls, text: str) -> "ThinMaze":
        rows = text.split()
        border = Maze.of(np.pad(np.zeros((len(rows), len(rows[0]))), 1, constant_values=1))
        return cls(border.walls, in_d4rl_frame=True, openings=tuple(rows))

    @property
    def cell_size(self) -> float:
        return 1.0

    def are_connected(self, first: Cell, second: Cell) -> bool:
        (row, column), other = sorted([first, second])
        if self.walls[row][column] or self.walls[other[0]][other[1]]:
            return False
        opening = _OPEN_TO_X if other[0] == row else _OPEN_TO_Y
        return bool(int(self.openings[row - 1][column - 1]) & opening)

    def thin_walls(self) -> Iterator[tuple[Cell, Cell]]:
        for row, column in self.open_cells:
            for neighbour in (row, column + 1), (row + 1, column):
                is_solid = self.walls[neighbour[0]][neighbour[1]]
                if not (is_solid or self.are_connected((row, column), neighbour)):
                    yield neighbour, (row + 1, column + 1)


class ThinPointMaze(SteeredMaze):
    """Observes x and y. An action is a displacement, which slides along walls."""

    def __init__(self, layout: str, start: Cell, goal: Cell) -> None:
        openings, radius = _LAYOUTS[layout]
        margin = 0.5 - radius  # A goal any nearer a wall could be reached from behind that wall.
        jitter = ((-margin, margin),)
        target = Goal(ThinMaze.with_openings(openings), goal, radius, jitter)
        super().__init__(start, target, _MAX_MOVE)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))

    def put_at(self, centre: np.ndarray) -> None:
        self._point = (centre + self.np_random.uniform(-_START_JITTER, _START_JITTER, 2)).tolist()

    def move(self, action: np.ndarray) -> None:
        point, rest = self._point, action.tolist()
        centre = [round(value) for value in point]
        while True:
            fractions = [
                (middle + math.copysign(0.5, move) - at) / move if move else math.inf
                for at, move, middle in zip(point, rest, centre, strict=True)
            ]
            fraction = min(1.0, *fractions)  # How much of the remaining move stays in the cell.
            point = [at + fraction * move for at, move in zip(point, rest, strict=True)]
            if fraction == 1:
                break
            axis, beyond = fractions.index(fraction), centre.copy()
            beyond[axis] += 1 if rest[axis] > 0 else -1
            rest = [(1 - fraction) * move for move in rest]
            cells = (centre[1] + 1, centre[0] + 1), (beyond[1] + 1, beyond[0] + 1)
            if self.maze.are_connected(*cells):
                centre = beyond
            else:
                rest[axis] = 0.0
        reach = 0.5 - _CLEARANCE
        pairs = zip(point, centre, strict=True)
        self._point = [min(max(at, middle - reach), middle + reach) for at, middle in pairs]

    def state(self) -> np.ndarray:
        return np.array(self._point, np.float32)

    def steer(self, target: np.ndarray) -> np.ndarray:
        return target - self._point
