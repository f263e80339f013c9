"""COG's Widow250 tasks (Singh et al., 2020), through their simulator roboverse."""

import importlib
from typing import Any

import gymnasium
import numpy as np

from acme_explore.envs.own_process import OwnWorld
from acme_explore.envs.task_info import TaskInfo
from acme_explore.errors import InputError

_IMAGE_SHAPE = 48, 48, 3
# These files record the first subtask, and some give a reward although the task is not done.
_SUBTASK_FILES = "*_prior.npy"


class Cog(gymnasium.Env):
    """Observes only the image, as bytes. The reward is 1 for each step that ends in success."""

    def __init__(self, task: str, episode_steps: int, **kwargs: Any) -> None:
        self._world = OwnWorld(_Simulator, task, kwargs)
        self.action_space = gymnasium.spaces.Box(*self._world.call("action_bounds"))
        self.task_info = TaskInfo(0.0, episode_steps, zero_reward_files=_SUBTASK_FILES)
        image = gymnasium.spaces.Box(0, 255, _IMAGE_SHAPE, np.uint8)
        self.observation_space = gymnasium.spaces.Dict(image=image)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        return self._world.call("reset", seed), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        observation, reward, done = self._world.call("step", action)
        return observation, reward, done, False, {"success": reward > 0}

    def close(self) -> None:
        self._world.close()


class _Simulator:
    """Gives roboverse's results as plain data, which can pass between processes."""

    def __init__(self, task: str, kwargs: dict[str, Any]) -> None:
        try:
            roboverse = importlib.import_module("roboverse")
        except ImportError as error:
            raise InputError(
                f"The COG tasks need their simulator, which is not on PyPI ({error}). Install it "
                "from https://github.com/avisingh599/roboverse, or try the preset pixelmaze."
            ) from error
        # Unwrapped, since Gym 0.26's wrappers refuse its four-value step.
        self._env = roboverse.make(f"Widow250{task}-v0", transpose_image=False, **kwargs).unwrapped

    def action_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self._env.action_space.low, self._env.action_space.high

    def reset(self, seed: int | None) -> dict[str, np.ndarray]:
        np.random.seed(seed)  # roboverse samples from the global generator.
        return _image(self._env.reset())

    def step(self, action: np.ndarray) -> tuple[dict[str, np.ndarray], float, bool]:
        observation, reward, done, _ = self._env.step(action)
        return _image(observation), reward, bool(done)

    def close(self) -> None:
        self._env.close()


def _image(observation: dict[str, Any]) -> dict[str, np.ndarray]:
    """Converts the simulator's flat vector in [0, 1] to the bytes that COG's datasets hold."""
    return {"image": np.rint(255 * observation["image"]).astype(np.uint8).reshape(_IMAGE_SHAPE)}
