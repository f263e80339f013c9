"""ViSkill's surgical tasks, through its authors' fork of the simulator SurRoL (Xu et al., 2021)."""

import functools
import importlib
from typing import Any

import gymnasium
import numpy as np

from acme_explore.envs.chain import Subtask
from acme_explore.envs.own_process import OwnWorld
from acme_explore.errors import InputError

_THRESHOLD = 0.025
_ARM_ACTIONS = 5  # The last action of each arm moves its jaw.
# By task: each subtask's steps, and the number of the oracle's waypoints that end all but the last.
_BIPEG = {"BiPegTransfer-v0": ((45, 35, 20), (4, 10)), "BiPegBoard-v0": ((30, 35, 35), (5, 9))}


class Surrol:
    """The simulator of one task, as `Chained` takes it. It renders in any `render_mode`."""

    subgoal_bound = 4.0

    def __init__(self, name: str, render_mode: str | None = None) -> None:
        world = OwnWorld(_BiPeg if name in _BIPEG else _MatchBoard, name)
        self.subtasks, action_shape = world.call("describe")
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, action_shape)
        for method in "act", "state", "achieved", "subgoal", "script", "render":
            setattr(self, method, functools.partial(world.call, method))
        self._world = world

    def start(self, rng: np.random.Generator) -> None:
        self._world.call("start", rng.integers(2**31))  # A child would advance a copy of `rng`.

    def close(self) -> None:
        self._world.close()


class _Simulator:
    """Gives SurRoL's results as plain data, which can pass between processes."""

    subtasks: tuple[Subtask, ...]
    _waypoints: tuple[int, ...]

    def __init__(self, name: str) -> None:
        try:
            importlib.import_module("surrol.gym")  # Registers the tasks.
            self._bullet = importlib.import_module("surrol.utils.pybullet_utils")
        except ImportError as error:
            raise InputError(
                f"The SurRoL tasks need their simulator, which is not on PyPI ({error}). Install "
                "it from https://github.com/TaoHuang13/SurRoL, or try the preset viskill-fetch."
            ) from error
        # Unwrapped, since Gym 0.26's wrappers refuse its four-value step.
        self._env = importlib.import_module("gym").make(name, disable_env_checker=True).unwrapped

    def describe(self) -> tuple[tuple[Subtask, ...], tuple[int, ...]]:
        return self.subtasks, self._env.action_space.shape

    def start(self, seed: int) -> None:
        np.random.seed(seed)  # SurRoL samples from the global generator.
        self._observation, self._action = self._env.reset(), np.zeros(self._env.action_space.shape)

    def act(self, action: np.ndarray) -> None:
        self._observation, self._action = self._env.step(np.array(action))[0], action

    def state(self) -> np.ndarray:
        return self._observation["observation"]

    def script(self, index: int) -> tuple[np.ndarray, bool]:
        """Returns the oracle's action, and whether the subtask is finished.

        The oracle would go on into the next subtask, so the arms then hold still.
        """
        action, waypoint = self._env.get_oracle_action(self._observation)
        if index < len(self._waypoints) and waypoint >= self._waypoints[index]:
            is_jaw = np.arange(len(action)) % _ARM_ACTIONS == _ARM_ACTIONS - 1
            return self._action * is_jaw, True
        return action, False

    def render(self) -> Any:
        return self._env.render("rgb_array")

    def close(self) -> None:
        self._env.close()


class _BiPeg(_Simulator):
    """Two arms pass a block. The flags say which of them touch it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        steps, self._waypoints = _BIPEG[name]
        self.subtasks = (
            Subtask("grasp", steps[0], _THRESHOLD, flags=(0, 1)),
            Subtask("handover", steps[1], _THRESHOLD, flags=(1, 0)),
            Subtask("release", steps[2], _THRESHOLD, flags=(0, 0), tested=(3, 4, 5)),
        )

    def achieved(self, index: int) -> np.ndarray:
        first, second = self.state()[:3], self.state()[7:10]
        block = self._observation["achieved_goal"]
        arms = self._env.psm1, self._env.psm2
        touches = [self._bullet.pairwise_collision(self._env.obj_id, arm.body) for arm in arms]
        positions = [(first, second), (second, first), (second, block)][index]
        return np.concatenate([*positions, touches])

    def subgoal(self, index: int) -> np.ndarray:
        return self._env.subgoals[index]


class _MatchBoard(_Simulator):
    """One arm opens a lid, puts an object under it and shuts it.

    The flag says whether the arm has hit the lid.
    """

    subtasks = (
        Subtask("pull", 50, _THRESHOLD, flags=(0,), fixed=(3, 5)),
        Subtask("grasp", 30, _THRESHOLD, flags=(0,)),
        Subtask("release", 20, _THRESHOLD, flags=(0,), fixed=(3, 4, 5)),
        Subtask("push", 50, _THRESHOLD, flags=(0,)),
    )
    _waypoints = 5, 9, 11
    _MOVED = 1, 0, 0, 1  # For each subtask: the object, or the lid.

    def start(self, seed: int) -> None:
        super().start(seed)
        self._has_hit = False

    def act(self, action: np.ndarray) -> None:
        super().act(action)
        env = self._env
        tool, lid = (env.psm1.body, 4), (env.obj_ids["fixed"][-1], 6 * env.target_row + 3)
        self._has_hit |= bool(self._bullet.pairwise_link_collision(*tool, *lid))

    def achieved(self, index: int) -> np.ndarray:
        moved = np.reshape(self._observation["achieved_goal"], (-1, 3))[self._MOVED[index]]
        return np.concatenate([self.state()[:3], moved, [self._has_hit]])

    def subgoal(self, index: int) -> np.ndarray:
        return np.reshape(self._env.subgoals[index], (-1, 3))[[0, 1 + self._MOVED[index]]].ravel()
