"""Resolves a source's name to a file, a TFDS dataset or a generated set.

TFDS is imported only for a name that another package's builder may have.
"""

import dataclasses
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.cache import writing_cache
from acme_explore.data.formats.objects import open_with_reader
from acme_explore.data.formats.recognition import (
    Stored,
    dataset_at,
    open_stored,
    signature_of,
    splits_of,
)
from acme_explore.data.generate import generation
from acme_explore.data.generate.controllers import controller_digest, controller_for
from acme_explore.data.rlds import catalog
from acme_explore.data.source import (
    ONLY_SPLIT,
    OnProgress,
    Source,
    check_no_split,
    no_progress,
    reading,
)
from acme_explore.envs.task import Task
from acme_explore.envs.tasks.catalog import TASKS, can_wander
from acme_explore.errors import InputError
from acme_explore.utils import given
from acme_explore.utils.files import cache_folder

_TFDS_NAME = re.compile(r"[a-z]\w*(/[\w=,.+-]+)?(:[\d.*]+)?", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.[a-z]\w*$", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Location:
    """A source that has been found and not yet opened.

    Attributes:
      signature: Changes whenever the source does. None if that cannot be told without reading it.
      open: Opens a split, or the training split if it is given None.
      splits: Returns the names of the splits.
    """

    signature: Any
    open: Callable[[str | None], Source]
    splits: Callable[[], list[str]] = lambda: [ONLY_SPLIT]

    @classmethod
    def of(cls, source: Source, signature: Any = None) -> "Location":
        return cls(signature, lambda split: source)


def absolute_source(name: str) -> str:
    """Returns a path as absolute, so that a run can resume from anywhere. Names are unchanged."""
    path = os.path.expanduser(name)
    is_path = not generation.is_built_in(name) and os.path.exists(path)
    return os.path.abspath(path) if is_path else name


def locate(
    name: str, settings: PriorSettings, task: Task | None, on_progress: OnProgress = no_progress
) -> Location:
    """Returns the location of a source. `task` is needed only for a generated set."""
    if given.is_given(name):
        return _without_splits(name, partial(given.source, name))
    if generation.is_built_in(name):
        return _generated(name, settings, task, on_progress)
    path = Path(os.path.expanduser(name))
    with reading(path):
        if not name or not os.path.exists(path):
            return _registered(name, settings, on_progress)
        if name.partition("/")[0] in catalog.DATASETS and not _FILE_SUFFIX.search(name):
            raise InputError(
                f"'{name}' could mean the built-in dataset or {path.absolute()}. Write ./{name} "
                "for that, or rename it."
            )
        if reader := settings.prior_reader:
            return _without_splits(name, partial(open_with_reader, path, reader))
        return _stored(Stored(dataset_at(path), settings, task))


def _stored(stored: Stored) -> Location:
    return Location(signature_of(stored), partial(open_stored, stored), partial(splits_of, stored))


def _without_splits(name: str, open_source: Callable[[], Source]) -> Location:
    def open_split(split: str | None) -> Source:
        check_no_split(name, split)
        return open_source()

    return Location(None, open_split)


def _registered(name: str, settings: PriorSettings, on_progress: OnProgress) -> Location:
    """Returns the location of a dataset that TFDS knows by name."""
    if not _TFDS_NAME.fullmatch(name) or _FILE_SUFFIX.search(name):
        fix = "Write several sources as prior=[a,b]." if "," in name else "Check the path."
        where = os.path.abspath(os.path.expanduser(name)) if name else repr(name)
        raise InputError(f"{where} does not exist. {fix}")
    from acme_explore.data.rlds.opening import prepared_folder

    download, others = settings.prior_download, list(generation.BUILT_IN)
    folder = prepared_folder(name, download=download, other_names=others, on_progress=on_progress)
    return _stored(Stored(folder))


def _generated(
    name: str, settings: PriorSettings, task: Task | None, on_progress: OnProgress
) -> Location:
    if task is None:
        raise InputError(f"'{name}' is generated in an environment. Name one with --env.")
    env, steps, seed = task.settings.env, settings.prior_steps, settings.prior_seed
    if task.settings.control_hz and not _is_simulated(task):
        raise InputError(
            f"prior={name} would run more copies of '{env}' at full speed, which control_hz "
            "forbids. Give recorded data."
        )
    simulated = dataclasses.replace(task.settings, control_hz=None, reward_classifier=None)
    job = generation.Job(simulated, name, steps, seed)
    controller = controller_for(env)
    shared: dict[str, Any] = {"steps": steps, "seed": seed, "on_progress": on_progress}
    is_hand = controller != "ant" and name in ("scripted", "mixed")
    if controller and is_hand and _has_default_episodes(simulated):
        hand = catalog.AdroitScripted(config=f"{controller}-{name}", **shared)
        return _kept(name, hand, [[name, controller_digest(controller)], steps, seed])
    if name != "waypoints" or can_wander(env):
        workers = generation.workers_for(steps) if name == "waypoints" else 1
        source = Source(
            name, "generated", lambda _: generation.generate(job, workers=workers), steps, "rows"
        )
        # Only waypoints get a signature. For other sets, a user's environment may have changed.
        return Location.of(source, job if name == "waypoints" else None)
    is_point = task.maze and not task.maze.in_d4rl_frame
    if not (is_point or controller == "ant") or task.settings.action_repeat > 1:
        raise InputError(
            "prior=waypoints needs a point maze with a goal=[row,column], an ant, car or pixel "
            "maze or OGBench's arm, and action_repeat=1. Otherwise give your own data, or "
            "prior=random."
        )
    if controller:
        ant = catalog.AntMazeWaypoints(env=env, **shared)
        return _kept(name, ant, [[env, controller_digest(controller)], steps, seed])
    assert task.maze
    point = catalog.PointMazeWaypoints(env=env, env_kwargs=task.settings.env_kwargs, **shared)
    return _kept(name, point, [task.maze.walls, steps, seed])


def _kept(name: str, dataset: catalog.Dataset, signature: Any) -> Location:
    """Returns a built-in dataset, which is generated when first opened and kept in the cache."""

    def open_split(split: str | None) -> Source:
        from acme_explore.data.rlds.preparing import prepare

        with writing_cache():
            folder = prepare(dataset, cache_folder() / "datasets")
        return dataclasses.replace(open_stored(Stored(folder)), name=name, format="generated")

    return Location(signature, open_split)


def _is_simulated(task: Task) -> bool:
    """Returns whether the environment is one of this package's, or of a library of simulators."""
    return task.declared.is_simulator or task.settings.env in TASKS or bool(task.maze)


def _has_default_episodes(task: TaskSettings) -> bool:
    """Returns whether no task setting changes the episodes that the environment gives."""
    return dataclasses.replace(task, reward_shift=0.0, noise_flag=False) == TaskSettings(task.env)
