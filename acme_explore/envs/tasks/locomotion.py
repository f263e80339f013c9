"""MuJoCo's runners as in "Benchmarking Model-Based Reinforcement Learning" (Wang et al., 2019)."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from acme_explore.envs.registry import make_env

_CONTROL_COST = 0.1


class _Robot(NamedTuple):
    hidden_positions: int  # The root's x, and the ant's y.
    height_cost: float
    height: float
    bonus: float


_ROBOTS = {
    "HalfCheetah": _Robot(1, 0.0, 0.0, 0.0),
    "Walker2d": _Robot(1, 3.0, 1.3, 1.0),
    "Hopper": _Robot(1, 3.0, 1.3, 1.0),
    "Ant": _Robot(2, 3.0, 0.57, 1.0),
}


class Runner(gymnasium.Wrapper):
    """Observes positions and unclipped velocities, and never terminates.

    A step's reward is computed from the state before the step.
    """

    def __init__(self, robot: str, episode_steps: int, **kwargs: Any) -> None:
        super().__init__(make_env(f"gymnasium:{robot}-v5", kwargs)[0])
        self._robot = _ROBOTS[robot]
        self._data = self.env.unwrapped.data  # type: ignore[attr-defined]
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self._observe().shape)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.env.reset(seed=seed)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        robot, speed, height = self._robot, self._data.qvel[0], self._observe()[0]
        cost = robot.height_cost * (height - robot.height) ** 2 + _CONTROL_COST * (action @ action)
        self.env.step(action)
        return self._observe(), float(speed - cost + robot.bonus), False, False, {}

    def _observe(self) -> np.ndarray:
        return np.concatenate([self._data.qpos[self._robot.hidden_positions :], self._data.qvel])
