"""An environment that takes almost no time, so that a benchmark measures only the runtime."""

from typing import Any

import gymnasium


class NullEnv(gymnasium.Env):
    def __init__(self, observation_size: int, action_size: int) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 1, (observation_size,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (action_size,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        return self.np_random.random(self.observation_space.shape), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        return self.np_random.random(self.observation_space.shape), -1.0, False, False, {}
