"""Push-T (Chi et al., 2023) with a sparse reward, for the study auto-harder. It needs gym-pusht.

Run it as `python launch/experiments/push_t.py DEMONSTRATIONS.zarr OUT.npz` to convert the data.
"""

import sys
from typing import Any

import gymnasium
import numpy as np
import zarr


def observed(state: np.ndarray) -> np.ndarray:
    """The data's angle is not wrapped, and the environment's is."""
    angle = state[..., 4:]
    return np.concatenate([state[..., :4], np.cos(angle), np.sin(angle)], -1, dtype=np.float32)


class Sparse(gymnasium.ObservationWrapper):
    """Pays 1 once the block covers 95 % of its target, which is the task's own rule."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("gym_pusht:gym_pusht/PushT-v0"))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (6,))

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return observed(observation)

    def step(self, action: Any) -> tuple:
        observation, _, success, truncated, _ = super().step(action)
        return observation, float(success), success, truncated, {"success": success}


if __name__ == "__main__":
    store: Any = zarr.open(sys.argv[1], mode="r")
    states, actions, ends = (
        store[k][:] for k in ("data/state", "data/action", "meta/episode_ends")
    )
    is_last = np.isin(np.arange(len(states)), ends - 1)
    np.savez(sys.argv[2], observations=observed(states), actions=actions, timeouts=is_last)
