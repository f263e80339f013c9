"""A point whose second subtask can be done only if the first ends in the right place."""

import gymnasium
import numpy as np
from PIL import Image, ImageDraw

from acme_explore.envs.chain import Subtask
from acme_explore.envs.maze import BODY_COLOUR, GOAL_COLOUR

_SPEED, _LATCH_LINE, _THRESHOLD = 0.1, 0.2, 0.1
_START, _GOAL = (-0.8, 0.0), (0.6, 0.0)
_PIXELS = 480


class Latch:
    """`approach` ends on x = 0. Unless y is then above 0.2 the latch shuts, and nothing moves."""

    subtasks = Subtask("approach", 15, _THRESHOLD), Subtask("enter", 10, _THRESHOLD)
    subgoal_bound = 1.0
    action_space = gymnasium.spaces.Box(-1.0, 1.0, (2,))

    def __init__(self, render_mode: str | None = None) -> None:
        pass

    def start(self, rng: np.random.Generator) -> None:
        self._point, self._is_open = _START + rng.uniform(-0.05, 0.05, 2), True
        self._subgoals = np.array([(0.0, rng.uniform(-0.6, 0.6)), _GOAL])

    def act(self, action: np.ndarray) -> None:
        self._point = (self._point + self._is_open * _SPEED * action).clip(-1, 1)

    def state(self) -> np.ndarray:
        return np.append(self._point, self._is_open)

    def achieved(self, index: int) -> np.ndarray:
        return self._point

    def subgoal(self, index: int) -> np.ndarray:
        return self._subgoals[index]

    def script(self, index: int) -> tuple[np.ndarray, bool]:
        move = (self._subgoals[index] - self._point) / _SPEED
        return move / max(1, abs(move).max()), abs(move).max() < 1e-3

    def end(self, index: int) -> None:
        if index == 0:
            self._is_open = bool(self._point[1] > _LATCH_LINE)

    def can_begin(self, index: int) -> bool:
        return self._is_open

    def render(self) -> np.ndarray:
        """Draws the line above which the latch stays open, and the first subgoal in grey."""
        image = Image.new("RGB", (_PIXELS, _PIXELS), (15, 20, 35))
        draw, scale = ImageDraw.Draw(image), _PIXELS / 2
        line = (1 - _LATCH_LINE) * scale
        draw.line([0, line, _PIXELS, line], "grey", 2)
        for (x, y), radius, colour in (
            (self._subgoals[0], _THRESHOLD, "grey"),
            (self._subgoals[1], _THRESHOLD, GOAL_COLOUR),
            (self._point, 0.04, BODY_COLOUR if self._is_open else "red"),
        ):
            corners = 1 + x - radius, 1 - y - radius, 1 + x + radius, 1 - y + radius
            draw.ellipse([scale * each for each in corners], colour)
        return np.array(image)
