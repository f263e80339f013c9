"""The geometry of a grid maze, in Gymnasium-Robotics' frame: centred, with rows going down."""

import collections
import dataclasses

import numpy as np

Cell = tuple[int, int]
MIN_REWARD = -1.0  # For each step that does not reach the goal.
_SQUARES_PER_CELL_SIDE = 2


@dataclasses.dataclass(frozen=True)
class Maze:
    """A maze of unit cells. `walls[row][column]` is true where there is a wall."""

    walls: tuple[tuple[bool, ...], ...]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.walls), len(self.walls[0])

    @property
    def open_cells(self) -> list[Cell]:
        return [(int(row), int(column)) for row, column in np.argwhere(~np.array(self.walls))]

    @property
    def square_count(self) -> int:
        """The number of open squares in the grid that coverage counts."""
        return len(self.open_cells) * _SQUARES_PER_CELL_SIDE**2

    def centre(self, cell: Cell) -> np.ndarray:
        rows, columns = self.shape
        return np.array([cell[1] + 0.5 - columns / 2, rows / 2 - cell[0] - 0.5])

    def cell_at(self, position: np.ndarray) -> Cell:
        row, column = np.floor(self._grid_coordinates(position))
        return int(row), int(column)

    def is_open(self, positions: np.ndarray) -> np.ndarray:
        """Returns [N] flags for [N, 2] positions. Beyond the maze counts as wall."""
        cells = np.floor(self._grid_coordinates(positions))
        clipped = np.clip(cells, 0, np.array(self.shape) - 1).astype(int)
        return (cells == clipped).all(axis=-1) & ~np.array(self.walls)[tuple(clipped.T)]

    def squares_at(self, positions: np.ndarray) -> list[Cell | None]:
        """Returns the coverage square of each of [N, 2] positions; None inside a wall."""
        squares = np.floor(self._grid_coordinates(positions) * _SQUARES_PER_CELL_SIDE).astype(int)
        pairs = zip(squares.tolist(), self.is_open(positions), strict=True)
        return [(row, column) if is_open else None for (row, column), is_open in pairs]

    def next_cells(self, target: Cell) -> dict[Cell, Cell]:
        """Maps each cell that can reach `target` to its next cell on a shortest path."""
        unseen = set(self.open_cells) - {target}
        towards = {target: target}
        frontier = collections.deque([target])
        while frontier:
            row, column = cell = frontier.popleft()
            for near in (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1):
                if near in unseen:
                    unseen.remove(near)
                    towards[near] = cell
                    frontier.append(near)
        return towards

    def _grid_coordinates(self, positions: np.ndarray) -> np.ndarray:
        rows, columns = self.shape
        return np.stack([rows / 2 - positions[..., 1], positions[..., 0] + columns / 2], axis=-1)
