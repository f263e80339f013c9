"""Finds the episodes that `prior=` names. TensorFlow is imported only for RLDS."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.episode import Episode, pad_last_step
from acme_explore.data.hdf5 import read_hdf5
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.seeds import derive_seed

OnProgress = Callable[[int, int], None]
_TFDS_NAME = re.compile(r"[a-z]\w*(/[\w=,.+-]+)?(:[\d.*]+)?", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.[a-z]\w*$", re.IGNORECASE)


def absolute_source(prior: str) -> str:
    """Returns a path as absolute, so that a run can resume from anywhere; a name as it is."""
    path = os.path.expanduser(prior)
    return os.path.abspath(path) if prior not in GENERATED and os.path.exists(path) else prior


def read_stored(settings: PriorSettings, task: Task) -> list[Episode]:
    """Reads an HDF5 file, an RLDS folder or a TFDS dataset."""
    source = str(settings.prior)
    path = Path(os.path.expanduser(source))
    if os.path.isfile(path):
        return read_hdf5(path)
    if not os.path.isdir(path) and (
        not _TFDS_NAME.fullmatch(source) or _FILE_SUFFIX.search(source)
    ):
        raise InputError(f"The prior data {path.absolute()} does not exist. Check prior={source}.")

    from acme_explore.data import builders, rlds  # noqa: F401 (builders registers ours)

    if os.path.isdir(path):
        builder = rlds.builder_in_folder(path)
    else:
        builder = rlds.registered_builder(source, download=settings.prior_download)
    keys = settings.prior_observation_keys or task.spec.observation_keys
    return rlds.read_rlds(builder, settings.prior_split, keys)


def _waypoints(settings: PriorSettings, task: Task, on_progress: OnProgress) -> list[Episode]:
    if task.maze is None:
        raise InputError(
            "prior=waypoints needs a point maze with a goal=[row,column]. For another "
            "environment give your own data, or prior=random."
        )
    from acme_explore.data import builders, rlds

    builder = builders.PointMazeWaypoints(
        env=task.settings.env,
        env_kwargs=task.settings.env_kwargs,
        steps=settings.prior_steps,
        seed=settings.prior_seed,
        on_progress=on_progress,
    )
    builder.download_and_prepare()
    return rlds.read_rlds(builder, "train", keys=None)


def _random(settings: PriorSettings, task: Task, on_progress: OnProgress) -> list[Episode]:
    """Rolls out uniform actions. Never cached, since a user's environment may have changed."""
    rng = np.random.default_rng(settings.prior_seed)
    episodes, done = [], 0
    with task.make_environment() as environment:
        while done < settings.prior_steps:
            environment.seed_next_reset(derive_seed(settings.prior_seed, "random prior", done))
            timesteps, actions = [environment.reset()], []
            while not timesteps[-1].last() and done < settings.prior_steps:
                actions.append(rng.uniform(-1.0, 1.0, task.spec.action_size))
                timesteps.append(environment.step(actions[-1]))
                done += 1
            on_progress(done, settings.prior_steps)
            episodes.append(
                Episode(
                    observation=np.array([step.observation for step in timesteps]),
                    action=pad_last_step(np.array(actions)),
                    reward=pad_last_step(np.array([step.reward for step in timesteps[1:]])),
                    discount=pad_last_step(np.array([step.discount for step in timesteps[1:]])),
                )
            )
    return episodes


# Generated sets come as the agent sees the task: flat observations, actions in [-1, 1].
GENERATED = {"waypoints": _waypoints, "random": _random}
