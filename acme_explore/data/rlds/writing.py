"""Writes episodes as a dataset that TFDS loads, one episode in memory at a time."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from acme_explore.data.episode import Episode
from acme_explore.data.rlds import columns, features, tfrecord
from acme_explore.data.rlds.features import STEPS
from acme_explore.data.rlds.folder import (
    FEATURES,
    FILE_FORMAT,
    FORMAT_VERSION,
    INFO,
    METADATA,
    shard_name,
)

VERSION = "1.0.0"
ENDS_UNOBSERVED = "ends_unobserved"
_SHARD_BYTES = 256 * 2**20
_SHARD_NAME = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_INDEX}"  # Their number is not known yet.


def write_dataset(
    folder: Path, name: str, splits: Mapping[str, Iterable[Episode]], origin: Mapping[str, Any]
) -> None:
    """Fills an empty folder. `origin` says what the data was made from, in metadata.json."""
    description, split_infos = None, []
    for split, episodes in splits.items():
        records = map(_record, episodes)
        first = next(records)
        description = description or features.to_json(
            {path: columns.feature_of(column) for path, column in first.items()}
        )
        paths = (folder / shard_name(_SHARD_NAME, name, split, i) for i in itertools.count())
        lengths, size_bytes = _write_shards(itertools.chain([first], records), paths)
        split_infos.append(
            {
                "filepathTemplate": _SHARD_NAME,
                "name": split,
                "numBytes": str(size_bytes),
                "shardLengths": list(map(str, lengths)),
            }
        )
    info = {
        "description": "RLDS episodes, written by acme_explore.",
        "disableShuffling": True,  # Readers then keep the source's order.
        "fileFormat": FILE_FORMAT,
        "moduleName": __name__,
        "name": name,
        "splits": split_infos,
        "version": VERSION,
    }
    metadata = {"acme_explore": {"format_version": FORMAT_VERSION, **origin}}
    for file, content in (FEATURES, description), (METADATA, metadata), (INFO, info):
        (folder / file).write_text(json.dumps(content, indent=2), "utf-8")


def _record(episode: Episode) -> dict[str, np.ndarray]:
    """Returns arrays by their path in the record. Each has a leading axis, of steps or of one."""
    metadata = {**episode.metadata, ENDS_UNOBSERVED: np.array(episode.ends_unobserved)}
    steps = {f"{STEPS}/{path}": column for path, column in episode.rlds_steps().items()}
    return {path: value[None] for path, value in metadata.items() if path != STEPS} | steps


def _write_shards(
    records: Iterable[Mapping[str, np.ndarray]], paths: Iterator[Path]
) -> tuple[list[int], int]:
    """Writes TFRecord files. Returns each file's number of episodes, and the total bytes."""
    lengths: list[int] = []
    size_bytes, examples = 0, map(_serialized, records)
    for first in examples:
        lengths.append(0)
        full_at = size_bytes + _SHARD_BYTES
        with next(paths).open("wb") as file:
            for example in itertools.chain([first], examples):
                tfrecord.write_record(file, example)
                lengths[-1] += 1
                size_bytes += len(example)
                if size_bytes >= full_at:
                    break
    return lengths, size_bytes


def _serialized(record: Mapping[str, np.ndarray]) -> bytes:
    return tfrecord.serialize({path: columns.encode(record[path]) for path in sorted(record)})
