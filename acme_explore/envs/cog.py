"""COG's Widow250 tasks (Singh et al., 2020), through their simulator roboverse."""

import importlib
from typing import Any

import gymnasium
import numpy as np

from acme_explore.envs.facts import Facts
from acme_explore.errors import InputError

_IMAGE_SHAPE = 48, 48, 3


class Cog(gymnasium.Env):
    """Observes the image alone, as bytes. Pays 1 for each step that ends in success."""

    def __init__(self, task: str, episode_steps: int, **kwargs: Any) -> None:
        try:
            roboverse = importlib.import_module("roboverse")
        except ImportError as error:
            raise InputError(
                f"The COG tasks need their simulator, which is not on PyPI ({error}). Install it "
                "from https://github.com/avisingh599/roboverse, or try the preset pixelmaze."
            ) from error
        # Unwrapped, since Gym 0.26's wrappers refuse its four-value step.
        self._env = roboverse.make(f"Widow250{task}-v0", transpose_image=False, **kwargs).unwrapped
        self.facts = Facts(0.0, episode_steps)
        actions = self._env.action_space
        self.action_space = gymnasium.spaces.Box(actions.low, actions.high)
        image = gymnasium.spaces.Box(0, 255, _IMAGE_SHAPE, np.uint8)
        self.observation_space = gymnasium.spaces.Dict(image=image)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        np.random.seed(seed)  # It draws from the global generator.
        return _image(self._env.reset()), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        observation, reward, done, _ = self._env.step(action)
        return _image(observation), reward, bool(done), False, {"success": reward > 0}

    def close(self) -> None:
        self._env.close()


def _image(observation: dict[str, Any]) -> dict[str, np.ndarray]:
    """The simulator gives a flat vector in [0, 1], and its datasets hold bytes."""
    return {"image": np.rint(255 * observation["image"]).astype(np.uint8).reshape(_IMAGE_SHAPE)}
