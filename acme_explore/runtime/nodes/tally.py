"""Episodes, first success and coverage, counted over chunks in the learner's order."""

import bisect
from typing import Any

import numpy as np

from acme_explore.envs.maze import Cell, Maze
from acme_explore.replay.chunks import NOT_REPORTED, Chunk


class Tally:
    """Follows from the chunk log alone, so a resumed run rebuilds it."""

    def __init__(self, maze: Maze | None) -> None:
        self.next_episode = 0
        self._maze = maze
        self._env_steps = 0
        self._first_success_step: int | None = None
        self._open_returns: dict[int, float] = {}
        self._squares: set[Cell] = set()
        self._first_visit_steps: list[int] = []

    def add(self, chunk: Chunk) -> dict[str, Any] | None:
        """Returns a row of metrics if the chunk ends an episode."""
        start, self._env_steps = self._env_steps, self._env_steps + chunk.length
        self.next_episode = max(self.next_episode, chunk.episode + 1)
        success = chunk.success[:-1]
        if self._first_success_step is None and success.max() == 1:
            self._first_success_step = start + int(success.argmax()) + 1
        if self._maze:
            for index, square in enumerate(self._maze.squares_at(chunk.observation[:, :2])):
                if square and square not in self._squares:
                    self._squares.add(square)
                    self._first_visit_steps.append(start + max(index, 1))

        total = self._open_returns.pop(chunk.episode, 0.0) + chunk.reward[:-1].sum(dtype=np.float64)
        if not chunk.ends_episode:
            self._open_returns[chunk.episode] = total
            return None
        return {
            "source": "episode",
            "env_steps": self._env_steps,
            "return": float(total),
            "episode_length": chunk.offset + chunk.length,
            "success": None if success[-1] == NOT_REPORTED else float(success[-1]),
        }

    def at(self, step: int) -> dict[str, Any]:
        """Returns the figures as they stood after exactly `step` rows."""
        first, coverage = self._first_success_step, None
        if self._maze:
            coverage = bisect.bisect_right(self._first_visit_steps, step) / self._maze.square_count
        return {
            "first_success_step": first if first and first <= step else None,
            "coverage": coverage,
        }
