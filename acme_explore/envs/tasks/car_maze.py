"""A maze driven with a car."""

import math

import gymnasium
import numpy as np

from acme_explore.envs.maze import Cell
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
