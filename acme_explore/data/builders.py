"""TFDS builders that write RLDS. Importing this module registers them."""

import abc
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import tensorflow_datasets as tfds

from acme_explore.data.episode import Episode, pad_last_step
from acme_explore.data.hdf5 import read_hdf5
from acme_explore.data.offline_tfds import no_cloud_lookups
from acme_explore.envs import waypoints
from acme_explore.envs.point_maze import open_point_maze
from acme_explore.files import cache_folder
from acme_explore.seeds import derive_seed


class _EpisodeBuilder(tfds.core.GeneratorBasedBuilder):
    """Writes episodes as RLDS, under a name that changes whenever their source does."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, source: bytes, data_dir: str | Path | None) -> None:
        with no_cloud_lookups():
            super().__init__(
                config=tfds.core.BuilderConfig(name=hashlib.sha256(source).hexdigest()[:16]),
                data_dir=data_dir or cache_folder() / "datasets",
            )

    def download_and_prepare(self, **kwargs: Any) -> None:
        """Writes the dataset unless it exists. Runs that start together take turns."""
        folder = Path(self.data_dir).parent
        folder.mkdir(parents=True, exist_ok=True)
        with no_cloud_lookups(), filelock.FileLock(folder / ".lock"):
            if Path(self.data_dir).exists():
                self.info.read_from_directory(self.data_dir)
            super().download_and_prepare(**kwargs)

    @abc.abstractmethod
    def _template(self) -> Episode:
        """Returns an episode with the dataset's columns and shapes."""

    @abc.abstractmethod
    def _episodes(self) -> Iterator[Episode]:
        """Yields the dataset's episodes."""

    def _info(self) -> tfds.core.DatasetInfo:
        steps = {
            name: tfds.features.Tensor(shape=column.shape[1:], dtype=column.dtype)
            for name, column in self._template().rlds_steps().items()
        }
        features = {"steps": tfds.features.Dataset(steps), "ends_unobserved": np.bool_}
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            disable_shuffling=True,  # Keeps the source's order.
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, episode in enumerate(self._episodes()):
            yield index, {"steps": episode.rlds_steps(), "ends_unobserved": episode.ends_unobserved}


class PointMazeWaypoints(_EpisodeBuilder):
    """A noisy controller heading for random cells of a point maze. No rewards, no goal."""

    def __init__(
        self,
        *,
        env: str = "PointMaze_Large-v3",
        env_kwargs: Mapping[str, Any] | None = None,
        steps: int = 200_000,
        seed: int = 0,
        data_dir: str | Path | None = None,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        self._env, _, self._maze = open_point_maze(env, env_kwargs or {})
        self._steps, self._seed, self._on_progress = steps, seed, on_progress
        super().__init__(json.dumps([self._maze.walls, steps, seed]).encode(), data_dir)

    def _template(self) -> Episode:
        return Episode(np.zeros((1, 4), np.float32), np.zeros((1, 2), np.float32))

    def _episodes(self) -> Iterator[Episode]:
        for done in range(0, self._steps, waypoints.EPISODE_STEPS):
            steps = min(waypoints.EPISODE_STEPS, self._steps - done)
            seed = derive_seed(self._seed, "waypoints", done)
            observations, actions = waypoints.wander(self._env, self._maze, steps, seed)
            self._on_progress(done + steps, self._steps)
            yield Episode(observations, pad_last_step(actions))


class FlatHdf5(_EpisodeBuilder):
    """The episodes of a local HDF5 file with D4RL's or d3rlpy's flat layout."""

    def __init__(self, *, path: str | Path, data_dir: str | Path | None = None) -> None:
        self._read = read_hdf5(Path(path))
        super().__init__(Path(path).read_bytes(), data_dir)

    def _template(self) -> Episode:
        return self._read[0]

    def _episodes(self) -> Iterator[Episode]:
        return iter(self._read)
