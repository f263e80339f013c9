"""MiniGrid's observations as arrays, and its actions as the four directions."""

from typing import Any

import gymnasium
import numpy as np

from acme_explore.config.settings import TaskSettings
from acme_explore.errors import InputError

_EMPTY, _WALL, _GOAL = 1, 2, 8  # MiniGrid codes, in the order of their channels.
_MOVES = (1, 0), (0, 1), (-1, 0), (0, -1)


def with_grid_settings(env: Any, settings: TaskSettings) -> Any:
    """Wraps a MiniGrid environment as the `gw_` settings say, and returns others unchanged."""
    bases = type(getattr(env, "unwrapped", env)).__mro__
    is_bare = "mission" in getattr(getattr(env, "observation_space", None), "spaces", ())
    if is_bare and any(base.__name__ == "MiniGridEnv" for base in bases):
        return (_CardinalGrid if settings.gw_card_dirs else _Grid)(env, settings)
    if settings.gw_mode != "flat" or settings.gw_card_dirs or settings.gw_goal_info:
        raise InputError(f"The gw_ settings are for MiniGrid, not '{settings.env}'. Remove them.")
    return env


class _Grid(gymnasium.Wrapper):
    """Replaces MiniGrid's dict observations with arrays, and reports success."""

    def __init__(self, env: Any, settings: TaskSettings) -> None:
        super().__init__(env)
        self._settings, self._world = settings, env.unwrapped
        if settings.gw_mode == "img" and (settings.gw_goal_info or not settings.gw_card_dirs):
            raise InputError(
                "gw_mode=img shows the goal and not the agent's heading. Set gw_card_dirs=true and "
                "gw_goal_info=false."
            )
        first = self.reset(seed=0)[0]
        self.observation_space = gymnasium.spaces.Box(0, 255, first.shape, first.dtype.type)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._encoded(observation), info

    def step(self, action: Any) -> tuple:
        observation, reward, terminated, truncated, info = self.env.step(action)
        found = (terminated or truncated) and float(reward) > 0
        return self._encoded(observation), reward, terminated, truncated, info | {"success": found}

    def _encoded(self, observation: dict[str, Any]) -> np.ndarray:
        if self._settings.gw_mode == "img":
            return self._one_hot()
        view = observation["image"].ravel().astype(np.float32)
        if not self._settings.gw_goal_info:
            return view
        distances = np.linalg.norm(self._goals() - self._world.agent_pos, axis=1)
        return np.append(view, np.float32(distances.min()))

    def _one_hot(self) -> np.ndarray:
        """Returns [width, height, 4] bytes, which the agent reads as 0 and 1."""
        codes = self._codes()
        grid = codes[..., None] == [_EMPTY, _WALL, _GOAL, -1]
        if not grid.any(axis=-1).all():
            raise InputError(
                f"gw_mode=img has channels for floor, walls, goal and agent, and "
                f"{self._settings.env} holds other things too. Set gw_mode=flat."
            )
        grid[tuple(self._world.agent_pos)] = False, False, False, True
        return grid * np.uint8(255)

    def _codes(self) -> np.ndarray:
        cells = [cell.encode()[0] if cell else _EMPTY for cell in self._world.grid.grid]
        return np.reshape(cells, (self._world.height, self._world.width)).T

    def _goals(self) -> np.ndarray:
        if not len(goals := np.argwhere(self._codes() == _GOAL)):
            raise InputError(
                f"{self._settings.env} has no goal square, for gw_goal_info or a script to use."
            )
        return goals


class _CardinalGrid(_Grid):
    """Has one action for each of the four directions, which turns and then moves the agent."""

    def __init__(self, env: Any, settings: TaskSettings) -> None:
        super().__init__(env, settings)
        self.action_space = gymnasium.spaces.Discrete(len(_MOVES))

    def step(self, action: Any) -> tuple:
        self._world.agent_dir = int(action)
        return super().step(self._world.actions.forward)

    def scripted_action(self) -> int:
        """Returns the lowest action that starts a shortest path to a goal."""
        is_floor, here = self._codes() == _EMPTY, tuple(self._world.agent_pos)
        frontier, seen = set(map(tuple, self._goals())), set()
        while frontier:
            for action, cell in enumerate(_neighbours(here)):
                if cell in frontier:
                    return action
            seen |= frontier
            adjacent = {cell for each in frontier for cell in _neighbours(each) if is_floor[cell]}
            frontier = adjacent - seen
        return 0


def _neighbours(cell: tuple) -> list[tuple]:
    return [(cell[0] + right, cell[1] + down) for right, down in _MOVES]
