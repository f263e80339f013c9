"""Fetch's pick-and-place as a robot's task is usually set up, with a scripted operator."""

from typing import Any

import gymnasium
import numpy as np

from acme_explore.envs.registry import make_env
from acme_explore.envs.task_info import TaskInfo

_GRIPPER, _BLOCK, _FINGERS = slice(0, 3), slice(3, 6), slice(9, 11)
_GAIN, _LIMIT = 10.0, 0.9
_HOVER = 0.05  # The height above the block from which the gripper comes down.
_ALIGNED, _GRASPABLE = 0.02, 0.02
_HOLDING_WIDTH = 0.06  # The block is 0.05 wide, and the open fingers 0.1.
_PROGRESS, _PATIENCE, _HELPING_STEPS = 0.002, 5, 5


class OperatedArm(gymnasium.Wrapper):
    """The reward is -1 until the block is at its goal, which ends the episode.

    With `operator`, a script watches as a person would. After five steps without progress it takes
    the next five itself, and reports them as `intervene_action`.
    """

    def __init__(self, task: str, episode_steps: int, operator: bool = False) -> None:
        super().__init__(make_env(f"gymnasium:Fetch{task}-v4", {})[0])
        self.task_info, self._has_operator = TaskInfo(min_reward=-1.0), operator

    def reset(self, **arguments: Any) -> tuple[Any, dict]:
        self._seen, info = self.env.reset(**arguments)
        while not self.env.unwrapped.compute_reward(self._block, self._goal, {}):  # type: ignore
            self._seen, info = self.env.reset()  # The block began at its goal.
        self._least_left, self._stalled, self._helping = self._distance_left(), 0, 0
        return self._seen, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        taken = {"intervene_action": self.scripted_action()} if self._helping else {}
        self._seen, _, _, truncated, info = self.env.step(taken.get("intervene_action", action))
        if self._has_operator:
            self._watch()
        success = bool(info["is_success"])
        return self._seen, success - 1.0, success, truncated, info | taken

    def scripted_action(self) -> np.ndarray:
        to_block = self._block - self._seen["observation"][_GRIPPER]
        if self._is_holding():
            move, grip = self._goal - self._block, -_LIMIT
        elif np.linalg.norm(to_block[:2]) > _ALIGNED:
            move, grip = to_block + np.array([0, 0, _HOVER]), _LIMIT
        else:
            move, grip = to_block, -_LIMIT if np.linalg.norm(to_block) < _GRASPABLE else _LIMIT
        return np.append((_GAIN * move).clip(-_LIMIT, _LIMIT), grip).astype(np.float32)

    def _watch(self) -> None:
        left = self._distance_left()
        if self._helping or left < self._least_left - _PROGRESS:
            self._least_left, self._stalled, self._helping = left, 0, max(0, self._helping - 1)
        elif (stalled := self._stalled + 1) < _PATIENCE:
            self._stalled = stalled
        else:
            self._helping = _HELPING_STEPS

    def _distance_left(self) -> float:
        """Returns the way from the gripper to the block, and on to the goal."""
        to_block = self._block - self._seen["observation"][_GRIPPER]
        return float(np.linalg.norm(to_block) + np.linalg.norm(self._goal - self._block))

    def _is_holding(self) -> bool:
        state = self._seen["observation"]
        is_between = np.linalg.norm(self._block - state[_GRIPPER]) < 1.5 * _GRASPABLE
        return bool(is_between and 0.04 < state[_FINGERS].sum() < _HOLDING_WIDTH)

    @property
    def _block(self) -> np.ndarray:
        return self._seen["observation"][_BLOCK]

    @property
    def _goal(self) -> np.ndarray:
        return self._seen["desired_goal"]
