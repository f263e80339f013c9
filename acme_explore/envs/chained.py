"""Turns a simulator that has subtasks into a goal environment, and measures success on each."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.chain import HANDOVER, OUTCOMES, PROGRESS, SKILL, SUBTASK, Chain, Subtask
from acme_explore.envs.environment import Environment
from acme_explore.envs.task_info import TaskInfo
from acme_explore.errors import InputError
from acme_explore.specs.task_spec import ACHIEVED, DESIRED, STATE
from acme_explore.utils.seeds import derive_seed

MAX_SUBTASKS = 16
_REQUIRED_ATTRIBUTES = (
    *("subtasks", "subgoal_bound", "action_space"),
    *("start", "act", "state", "achieved", "subgoal", "script"),
)
_RESET_TRIES = 100


def with_subtask_settings(env: Any, settings: TaskSettings) -> Any:
    """Returns a `Chained` environment if `env` has subtasks, and otherwise `env` itself."""
    simulator = env.simulator if isinstance(env, Chained) else env
    if hasattr(simulator, "subtasks"):
        return Chained(simulator, settings.subtasks)
    if settings.subtasks:
        raise InputError(f"'{settings.env}' has no subtasks. Remove subtasks=.")
    return env


class Chained(gymnasium.Env):
    """The Gymnasium environment for a simulator's subtasks, or for those in `names`.

    `achieved_goal` and `desired_goal` concatenate the goals of all subtasks. The reward is 0 at the
    current subtask's goal and -1 elsewhere. `reset(options={"subtask": index})` starts an episode
    of that subtask alone. The simulator's script performs the subtasks that come before an
    episode's first.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, simulator: Any, names: Sequence[str] | None = None) -> None:
        for problem in _problems(simulator):
            raise InputError(f"The subtasks of {type(simulator).__name__}: {problem}")
        self.simulator, self._selected = simulator, _select(simulator.subtasks, names)
        subtasks = tuple(simulator.subtasks[index] for index in self._selected)
        self._chain = Chain(subtasks, len(simulator.subgoal(0)), float(simulator.subgoal_bound))
        self.task_info = TaskInfo(min_reward=-1.0, chain=self._chain)
        self._step, self._is_alone = 0, False
        self.action_space = simulator.action_space
        boxes: dict[str, Any] = {
            k: gymnasium.spaces.Box(-np.inf, np.inf, v.shape) for k, v in self._observe().items()
        }
        self.observation_space = gymnasium.spaces.Dict(boxes)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self._index = (options or {}).get(SUBTASK, 0)
        self._is_alone = SUBTASK in (options or {})
        self._step, self._outcomes = self._chain.starts[self._index], dict[str, bool]()
        first = self._selected[self._index]
        if not any(self._run_script_until(first) for _ in range(_RESET_TRIES)):
            raise InputError(
                f"The script did not reach the start of {self.simulator.subtasks[first].name} in "
                f"{_RESET_TRIES} tries. Fix the script, or give the earlier subtasks more steps."
            )
        return self._observe(), {SUBTASK: self._chain.subtasks[self._index].name}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        self.simulator.act(action)
        self._step += 1
        subtask, simulator_index = self._chain.subtasks[self._index], self._selected[self._index]
        is_last = self._is_alone or simulator_index == self._selected[-1]
        reached = self._is_at_goal(simulator_index)
        if ends := self._step == self._chain.starts[self._index] + subtask.steps:
            self._outcomes[subtask.name] = reached
            self._end(simulator_index)
            self._index += not is_last
        info = {"success": reached and is_last, SUBTASK: subtask.name, OUTCOMES: {**self._outcomes}}
        return self._observe(), reached - 1.0, False, ends and is_last, info

    def compute_reward(self, achieved: np.ndarray, goal: np.ndarray, info: Any) -> np.ndarray:
        """Returns 0 where the last subtask's goal is reached, and -1 elsewhere."""
        size = goal.shape[-1] // len(self._selected)
        return self._chain.subtasks[-1].reached(achieved[..., -size:], goal[..., -size:]) - 1.0

    def scripted_action(self) -> np.ndarray:
        return self.simulator.script(self._selected[self._index])[0]

    def render(self) -> Any:
        return self.simulator.render()

    def close(self) -> None:
        getattr(self.simulator, "close", lambda: None)()

    def _run_script_until(self, first: int) -> bool:
        """Resets, scripts the subtasks before `first`, and returns whether `first` can begin."""
        simulator = self.simulator
        simulator.start(self.np_random)
        for index, subtask in enumerate(simulator.subtasks[:first]):
            for _ in range(subtask.steps):
                action, is_finished = simulator.script(index)
                if is_finished:
                    break
                simulator.act(action)
            if index == first - 1 and not self._is_at_goal(index):
                return False
            self._end(index)
        return getattr(simulator, "can_begin", lambda index: True)(first)

    def _end(self, index: int) -> None:
        getattr(self.simulator, "end", lambda index: None)(index)

    def _is_at_goal(self, index: int) -> bool:
        achieved = np.asarray(self.simulator.achieved(index), float)
        return bool(self.simulator.subtasks[index].reached(achieved, self._goal(index)))

    def _goal(self, index: int) -> np.ndarray:
        return np.append(self.simulator.subgoal(index), self.simulator.subtasks[index].flags)

    def _observe(self) -> dict[str, np.ndarray]:
        entries = {
            STATE: self.simulator.state(),
            ACHIEVED: np.concatenate([self.simulator.achieved(index) for index in self._selected]),
            DESIRED: np.concatenate([self._goal(index) for index in self._selected]),
            PROGRESS: [self._step, self._is_alone],
        }
        return {key: np.array(value, np.float32) for key, value in entries.items()}


def _select(subtasks: Sequence[Subtask], names: Sequence[str] | None) -> range:
    """Returns the indices of the named subtasks, which must be consecutive. By default all."""
    available = [subtask.name for subtask in subtasks]
    wanted = list(names or available)
    first = available.index(wanted[0]) if wanted[0] in available else 0
    if available[first : first + len(wanted)] != wanted:
        raise InputError(
            f"subtasks=[{','.join(wanted)}] must be some of {', '.join(available)}: in that "
            "order, and with no gap."
        )
    return range(first, first + len(wanted))


def _problems(simulator: Any) -> Iterator[str]:
    """Yields each way in which a simulator breaks the interface. This starts it once."""
    if missing := [name for name in _REQUIRED_ATTRIBUTES if not hasattr(simulator, name)]:
        yield f"it lacks {', '.join(missing)}. docs/skills.md lists what a simulator needs."
    subtasks = simulator.subtasks
    if not (1 <= len(subtasks) <= MAX_SUBTASKS and all(isinstance(s, Subtask) for s in subtasks)):
        yield f"`subtasks` must list 1 to {MAX_SUBTASKS} of acme_explore.Subtask."
    names = [subtask.name for subtask in subtasks]
    if len(set(names)) < len(names) or not all(re.fullmatch(r"[\w-]+", name) for name in names):
        yield "each needs a name of its own, made of letters, digits, _ and -."
    if not all(s.steps >= 2 and min(s.threshold, simulator.subgoal_bound) > 0 for s in subtasks):
        yield "each needs at least 2 steps, and its threshold and subgoal_bound must be above 0."
    simulator.start(np.random.default_rng(0))
    positions, flags = len(simulator.subgoal(0)), len(subtasks[0].flags)
    for index, subtask in enumerate(subtasks):
        sizes = len(simulator.subgoal(index)), len(subtask.flags), len(simulator.achieved(index))
        if sizes != (positions, flags, positions + flags):
            yield (
                f"for {subtask.name}, subgoal(), flags and achieved() have the sizes {sizes}. For "
                f"every subtask they must have {positions, flags, positions + flags}."
            )
        if not {*(subtask.tested or ()), *subtask.fixed} <= set(range(positions)):
            yield f"for {subtask.name}, `tested` and `fixed` must be indices below {positions}."


def success_by_subtask(
    environment: Environment,
    run_episode: Callable[[int, dict[str, Any]], object],
    final_infos: Sequence[Mapping[str, Any]],
    seed: int,
) -> dict[str, float]:
    """Returns each subtask's success rate from a scripted start, and within the whole task.

    The result is empty unless the task has several subtasks.

    Args:
      run_episode: Runs the policy for one episode of `environment`, given a seed and reset options.
      final_infos: The last `info` of each evaluation episode of the whole task. Each subtask is
        run alone for the same number of episodes.
    """
    chain = environment.task_info.chain
    if not chain or len(chain.subtasks) < 2:
        return {}
    episodes, results = len(final_infos), {}
    for index, subtask in enumerate(chain.subtasks):
        successes = 0
        for episode in range(episodes):
            run_episode(derive_seed(seed, subtask.name, episode), {SUBTASK: index})
            successes += bool(environment.success)
        results[SKILL + subtask.name] = successes / episodes
        if index:
            chained = [info[OUTCOMES].get(subtask.name, False) for info in final_infos]
            results[HANDOVER + subtask.name] = float(np.mean(chained))
    return results
