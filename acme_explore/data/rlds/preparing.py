"""Prepares a built-in dataset without TFDS, in the folder where TFDS would put it."""

import functools
import os
import shutil
import urllib.request
from collections.abc import Mapping
from pathlib import Path

import filelock

from acme_explore.data.rlds import writing
from acme_explore.data.rlds.catalog import Dataset
from acme_explore.data.rlds.folder import INFO
from acme_explore.files import scratch_folder

_SILENT_SECONDS = 60  # A download fails once the server has sent nothing for this long.


def tfds_data_dir() -> Path:
    return Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()


def folder_of(dataset: Dataset, data_dir: Path) -> Path:
    return data_dir / dataset.NAME / dataset.config / writing.VERSION


def is_prepared(folder: Path) -> bool:
    return (folder / INFO).is_file()


def prepare(dataset: Dataset, data_dir: Path) -> Path:
    """Writes the dataset unless it exists. Processes that start together take turns."""
    folder = folder_of(dataset, data_dir)
    if is_prepared(folder):
        return folder  # Without a lock, which a read-only folder would refuse.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.parent / ".lock"):
        if not is_prepared(folder):
            with scratch_folder(folder) as scratch, scratch_folder(folder) as downloads:
                splits = dataset.splits(functools.partial(_download, downloads))
                writing.write_dataset(scratch, dataset.NAME, splits, origin={})
                scratch.rename(folder)
    return folder


def _download(folder: Path, urls: Mapping[str, str]) -> dict[str, Path]:
    for split, url in urls.items():
        with (
            urllib.request.urlopen(url, timeout=_SILENT_SECONDS) as response,
            (folder / split).open("wb") as file,
        ):
            shutil.copyfileobj(response, file)
    return {split: folder / split for split in urls}
