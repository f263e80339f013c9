"""The base of this package's TFDS builders."""

import abc
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import filelock
import tensorflow_datasets as tfds

from acme_explore.data.episode import Episode
from acme_explore.data.rlds import writing
from acme_explore.data.rlds.offline import no_cloud_lookups
from acme_explore.files import digest_of


class EpisodeBuilder(tfds.core.dataset_builder.FileReaderBuilder):
    """A builder that writes episodes as RLDS. Its features are known only once it is prepared."""

    VERSION = writing.VERSION
    DOWNLOADS = False

    def __init__(self, *, variant: Any = None, config: Any = None, **kwargs: Any) -> None:
        """TFDS reuses data by name, so `variant` must hold all else that the data depends on."""
        if variant is not None:
            config = tfds.core.BuilderConfig(name=digest_of(variant))
        with no_cloud_lookups():
            super().__init__(config=config, **kwargs)

    def download_and_prepare(self, **kwargs: Any) -> None:
        """Writes the dataset unless it exists. Processes that start together take turns."""
        folder = Path(self.data_dir).parent
        if not self.info.splits:
            folder.mkdir(parents=True, exist_ok=True)
        elif not kwargs:
            return  # Without a lock, which a read-only folder would refuse.
        with no_cloud_lookups(), filelock.FileLock(folder / ".lock"):
            super().download_and_prepare(**kwargs)
            self.info.read_from_directory(self.data_dir)

    @classmethod
    def choice(cls, config: Any) -> str:
        """Returns the name of `config`, which must be in `BUILDER_CONFIGS`, or of the first one."""
        name = getattr(config, "name", config) or cls.BUILDER_CONFIGS[0].name
        if name not in cls.builder_configs:
            raise ValueError(f"{cls.name} has no '{name}', only {', '.join(cls.builder_configs)}.")
        return name

    @abc.abstractmethod
    def _splits(self, downloads: Any) -> Mapping[str, Iterable[Episode]]:
        """Returns each split's episodes. `downloads` is TFDS's download manager."""

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(builder=self, description=self.__doc__, disable_shuffling=True)

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        writing.write_dataset(Path(self.data_dir), self.name, self._splits(dl_manager), origin={})
        self.info.read_from_directory(self.data_dir)


def configs(names: Iterable[str]) -> list[tfds.core.BuilderConfig]:
    return [tfds.core.BuilderConfig(name=name) for name in names]
