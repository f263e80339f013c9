"""Resolves a source's name to a file, a TFDS dataset or a generated set.

TensorFlow is imported only for a TFDS builder.
"""

import collections
import dataclasses
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.cache import writing_cache
from acme_explore.data.controllers.network import controller_digest, controller_for
from acme_explore.data.formats import lerobot
from acme_explore.data.formats.episode_lists import open_with_reader
from acme_explore.data.formats.folders import folder_signature
from acme_explore.data.formats.recognition import OTHER_FORMATS, has_demos, open_file
from acme_explore.data.formats.zarr_stores import is_zarr, open_zarr
from acme_explore.data.generate import generation
from acme_explore.data.rlds.catalog import DATASETS
from acme_explore.data.source import ALL_DEMOS, ONLY_SPLIT, OnProgress, Source, no_progress, reading
from acme_explore.envs.task import Task
from acme_explore.envs.tasks.catalog import TASKS, can_wander
from acme_explore.errors import InputError
from acme_explore.utils import given
from acme_explore.utils.files import cache_folder, file_signature

_TFDS_NAME = re.compile(r"[a-z]\w*(/[\w=,.+-]+)?(:[\d.*]+)?", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.[a-z]\w*$", re.IGNORECASE)
_RLDS_INFO = "dataset_info.json"
_MINARI_DATA = "main_data.hdf5"
_MAX_FOLDERS = 2000  # Searched for a dataset, under a folder that is not one itself.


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
        return Location(None, _without_splits(name, lambda: given.source(name)))
    if generation.is_built_in(name):
        return _generated(name, settings, task, on_progress)
    path = Path(os.path.expanduser(name))
    with reading(path):
        if not name or not os.path.exists(path):
            return _registered(name, settings, on_progress)
        if name.partition("/")[0] in DATASETS and not _FILE_SUFFIX.search(name):
            raise InputError(
                f"'{name}' could mean the built-in dataset or {path.absolute()}. Write ./{name} "
                "for that, or rename it."
            )
        if reader := settings.prior_reader:
            return Location(None, _without_splits(name, lambda: open_with_reader(path, reader)))
        path = _dataset_at(path)
        if (path / _RLDS_INFO).is_file():
            if (path / "state.json").is_file():
                raise InputError(
                    f"{path} was saved by Hugging Face's `datasets`, as `imitation` now saves "
                    f"rollouts, and is not RLDS. {OTHER_FORMATS}"
                )
            return _rlds(path)
        if path.is_dir():
            opened = _without_splits(name, lambda: _open_folder(path))
            return Location(folder_signature(path), opened)
        signature = file_signature([path])
        if has_demos(path):
            return Location(signature, lambda split: _open_demos(path, split), lambda: [ALL_DEMOS])
        return Location(signature, _without_splits(name, lambda: open_file(path, settings, task)))


def _open_folder(folder: Path) -> Source:
    with reading(folder):
        if is_zarr(folder):
            return open_zarr(folder)
        if _has_minaris_tables(folder):
            from acme_explore.data.formats.minari import open_minari_tables

            return open_minari_tables(folder)
        from acme_explore.data.formats.lerobot.reading import open_lerobot

        return open_lerobot(folder)


def _open_demos(path: Path, split: str | None) -> Source:
    from acme_explore.data.formats.robomimic import open_robomimic

    with reading(path):
        return open_robomimic(path, split)


def _without_splits(name: str, open_source: Callable[[], Source]) -> Callable[[str | None], Source]:
    def open_split(split: str | None) -> Source:
        if split not in (None, ONLY_SPLIT):
            raise InputError(
                f"{name} has no splits, so prior_split={split} does not apply. Choose a subset "
                "with prior_episodes or prior_share."
            )
        return open_source()

    return open_split


def _dataset_at(path: Path) -> Path:
    """Returns the dataset's folder or data file that `path` is, lies beside, or contains."""
    if path.is_file():
        if path.match(lerobot.INFO):
            return path.parent.parent
        if path.suffix == ".json" and path.with_suffix(".h5").is_file():  # ManiSkill's pair.
            return path.with_suffix(".h5")
        describes_dataset = path.suffix == ".json" or ".tfrecord" in path.name
        return (_dataset_in(path.parent) if describes_dataset else None) or path
    if not path.is_dir():
        raise InputError(f"{path} is a pipe or a device. Save the data as a file.")

    found, queue = [], collections.deque([path])
    for _ in range(_MAX_FOLDERS):
        if not queue:
            break
        folder = queue.popleft()
        if dataset := _dataset_in(folder):
            found.append(dataset)
        else:
            inside = (Path(entry) for entry in os.scandir(folder) if entry.is_dir())
            visible = (each for each in inside if not each.name.startswith("."))
            queue += sorted(each for each in visible if ".incomplete" not in each.name)
    if len(found) > 1 or (found and queue):
        raise InputError(f"{path} holds several datasets. Name one, such as {found[0]}.")
    if found:
        return found[0]
    if (path / "checkpoints").is_dir():
        raise InputError(
            f"{path} is a run. Train from it with from_run=, or make a dataset from it with "
            "`acme-explore data export`."
        )
    raise InputError(
        f"{path} holds no dataset: there is no {_RLDS_INFO} (RLDS), {_MINARI_DATA} (Minari), "
        f"{lerobot.INFO} (LeRobot) or meta/episode_ends (Zarr) in or under it. Name a data file, "
        f"or a dataset's folder. {OTHER_FORMATS}"
    )


def _dataset_in(folder: Path) -> Path | None:
    if (folder / _RLDS_INFO).is_file() or (folder / lerobot.INFO).is_file() or is_zarr(folder):
        return folder
    if (folder / _MINARI_DATA).is_file():
        return folder / _MINARI_DATA
    return folder if _has_minaris_tables(folder) else None


def _has_minaris_tables(folder: Path) -> bool:
    return (folder / "metadata.json").is_file() and any(folder.glob("[0-9]*/part-0.*"))


def _rlds(folder: Path) -> Location:
    def splits() -> list[str]:
        from acme_explore.data.rlds.reading import split_names

        return split_names(folder)

    def open_split(split: str | None) -> Source:
        from acme_explore.data.rlds.reading import open_folder

        return open_folder(folder, split)

    files = sorted(path for path in folder.iterdir() if path.is_file())
    return Location(file_signature(files), open_split, splits)


def _registered(name: str, settings: PriorSettings, on_progress: OnProgress) -> Location:
    """Returns the location of a dataset that TFDS knows by name."""
    if not _TFDS_NAME.fullmatch(name) or _FILE_SUFFIX.search(name):
        fix = "Write several sources as prior=[a,b]." if "," in name else "Check the path."
        where = os.path.abspath(os.path.expanduser(name)) if name else repr(name)
        raise InputError(f"{where} does not exist. {fix}")
    from acme_explore.data.rlds.opening import prepared_folder

    download, others = settings.prior_download, list(generation.BUILT_IN)
    return _rlds(
        prepared_folder(name, download=download, other_names=others, on_progress=on_progress)
    )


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

    def from_builder(builder_name: str, signature: Any, **arguments: Any) -> Location:
        """Returns a set that a TFDS builder generates once, and keeps in the cache."""

        def open_split(split: str | None) -> Source:
            from acme_explore.data.rlds.opening import generated_folder
            from acme_explore.data.rlds.reading import open_folder

            shared = {"steps": steps, "seed": seed, "on_progress": on_progress}
            with writing_cache():
                folder = generated_folder(
                    builder_name, cache_folder() / "datasets", **shared, **arguments
                )
            return dataclasses.replace(open_folder(folder, None), name=name, format="generated")

        return Location([signature, steps, seed], open_split)

    is_hand = controller != "ant" and name in ("scripted", "mixed")
    if controller and is_hand and _has_default_episodes(simulated):
        signature = [name, controller_digest(controller)]
        return from_builder("AdroitScripted", signature, config=f"{controller}-{name}")
    if name != "waypoints" or can_wander(env):
        workers = generation.workers_for(steps) if name == "waypoints" else 1
        source = Source(
            name, "generated", lambda _: generation.generate(job, workers=workers), steps, "rows"
        )
        # Only waypoints get a signature. For other sets, a user's environment may have changed.
        return Location(job if name == "waypoints" else None, lambda split: source)
    is_point = task.maze and not task.maze.in_d4rl_frame
    if not (is_point or controller == "ant") or task.settings.action_repeat > 1:
        raise InputError(
            "prior=waypoints needs a point maze with a goal=[row,column], an ant, car or pixel "
            "maze or OGBench's arm, and action_repeat=1. Otherwise give your own data, or "
            "prior=random."
        )
    if controller:
        return from_builder("AntMazeWaypoints", [env, controller_digest(controller)], env=env)
    assert task.maze
    return from_builder(
        "PointMazeWaypoints", task.maze.walls, env=env, env_kwargs=task.settings.env_kwargs
    )


def _is_simulated(task: Task) -> bool:
    """Returns whether the environment is one of this package's, or of a library of simulators."""
    return task.declared.is_simulator or task.settings.env in TASKS or bool(task.maze)


def _has_default_episodes(task: TaskSettings) -> bool:
    """Returns whether no task setting changes the episodes that the environment gives."""
    return dataclasses.replace(task, reward_shift=0.0, noise_flag=False) == TaskSettings(task.env)
