"""Prepares a built-in dataset, without TFDS, in the folder where TFDS looks for it."""

import hashlib
import json
import os
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import filelock

from acme_explore.data.rlds import writing
from acme_explore.data.rlds.catalog import Dataset
from acme_explore.data.rlds.folder import INFO
from acme_explore.utils.files import scratch_folder, write_atomically

_CHECKSUMS = "checksums.json"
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
            with scratch_folder(folder) as scratch:
                write(dataset, scratch)
                scratch.rename(folder)
    return folder


def write(dataset: Dataset, folder: Path) -> None:
    """Fills an empty folder, which lies in that of the dataset's config.

    The publishers give no checksums, so the first download that could be read sets them. They are
    kept beside the folder, and each later download must agree.
    """
    record = folder.parent / _CHECKSUMS
    known = json.loads(record.read_bytes()) if record.is_file() else {}
    found: dict[str, dict[str, Any]] = {}
    with scratch_folder(folder) as downloads:

        def download(urls: Mapping[str, str]) -> dict[str, Path]:
            for split, url in urls.items():
                found[split] = _download(url, downloads / split)
                if known.get(split, found[split]) != found[split]:
                    raise ValueError(
                        f"{url} is not the file that was first downloaded. If the new one is "
                        f"right, remove {record}"
                    )
            return {split: downloads / split for split in urls}

        splits = dataset.splits(download)
        writing.write_dataset(folder, dataset.NAME, splits, {"downloads": found} if found else {})
    if found:
        write_atomically(record, json.dumps(found, indent=2).encode())


def _download(url: str, path: Path) -> dict[str, Any]:
    """Returns the size and SHA-256 of the file."""
    digest = hashlib.sha256()
    with urllib.request.urlopen(url, timeout=_SILENT_SECONDS) as response, path.open("wb") as file:
        while block := response.read(2**20):
            digest.update(block)
            file.write(block)
        size_bytes, declared = file.tell(), response.headers.get("Content-Length", "")
    if declared.isdecimal() and int(declared) != size_bytes:
        raise OSError(f"{url} ended after {size_bytes:,} of {int(declared):,} bytes. Try again")
    return {"bytes": size_bytes, "sha256": digest.hexdigest()}
