"""A maze seen only from above, in images that NumPy draws. It needs no display and no OpenGL."""

import dataclasses

import gymnasium
import numpy as np

from acme_explore.envs.maze import Cell
from acme_explore.envs.tasks.mazes import SteeredMaze, standard_goal
from acme_explore.envs.tasks.top_view import BODY_COLOUR, TopView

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
