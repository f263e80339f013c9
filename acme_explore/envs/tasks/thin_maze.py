"""A point among thin walls (Sibling Rivalry: Trott, Zheng, Xiong and Socher, 2019)."""

import dataclasses
import math
from collections.abc import Iterator

import gymnasium
import numpy as np

from acme_explore.envs.maze import Cell, Maze
from acme_explore.envs.task_info import Goal
from acme_explore.envs.tasks.mazes import SteeredMaze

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
