"""The geometry of a grid maze, and its picture from above."""

import collections
import dataclasses
import math
from collections.abc import Iterable, Iterator

import numpy as np

from acme_explore.errors import InputError

Cell = tuple[int, int]
MIN_REWARD = -1.0  # The reward for a step that does not reach the goal.
_D4RL_CELL_SIZE = 4.0
Colour = tuple[int, int, int]
BODY_COLOUR = 255, 170, 30
GOAL_COLOUR = 60, 200, 110
_FLOOR, _WALL = (15, 20, 35), (90, 100, 120)


@dataclasses.dataclass(frozen=True)
class Maze:
    """A grid of cells, in which `walls[row][column]` is true where there is a wall.

    In Gymnasium-Robotics' frame cells have size 1, the origin is the maze's centre, and y falls
    with the row. In D4RL's they have size 4, the origin is cell (1, 1), and y rises with the row.
    """

    SQUARES_PER_CELL_SIDE = 2  # In the grid that coverage counts.

    walls: tuple[tuple[bool, ...], ...]
    in_d4rl_frame: bool = dataclasses.field(default=False, metadata={"added_later": True})

    @classmethod
    def of(cls, rows: Iterable[Iterable[object]], in_d4rl_frame: bool = False) -> "Maze":
        """Reads a map in which 1 is a wall."""
        return cls(tuple(tuple(bool(cell == 1) for cell in row) for row in rows), in_d4rl_frame)

    @property
    def cell_size(self) -> float:
        return _D4RL_CELL_SIZE if self.in_d4rl_frame else 1.0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.walls), len(self.walls[0])

    @property
    def open_cells(self) -> list[Cell]:
        return [(int(row), int(column)) for row, column in np.argwhere(~np.array(self.walls))]

    @property
    def square_count(self) -> int:
        """The number of open squares in the grid that coverage counts."""
        return len(self.open_cells) * self.SQUARES_PER_CELL_SIDE**2

    def centre(self, cell: Cell) -> np.ndarray:
        if self.in_d4rl_frame:
            return (np.array(cell[::-1]) - 1) * self.cell_size
        rows, columns = self.shape
        return np.array([cell[1] + 0.5 - columns / 2, rows / 2 - cell[0] - 0.5])

    def cell_at(self, position: np.ndarray) -> Cell:
        row, column = self.grid_coordinates(position).tolist()
        return math.floor(row), math.floor(column)

    def is_open(self, positions: np.ndarray) -> np.ndarray:
        """Returns [N] flags for [N, 2] positions. Positions outside the maze are not open."""
        cells = np.floor(self.grid_coordinates(positions))
        clipped = np.clip(cells, 0, np.array(self.shape) - 1).astype(int)
        return (cells == clipped).all(axis=-1) & ~np.array(self.walls)[tuple(clipped.T)]

    def squares_at(self, positions: np.ndarray) -> list[Cell | None]:
        """Returns the coverage square of each of [N, 2] positions; None inside a wall."""
        scaled = self.grid_coordinates(positions) * self.SQUARES_PER_CELL_SIDE
        squares = np.floor(scaled).astype(int)
        pairs = zip(squares.tolist(), self.is_open(positions), strict=True)
        return [(row, column) if is_open else None for (row, column), is_open in pairs]

    def are_connected(self, first: Cell, second: Cell) -> bool:
        """Returns whether the agent can pass between two adjacent cells."""
        return not any(self.walls[row][column] for row, column in (first, second))

    def thin_walls(self) -> Iterator[tuple[Cell, Cell]]:
        """Yields the ends of each wall between two cells, in grid coordinates."""
        yield from ()

    def next_cells(self, target: Cell) -> dict[Cell, Cell]:
        """Maps each cell that can reach `target` to its next cell on a shortest path."""
        unvisited = set(self.open_cells) - {target}
        next_cell = {target: target}
        frontier = collections.deque([target])
        while frontier:
            row, column = cell = frontier.popleft()
            neighbours = (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)
            for neighbour in neighbours:
                if neighbour in unvisited and self.are_connected(cell, neighbour):
                    unvisited.remove(neighbour)
                    next_cell[neighbour] = cell
                    frontier.append(neighbour)
        return next_cell

    def check_route(self, *, start: Cell, goal: Cell) -> None:
        """Raises `InputError` unless `start` and `goal` are different open cells."""
        for key, cell in ("start", start), ("goal", goal):
            if cell not in self.open_cells:
                picture = "\n".join("".join(".#"[wall] for wall in row) for row in self.walls)
                raise InputError(
                    f"{key}={list(cell)} is not an open cell. Rows and columns count from 0 at "
                    f"the top left, and # is a wall:\n{picture}"
                )
        if start == goal:
            raise InputError(f"start and goal are both {list(goal)}. Choose different cells.")

    def grid_coordinates(self, positions: np.ndarray) -> np.ndarray:
        """Returns rows and columns, with fractions, for [..., 2] positions."""
        if self.in_d4rl_frame:
            return positions[..., ::-1] / self.cell_size + 1.5
        rows, columns = self.shape
        if positions.ndim == 1:  # A controller asks at every step, and `stack` is slow.
            return np.array([rows / 2 - positions[1], positions[0] + columns / 2])
        return np.stack([rows / 2 - positions[..., 1], positions[..., 0] + columns / 2], axis=-1)


class TopView:
    def __init__(self, maze: Maze, pixels_per_cell: int) -> None:
        walls = np.kron(maze.walls, np.ones((pixels_per_cell, pixels_per_cell), bool))
        half = max(1, pixels_per_cell // 24)
        for ends in maze.thin_walls():
            (top, left), (bottom, right) = np.array(ends) * pixels_per_cell
            walls[top - half : bottom + half, left - half : right + half] = True
        self._maze, self._scale = maze, pixels_per_cell
        self._background = np.where(walls[..., None], _WALL, _FLOOR).astype(np.uint8)
        self._centres = np.moveaxis(np.indices(walls.shape), 0, -1) + 0.5
        self.shape = self._background.shape

    def draw(
        self, position: np.ndarray, radius: float, colour: Colour, onto: np.ndarray | None = None
    ) -> np.ndarray:
        """Returns the maze with a disc in it, whose soft edge shows moves of less than a pixel."""
        centre = self._maze.grid_coordinates(position) * self._scale
        reach = radius / self._maze.cell_size * self._scale + 0.5
        near = tuple(slice(max(0, int(c - reach)), max(0, int(c + reach) + 1)) for c in centre)
        cover = (reach - np.linalg.norm(self._centres[near] - centre, axis=-1)).clip(0, 1)
        image = (self._background if onto is None else onto).copy()
        image[near] = image[near] + cover[..., None] * (np.array(colour, float) - image[near])
        return image
