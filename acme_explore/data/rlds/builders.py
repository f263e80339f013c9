"""The TFDS builders of the built-in datasets. Importing this module registers them."""

from pathlib import Path
from typing import Any

import filelock
import tensorflow_datasets as tfds

# Importing TFDS imports this module, so `offline` may be half loaded at this point.
from acme_explore.data.rlds import catalog, offline, preparing, writing


class EpisodeBuilder(tfds.core.dataset_builder.FileReaderBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Writes a `catalog.Dataset` as RLDS. Its features are known only once it is prepared."""

    VERSION = tfds.core.Version(writing.VERSION)

    def __init__(self, *, config: Any = None, **arguments: Any) -> None:
        for_tfds = {
            key: arguments.pop(key)
            for key in ("data_dir", "file_format", "version")
            if key in arguments
        }
        if config:
            arguments["config"] = getattr(config, "name", config)
        self._dataset = catalog.DATASETS[self.name](**arguments)
        self.urls = self._dataset.urls
        name = self._dataset.config
        config = self.builder_configs.get(name) or tfds.core.BuilderConfig(name=name)
        with offline.no_cloud_lookups():
            super().__init__(config=config, **for_tfds)

    def download_and_prepare(self, **kwargs: Any) -> None:
        """Writes the dataset unless it exists. Processes that start together take turns."""
        folder = Path(self.data_dir).parent
        if not self.info.splits:
            folder.mkdir(parents=True, exist_ok=True)
        elif not kwargs:
            return  # Without a lock, which a read-only folder would refuse.
        with offline.no_cloud_lookups(), filelock.FileLock(folder / ".lock"):
            super().download_and_prepare(**kwargs)
            self.info.read_from_directory(self.data_dir)

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(builder=self, description=self.__doc__, disable_shuffling=True)

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        preparing.write(self._dataset, Path(self.data_dir))
        self.info.read_from_directory(self.data_dir)


def _builder_class(dataset: Any) -> type:
    members = {
        "name": dataset.NAME,
        "BUILDER_CONFIGS": [tfds.core.BuilderConfig(name=name) for name in dataset.CONFIGS],
        "__doc__": dataset.__doc__,
        "__module__": __name__,
    }
    return type(dataset.__name__, (EpisodeBuilder,), members)


# Pickle finds a class by its name in its module.
globals().update({each.__name__: _builder_class(each) for each in catalog.DATASETS.values()})
