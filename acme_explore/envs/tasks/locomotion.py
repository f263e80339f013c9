"""MuJoCo's runners as in "Benchmarking Model-Based Reinforcement Learning" (Wang et al., 2019)."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from acme_explore.envs.registry import make_env

_CONTROL_COST = 0.1


class _Body(NamedTuple):
    hidden_positions: int  # The root's x, and the ant's y.
    height_cost: float
    height: float
    bonus: float


_BODIES = {
    "HalfCheetah": _Body(1, 0.0, 0.0, 0.0),
    "Walker2d": _Body(1, 3.0, 1.3, 1.0),
    "Hopper": _Body(1, 3.0, 1.3, 1.0),
    "Ant": _Body(2, 3.0, 0.57, 1.0),
}


class Runner(gymnasium.Wrapper):
    """Observes positions and unclipped velocities, and pays for the state before each step.

    Only time ends an episode.
    """

    def __init__(self, body: str, episode_steps: int, **kwargs: Any) -> None:
        super().__init__(make_env(f"gymnasium:{body}-v5", kwargs)[0])
        self._body, self._data = _BODIES[body], self.env.unwrapped.data  # type: ignore[attr-defined]
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self._observe().shape)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.env.reset(seed=seed)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        body, speed, height = self._body, self._data.qvel[0], self._observe()[0]
        cost = body.height_cost * (height - body.height) ** 2 + _CONTROL_COST * (action @ action)
        self.env.step(action)
        return self._observe(), float(speed - cost + body.bonus), False, False, {}

    def _observe(self) -> np.ndarray:
        return np.concatenate([self._data.qpos[self._body.hidden_positions :], self._data.qvel])
