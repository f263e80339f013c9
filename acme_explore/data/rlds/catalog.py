"""The built-in datasets, and what each is made from. `builders.py` makes them known to TFDS."""

import abc
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from acme_explore.config.settings import TaskSettings
from acme_explore.data.episode import Episode
from acme_explore.data.formats.recognition import Stored, open_stored
from acme_explore.data.generate import generation
from acme_explore.data.generate.controllers import controller_digest, controller_for
from acme_explore.data.source import ONLY_SPLIT, OnProgress, no_progress
from acme_explore.utils.files import digest_of, file_signature

_D4RL = "https://rail.eecs.berkeley.edu/datasets/offline_rl"
_OGBENCH = "https://rail.eecs.berkeley.edu/datasets/ogbench"
_POINT_MAZES = {
    "large": "PointMaze_Large-v3",
    "medium": "PointMaze_Medium-v3",
    "umaze": "PointMaze_UMaze-v3",
}
# By name: the maze, and whether starts and goals vary.
_ANT_MAZES = {
    "umaze": ("u-maze", False, False),
    "umaze-diverse": ("u-maze", True, True),
    "medium-play": ("big-maze", True, False),
    "medium-diverse": ("big-maze", True, True),
    "large-play": ("hardest-maze", True, False),
    "large-diverse": ("hardest-maze", True, True),
}
# Takes addresses by split, and returns the fetched files by split.
Download = Callable[[Mapping[str, str]], Mapping[str, Any]]


class Dataset(abc.ABC):
    """The episodes of one config of a built-in dataset."""

    NAME: str
    CONFIGS: Sequence[str] = ()
    urls: Mapping[str, str] = {}  # By split, the files that preparing it downloads.

    def __init__(self, config: str | None, variant: Any) -> None:
        """Data is reused by its config's name, so `variant` holds all else that it depends on."""
        self.config = self.choice(config) if variant is None else digest_of(variant)

    @classmethod
    def choice(cls, config: str | None) -> str:
        """Returns `config`, which must be in `CONFIGS`, or the first of those."""
        name = config or cls.CONFIGS[0]
        if name not in cls.CONFIGS:
            raise ValueError(f"{cls.NAME} has no '{name}', only {', '.join(cls.CONFIGS)}.")
        return name

    @abc.abstractmethod
    def splits(self, download: Download) -> Mapping[str, Iterable[Episode]]:
        """Returns each split's episodes."""


class _Generated(Dataset):
    """The base of the datasets that record a `generation.Job`."""

    def __init__(
        self, job: generation.Job, on_progress: OnProgress, default_of: str | None = None
    ) -> None:
        """`default_of` names the config whose default job this is, if there is one."""
        self._job, self._on_progress = job, on_progress
        controller = controller_for(job.task.env) if job.policy != "random" else None
        variant = (
            [job, controller_digest(controller)] if controller else None if default_of else job
        )
        super().__init__(default_of, variant)

    def splits(self, download: Download) -> Mapping[str, Iterable[Episode]]:
        # A user's environment may be a robot, or may not import in another process.
        workers = 1 if self._job.policy == "random" else generation.workers_for(self._job.steps)
        episodes = generation.generate(self._job, workers=workers, on_progress=self._on_progress)
        return {ONLY_SPLIT: episodes}


class PointMazeWaypoints(_Generated):
    """A noisy controller that heads for random cells of a point maze, with no rewards or goal."""

    NAME = "point_maze_waypoints"
    CONFIGS = tuple(_POINT_MAZES)

    def __init__(
        self,
        *,
        config: str | None = None,
        env: str | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        steps: int = 200_000,
        seed: int = 0,
        on_progress: OnProgress = no_progress,
    ) -> None:
        default_task = TaskSettings(_POINT_MAZES[self.choice(config)])
        default_job = generation.Job(default_task, "waypoints", 200_000)
        task = TaskSettings(env or default_task.env, dict(env_kwargs or {}))
        job = generation.Job(task, "waypoints", steps, seed)
        super().__init__(job, on_progress, self.choice(config) if job == default_job else None)


class AntMazeWaypoints(_Generated):
    """An ant that walks to random points of a maze, as in D4RL's play data, with no rewards."""

    NAME = "ant_maze_waypoints"
    CONFIGS = ("medium", "large", "umaze")

    def __init__(
        self,
        *,
        config: str | None = None,
        env: str | None = None,
        steps: int = 200_000,
        seed: int = 0,
        on_progress: OnProgress = no_progress,
    ) -> None:
        task = TaskSettings(env or f"d4rl/antmaze-{self.choice(config)}")
        job = generation.Job(task, "waypoints", steps, seed)
        super().__init__(job, on_progress)


class AdroitScripted(_Generated):
    """Adroit hand episodes: only successes (scripted), or two failures per success (mixed)."""

    NAME = "adroit_scripted"
    CONFIGS = tuple(
        f"{task}-{policy}"
        for task in ("door", "pen", "relocate")
        for policy in ("scripted", "mixed")
    )

    def __init__(
        self,
        *,
        config: str | None = None,
        steps: int = 200_000,
        seed: int = 0,
        on_progress: OnProgress = no_progress,
    ) -> None:
        task, _, policy = self.choice(config).partition("-")
        job = generation.Job(TaskSettings(f"adroit/{task}"), policy, steps, seed)
        super().__init__(job, on_progress)


class RandomRollouts(_Generated):
    """Episodes of uniformly random actions in an environment, with the environment's rewards."""

    NAME = "random_rollouts"

    def __init__(
        self,
        *,
        env: str = "Pendulum-v1",
        env_kwargs: Mapping[str, Any] | None = None,
        steps: int = 200_000,
        seed: int = 0,
    ) -> None:
        job = generation.Job(TaskSettings(env, dict(env_kwargs or {})), "random", steps, seed)
        super().__init__(job, no_progress)


class _Published(Dataset):
    """The base of public datasets, read from a local `path`, a mirror `url` or the publisher."""

    def __init__(
        self, *, config: str | None = None, path: str | Path | None = None, url: str | None = None
    ) -> None:
        self._path = Path(path).expanduser().resolve(strict=True) if path else None
        self.urls = {ONLY_SPLIT: url} if url else self._urls(self.choice(config))
        super().__init__(config, file_signature([self._path]) if self._path else url)

    @abc.abstractmethod
    def _urls(self, name: str) -> dict[str, str]:
        """Returns the address of each split's file."""

    def splits(self, download: Download) -> Mapping[str, Iterable[Episode]]:
        paths = {ONLY_SPLIT: self._path} if self._path else download(self.urls)
        return {split: open_stored(Stored(Path(path))).episodes() for split, path in paths.items()}


class D4rlAntmazeV2(_Published):
    """D4RL's AntMaze v2 (Fu, Kumar, Nachum, Tucker and Levine, 2020)."""

    NAME = "d4rl_antmaze_v2"
    CONFIGS = tuple(_ANT_MAZES)

    def _urls(self, name: str) -> dict[str, str]:
        maze, starts, goals = _ANT_MAZES[name]
        file = f"Ant_maze_{maze}_noisy_multistart_{starts}_multigoal_{goals}_sparse_fixed.hdf5"
        return {ONLY_SPLIT: f"{_D4RL}/ant_maze_v2/{file}"}


class D4rlAdroitV1(_Published):
    """D4RL's Adroit v1, from DAPG's demonstrations (Rajeswaran, Kumar et al., 2018)."""

    NAME = "d4rl_adroit_v1"
    CONFIGS = tuple(
        f"{task}-{kind}"
        for task in ("pen", "door", "relocate", "hammer")
        for kind in ("human", "cloned", "expert")
    )

    def _urls(self, name: str) -> dict[str, str]:
        return {ONLY_SPLIT: f"{_D4RL}/hand_dapg_v1/{name}-v1.hdf5"}


class OgbenchMaze(_Published):
    """OGBench's mazes (Park, Frans, Eysenbach and Levine, 2025)."""

    NAME = "ogbench_maze"
    CONFIGS = tuple(
        "-".join(parts)
        for parts in itertools.chain(
            itertools.product(
                ("pointmaze", "antmaze"),
                ("medium", "large", "giant", "teleport"),
                ("navigate", "stitch"),
            ),
            itertools.product(["antmaze"], ("medium", "large", "teleport"), ["explore"]),
            itertools.product(
                ["humanoidmaze"], ("medium", "large", "giant"), ("navigate", "stitch")
            ),
        )
    )

    def _urls(self, name: str) -> dict[str, str]:
        return {ONLY_SPLIT: f"{_OGBENCH}/{name}-v0.npz", "val": f"{_OGBENCH}/{name}-v0-val.npz"}


DATASETS: dict[str, Any] = {
    dataset.NAME: dataset
    for dataset in (*_Generated.__subclasses__(), *_Published.__subclasses__())
}
