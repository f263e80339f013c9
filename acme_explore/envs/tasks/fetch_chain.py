"""Fetch's pick-and-place as three subtasks."""

from typing import Any

import numpy as np

from acme_explore.envs.chain import Subtask
from acme_explore.envs.registry import make_env

_GRIPPER, _BLOCK = (0, 1, 2), (3, 4, 5)
_CENTRE = np.array([1.34, 0.75, 0.6])  # The centre of the space above the table.
_ABOVE = np.array([0.0, 0.0, 0.05])
_GAIN, _NEAR = 12.0, 0.008
_OPEN, _SHUT = 1.0, -1.0


class FetchChain:
    """Goals hold the gripper's and block's positions, and whether both fingers touch the block."""

    subtasks = (
        Subtask("reach", 10, 0.025, flags=(0,), tested=_GRIPPER, fixed=_BLOCK),
        Subtask("grasp", 12, 0.025, flags=(1,), tested=_BLOCK),
        Subtask("place", 18, 0.05, flags=(1,), tested=_BLOCK),
    )
    subgoal_bound = 0.3

    def __init__(self, **kwargs: Any) -> None:
        self._env = make_env("FetchPickAndPlace-v4", kwargs)[0].unwrapped
        self.action_space = self._env.action_space
        names = "object0", "robot0:l_gripper_finger_link", "robot0:r_gripper_finger_link"
        self._block_geom, *self._finger_geoms = (self._env.model.geom(name).id for name in names)

    def start(self, rng: np.random.Generator) -> None:
        first = self._env.reset(seed=int(rng.integers(2**31)))[0]
        self._state = first["observation"]
        block, target = first["achieved_goal"] - _CENTRE, first["desired_goal"] - _CENTRE
        self._subgoals = [[block + _ABOVE, block], [block + _ABOVE] * 2, [target] * 2]

    def act(self, action: np.ndarray) -> None:
        self._state = self._env.step(action)[0]["observation"]

    def state(self) -> np.ndarray:
        return self._state

    def achieved(self, index: int) -> np.ndarray:
        return np.append(self._state[:6] - np.tile(_CENTRE, 2), self._is_holding())

    def subgoal(self, index: int) -> np.ndarray:
        return np.concatenate(self._subgoals[index])

    def script(self, index: int) -> tuple[np.ndarray, bool]:
        gripper, block = self._state[:6].reshape(2, 3) - _CENTRE
        if index == 0:
            move, grip = self._subgoals[0][0] - gripper, _OPEN
        elif self._is_holding():
            move, grip = self._subgoals[index][1] - block, _SHUT
        else:
            move = block - gripper
            return np.append(_steer(move), _SHUT if abs(move).max() < 2 * _NEAR else _OPEN), False
        return np.append(_steer(move), grip), bool(abs(move).max() < _NEAR)

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _is_holding(self) -> bool:
        pairs = self._env.data.contact.geom
        touching = pairs[(pairs == self._block_geom).any(axis=1)]
        return all(finger in touching for finger in self._finger_geoms)


def _steer(move: np.ndarray) -> np.ndarray:
    return (_GAIN * move).clip(-1, 1)
