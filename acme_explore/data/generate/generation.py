"""Generates prior data by recording a policy.

Each episode has its own seed, so the result does not depend on the number of workers.
"""

import collections
import contextlib
import dataclasses
import functools
import itertools
import os
import threading
import time
from collections.abc import Callable, Generator
from typing import Any

import loky
import numpy as np

from acme_explore.config.settings import TaskSettings
from acme_explore.data.episode import RECORDED_IN, Episode, pad_last_step, text, under
from acme_explore.data.generate.controllers import (
    ANT_EPISODE_STEPS,
    controller_for,
    load_controller,
    wander_ant,
)
from acme_explore.data.source import OnProgress, no_progress
from acme_explore.envs.chain import SUBTASK
from acme_explore.envs.checks import check_hidden_state
from acme_explore.envs.environment import Environment
from acme_explore.envs.task import Task, load_task
from acme_explore.envs.tasks import catalog, mazes
from acme_explore.envs.tasks.point_maze import open_point_maze
from acme_explore.errors import InputError
from acme_explore.exported_policy import ExportedPolicy
from acme_explore.specs.task_spec import chosen_entries, is_image
from acme_explore.utils.import_paths import import_user_function
from acme_explore.utils.seeds import derive_seed, own_global_generators

BUILT_IN = ("waypoints", "scripted", "mixed", "random")
Columns = dict[str, np.ndarray]
_EPISODES_AHEAD = 4  # For each worker.
_SCRIPTED_TRIES = 100
_MIXED_NOISE = (0.1, 0.5, 1.0)  # Episodes cycle through these. Only the first must succeed.
_STEPS_PER_WORKER = 20_000  # Fewer are recorded in less time than a worker takes to start.


@dataclasses.dataclass(frozen=True)
class Job:
    """What to record. Its fields are digested into dataset names, so they must keep their names.

    Attributes:
      policy: One of `BUILT_IN`, an import path, or a trained policy.
      steps: The number of transitions.
      noise: The standard deviation of the action noise, in units of half the action range.
    """

    task: TaskSettings
    policy: str | ExportedPolicy
    steps: int
    seed: int = 0
    noise: float = 0.0


def is_built_in(name: str) -> bool:
    """Returns whether `name` is a generated set. A file of such a name is given as ./NAME."""
    return name in BUILT_IN


def check_recordable(task: Task) -> None:
    """Refuses an environment whose recording would depend on state that the dataset lacks."""
    with task.make_environment() as environment:
        check_hidden_state(environment.raw, task.settings.env)


def workers_for(steps: int) -> int:
    """Returns how many processes generate a set: one for each core, unless the set is small."""
    return max(1, min(loky.cpu_count(), steps // _STEPS_PER_WORKER))


def generate(
    job: Job, *, workers: int = 1, on_progress: OnProgress = no_progress
) -> Generator[Episode, None, None]:
    """Yields episodes with exactly `job.steps` transitions in all, in the environment's units."""
    done = 0
    episodes = _in_parallel(job, workers) if workers > 1 else _in_this_process(job)
    with contextlib.closing(episodes):
        while done < job.steps:
            episode = next(episodes).segment(0, job.steps - done + 1)
            done += episode.transitions
            on_progress("generating steps", done, job.steps)
            yield dataclasses.replace(episode, metadata={RECORDED_IN: text(job.task.env)})


def _in_this_process(job: Job) -> Generator[Episode, None, None]:
    with contextlib.ExitStack() as cleanup:
        apart = own_global_generators()  # A seeded reset seeds them, and they are the caller's.
        yield from map(apart(apart(_recorder)(job, cleanup)), itertools.count())


def _in_parallel(job: Job, workers: int) -> Generator[Episode, None, None]:
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_Worker.start, initargs=(job, os.getpid()), env=one_thread
    )
    futures = (pool.submit(_Worker.record, index) for index in itertools.count())
    try:
        ahead = collections.deque(itertools.islice(futures, _EPISODES_AHEAD * workers))
        for future in futures:
            ahead.append(future)
            yield ahead.popleft().result()
    finally:
        pool.shutdown(kill_workers=True)


class _Worker:
    """The state of a worker process, which keeps its environment between episodes."""

    recorder: Callable[[], Callable[[int], Episode]]

    @classmethod
    def start(cls, job: Job, parent: int) -> None:
        threading.Thread(target=cls._exit_after, args=(parent,), daemon=True).start()
        # Made on first use, so that an error comes back as an episode's result.
        cls.recorder = functools.cache(lambda: _recorder(job, contextlib.ExitStack()))

    @classmethod
    def record(cls, index: int) -> Episode:
        return cls.recorder()(index)

    @staticmethod
    def _exit_after(parent: int) -> None:
        """Exits once the parent has died, since a killed parent cannot stop its workers."""
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)


def _recorder(job: Job, cleanup: contextlib.ExitStack) -> Callable[[int], Episode]:
    """Returns a function from an episode's number to the episode."""
    if job.policy == "waypoints":
        is_ant = controller_for(job.task.env) == "ant"
        wander = _waypoint_recorder(job.task, cleanup)
        steps = ANT_EPISODE_STEPS if is_ant else mazes.EPISODE_STEPS
        return lambda index: _episode(
            wander(steps, derive_seed(job.seed, "waypoints", index * steps))
        )
    environment = cleanup.enter_context(load_task(job.task).make_environment(job.seed))
    record = _demonstrate if job.policy in ("scripted", "mixed") else _roll_out
    return functools.partial(record, job, environment, _policy(job, environment))


def _waypoint_recorder(
    task: TaskSettings, cleanup: contextlib.ExitStack
) -> Callable[[int, int], Columns]:
    """Returns a function from a length and a seed to the columns of a `waypoints` episode."""
    if task.action_repeat > 1:
        raise InputError("`waypoints` acts at every step. Set action_repeat=1, or use other data.")
    if catalog.can_wander(task.env):
        return catalog.make_task(task)[0].wander
    if controller_for(task.env) == "ant":
        env = cleanup.enter_context(catalog.make_task(task)[0])
        return functools.partial(wander_ant, env, load_controller("ant"))
    if task.env in catalog.TASKS:
        raise InputError(f"`waypoints` cannot steer {task.env}. Use random, or a trained policy.")
    env, _, maze = open_point_maze(task.env, task.env_kwargs, needed_by="waypoints")
    cleanup.callback(env.close)
    names = "observation", "action"
    return lambda steps, seed: dict(zip(names, mazes.wander(env, maze, steps, seed), strict=True))


def _episode(columns: Columns) -> Episode:
    return Episode({k: c if k == "observation" else pad_last_step(c) for k, c in columns.items()})


def _policy(job: Job, environment: Environment) -> Callable[[np.random.Generator], np.ndarray]:
    """Returns a function that chooses an action in [-1, 1] for the environment's present state."""
    spec, policy = environment.spec, job.policy
    if policy == "random":
        return lambda rng: rng.uniform(-1.0, 1.0, spec.action_size)
    act: Callable[[Any], Any]
    if isinstance(policy, ExportedPolicy):
        act = policy
    elif policy in ("scripted", "mixed"):
        act = _scripted_policy(job, environment)
    else:
        act = import_user_function(policy, setting="--policy")

    def choose(rng: np.random.Generator) -> np.ndarray:
        given = act(environment.raw_observation)
        action = np.ravel(spec.flat_env_actions(given) if isinstance(given, dict) else given)
        if action.size != spec.env_action_size or not np.isfinite(action).all():
            raise InputError(
                f"The policy gave the action {action}, and {job.task.env} needs "
                f"{spec.env_action_size} finite values."
            )
        return spec.from_env_actions(action)

    return choose


def _scripted_policy(job: Job, environment: Environment) -> Callable[[Any], Any]:
    if (name := controller_for(job.task.env)) and name != "ant":
        return load_controller(name)
    layers: Any = environment.raw, getattr(environment.raw, "unwrapped", None)
    scripts = (each.scripted_action for each in layers if hasattr(each, "scripted_action"))
    if not (script := next(scripts, None)):
        raise InputError(
            f"{job.task.env} has no scripted demonstrator. Adroit, tasks with subtasks, and "
            "MiniGrid with gw_card_dirs=true have one. Give it a method scripted_action(), or use "
            "other data."
        )
    return lambda observation: script()


def _demonstrate(job: Job, environment: Environment, choose: Callable, index: int) -> Episode:
    """Returns an episode of the scripted policy. Episodes cycle through the subtasks, if any.

    The episode is retried until it succeeds. For `mixed`, two of every three episodes are retried
    until they fail.
    """
    chain = environment.task_info.chain
    options = {SUBTASK: index % len(chain.subtasks)} if chain else None
    noise, must_fail = job.noise, False
    if job.policy == "mixed":
        level = index // (len(chain.subtasks) if chain else 1) % len(_MIXED_NOISE)
        noise, must_fail = _MIXED_NOISE[level], level > 0
    full_length = dataclasses.replace(job, steps=environment.episode_steps, noise=noise)
    for attempt in range(_SCRIPTED_TRIES):
        episode = _roll_out(
            full_length, environment, choose, index * _SCRIPTED_TRIES + attempt, options
        )
        if environment.success in (None, not must_fail):
            return episode
    if must_fail:
        raise InputError(
            f"`mixed` needs failures, but the script of {job.task.env} succeeded {_SCRIPTED_TRIES} "
            f"times in a row with a noise of {noise}. Use scripted."
        )
    raise InputError(
        f"The script of {job.task.env} failed {_SCRIPTED_TRIES} times in a row. Mend it, or give "
        "it more steps or less noise."
    )


def _roll_out(
    job: Job, environment: Environment, choose: Callable, index: int, options: Any = None
) -> Episode:
    seed = derive_seed(job.seed, "generated episode", index)
    rng = np.random.default_rng(derive_seed(seed, "acting"))
    environment.seed_next_reset(seed, options)
    timestep = environment.reset()
    if isinstance(job.policy, ExportedPolicy):
        job.policy.reset()
    observations = [_observed(environment)]
    steps: list[tuple] = []
    while not timestep.last() and len(steps) < job.steps:
        action = choose(rng) + job.noise * rng.standard_normal(environment.spec.action_size)
        timestep = environment.step(action)
        observations.append(_observed(environment))
        taken = environment.spec.to_env_action(action)
        steps.append((taken, timestep.reward, timestep.discount, bool(environment.success)))

    stacked = {key: np.stack([each[key] for each in observations]) for key in observations[0]}
    columns = under("observation", stacked)
    dtypes = {"action": environment.spec.stored_action_type, "reward": np.float32}
    dtypes |= {"discount": np.float32, "success": bool}
    for (name, dtype), values in zip(dtypes.items(), zip(*steps, strict=True), strict=True):
        columns[name] = pad_last_step(np.array(values, dtype))
    return Episode(columns)


def _observed(environment: Environment) -> dict[str, np.ndarray]:
    """Returns copies of the entries that the agent sees: images as they are, the rest float32."""
    spec = environment.spec
    chosen = chosen_entries(environment.raw_observation, spec.observation_keys)
    entries = {key: np.array(value) for key, value in chosen.items()}
    for key, value in entries.items():
        if not (is_image(value.dtype, value.shape) or (spec.pixels and value.dtype == np.uint8)):
            entries[key] = value.astype(np.float32)
    return entries
