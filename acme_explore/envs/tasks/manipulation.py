"""OGBench's arm with cubes, or in its scene (Park et al., 2025), and play data from its oracles."""

import functools
from typing import Any

import gymnasium
import numpy as np
from ogbench.manipspace.envs.cube_env import CubeEnv
from ogbench.manipspace.envs.scene_env import SceneEnv
from ogbench.manipspace.oracles.plan.button_plan import ButtonPlanOracle
from ogbench.manipspace.oracles.plan.cube_plan import CubePlanOracle
from ogbench.manipspace.oracles.plan.drawer_plan import DrawerPlanOracle
from ogbench.manipspace.oracles.plan.window_plan import WindowPlanOracle

from acme_explore.envs.task_info import TaskInfo
from acme_explore.errors import InputError
from acme_explore.utils.seeds import own_global_generators

_TOLERANCE = 0.04  # In metres.
# An observation holds each cube's position in decimetres, from the middle of the table.
_FIRST_CUBE, _CUBE_SIZE, _TABLE_MIDDLE = 19, 9, np.array([0.425, 0.0, 0.0])
_IS_UNLOCKED, _SLIDES, _SLIDE_UNITS = [29, 33], [36, 38], np.array([18.0, 15.0])
_ORACLES = {
    "cube": CubePlanOracle,
    "button": ButtonPlanOracle,
    "drawer": DrawerPlanOracle,
    "window": WindowPlanOracle,
}


class Manipulation(gymnasium.Wrapper):
    """A step pays -1 for each object that it leaves away from its goal. A 0 ends the episode.

    `task` is one of OGBench's five, and 2 is its default for single-task RL.
    """

    def __init__(self, kind: str, episode_steps: int, *, task: int = 2) -> None:
        # Permuted cubes would swap their goals, which no observation shows.
        simulator = SceneEnv if kind == "scene" else CubeEnv
        self._make = functools.partial(simulator, kind, permute_blocks=False)
        super().__init__(env := self._make(reward_task_id=task))
        if task not in range(1, len(tasks := env.task_infos) + 1):
            raise InputError(f"This arm has tasks 1 to {len(tasks)}, and no task {task!r}.")
        goal = tasks[task - 1].get("goal") or {"block_xyzs": tasks[task - 1]["goal_xyzs"]}
        self._labels = functools.partial(_labels, goal)
        objects = len(goal["block_xyzs"]) + (len(_IS_UNLOCKED + _SLIDES) if kind == "scene" else 0)
        self.task_info = TaskInfo(-float(objects), labels=self._labels)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        return self.env.reset(seed=seed)[0], {}  # OGBench's info would show the goal.

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, float(reward), terminated, truncated, {"success": info["success"]}

    def wander(self, steps: int, seed: int) -> dict[str, np.ndarray]:
        """Returns an episode that moves objects to random places. The goal affects only labels."""
        observation, info = self._playground.reset(seed=seed)
        observations, actions = [observation], []
        with own_global_generators(seed):  # The oracles take no other.
            oracle = self._oracle(observation, info)
            for _ in range(steps):
                actions.append(np.clip(oracle.select_action(observation, info), -1, 1))
                observation, *_, info = self._playground.step(actions[-1])
                observations.append(observation)
                if oracle.done:
                    oracle = self._oracle(*self._playground.set_new_target())
        reward, discount = self._labels(np.array(observations[1:]))
        columns = {"observation": observations, "action": actions}
        columns |= {"reward": reward, "discount": discount}
        return {name: np.array(column, np.float32) for name, column in columns.items()}

    def _oracle(self, observation: np.ndarray, info: dict[str, Any]) -> Any:
        oracle = _ORACLES[info["privileged/target_task"]](env=self._playground)
        oracle.reset(observation, info)
        return oracle

    @functools.cached_property
    def _playground(self) -> CubeEnv | SceneEnv:
        return self._make(mode="data_collection", terminate_at_goal=False)


def _labels(goal: dict[str, Any], next_observations: np.ndarray, rng: Any = None) -> tuple:
    missed = np.zeros(len(next_observations))
    for index, place in enumerate(goal["block_xyzs"]):
        first = _FIRST_CUBE + _CUBE_SIZE * index
        position = _TABLE_MIDDLE + next_observations[:, first : first + 3] / 10.0
        missed += np.linalg.norm(position - place, axis=1) > _TOLERANCE
    if "button_states" in goal:
        missed += (next_observations[:, _IS_UNLOCKED] != goal["button_states"]).sum(axis=1)
        gaps = next_observations[:, _SLIDES] / _SLIDE_UNITS - [
            goal["drawer_pos"],
            goal["window_pos"],
        ]
        missed += (np.abs(gaps) > _TOLERANCE).sum(axis=1)
    return 0.0 - missed, (missed > 0).astype(float)
