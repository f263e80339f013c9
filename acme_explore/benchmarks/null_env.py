"""An environment without a task, so that a benchmark measures only the runtime."""

import time
from typing import Any

import gymnasium


class NullEnv(gymnasium.Env):
    """Gives random observations. A step keeps its core busy for `step_seconds` of CPU time."""

    def __init__(self, observation_size: int, action_size: int, step_seconds: float = 0.0) -> None:
        self._step_seconds = step_seconds
        self.observation_space = gymnasium.spaces.Box(0, 1, (observation_size,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (action_size,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        return self.np_random.random(self.observation_space.shape), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        if self._step_seconds:
            until = time.thread_time() + self._step_seconds
            while time.thread_time() < until:
                pass
        return self.np_random.random(self.observation_space.shape), -1.0, False, False, {}
