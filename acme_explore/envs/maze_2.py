"""Draws a maze from above, with row 0 at the top."""

import numpy as np

from acme_explore.envs.maze import Maze

Colour = tuple[int, int, int]
BODY_COLOUR = 255, 170, 30
GOAL_COLOUR = 60, 200, 110
_FLOOR, _WALL = (15, 20, 35), (90, 100, 120)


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
