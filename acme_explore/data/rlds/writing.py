"""Writes episodes as a TFDS dataset, one episode in memory at a time.

TFDS's own writer encodes step by step and holds an unshuffled split in memory. This one writes the
same records from whole columns.
"""

import itertools
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from acme_explore.data.episode import Episode, is_numeric
from acme_explore.envs.spec import is_image
from acme_explore.errors import InputError

FORMAT_VERSION = 1
VERSION = tfds.core.Version("1.0.0")
ENDS_UNOBSERVED = "ends_unobserved"
_SHARD_BYTES = 256 * 2**20
_SHARD_NAME = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_INDEX}"


def write_dataset(
    folder: Path, name: str, splits: Mapping[str, Iterable[Episode]], origin: Mapping[str, Any]
) -> None:
    """Fills an empty folder. `origin` says what the data was made from, in metadata.json."""
    features, split_infos = None, []
    for split, episodes in splits.items():
        records = map(_record, episodes)
        first = next(records)
        features = features or _features(first)
        template = tfds.core.ShardedFileTemplate(
            data_dir=folder, template=_SHARD_NAME, dataset_name=name, split=split,
            filetype_suffix="tfrecord",
        )  # fmt: skip
        lengths, size_bytes = _write_shards(itertools.chain([first], records), template)
        split_infos.append(tfds.core.SplitInfo(split, lengths, size_bytes, template))

    info = tfds.core.DatasetInfo(
        builder=tfds.core.DatasetIdentity(name, VERSION, str(folder), module_name=__name__),
        description="RLDS episodes, written by acme_explore.",
        features=features,
        disable_shuffling=True,  # Readers then keep the source's order.
        metadata=tfds.core.MetadataDict(acme_explore={"format_version": FORMAT_VERSION, **origin}),
    )
    info.set_file_format("tfrecord")
    info.set_splits(tfds.core.SplitDict(split_infos))
    info.write_to_directory(folder)


def _record(episode: Episode) -> dict[str, np.ndarray]:
    """Returns arrays by their path in the record. Each has a leading axis, of steps or of one."""
    metadata = {**episode.metadata, ENDS_UNOBSERVED: np.array(episode.ends_unobserved)}
    steps = {f"steps/{path}": column for path, column in episode.rlds_steps().items()}
    return {path: value[None] for path, value in metadata.items() if path != "steps"} | steps


def _encoding(column: np.ndarray) -> str:
    """Returns a column's TFDS encoding. TFDS rounds float64 to float32 unless it stores bytes."""
    if is_image(column.dtype, column.shape[1:]):
        return "zlib"
    return "bytes" if column.dtype == np.float64 else "none"


def _features(record: Mapping[str, np.ndarray]) -> tfds.features.FeaturesDict:
    nested: dict[str, Any] = {}
    for path, column in record.items():
        *parents, last = path.split("/")
        branch = nested
        for parent in parents:
            branch = branch.setdefault(parent, {})
            if not isinstance(branch, dict):
                raise InputError(f"`{parent}` is both an array and a dict. Rename one of them.")
        dtype = column.dtype if is_numeric(column) else np.str_
        branch[last] = tfds.features.Tensor(
            shape=column.shape[1:], dtype=dtype, encoding=_encoding(column)
        )
    return tfds.features.FeaturesDict(nested | {"steps": tfds.features.Dataset(nested["steps"])})


def _write_shards(records: Iterable[Mapping], template: Any) -> tuple[list[int], int]:
    """Writes TFRecord files. Returns each file's number of episodes, and the total bytes."""
    lengths: list[int] = []
    size_bytes, examples = 0, map(_serialized, records)
    for first in examples:
        path = template.sharded_filepath(shard_index=len(lengths), num_shards=None)
        lengths.append(0)
        full_at = size_bytes + _SHARD_BYTES
        try:
            with tf.io.TFRecordWriter(str(path)) as writer:
                for example in itertools.chain([first], examples):
                    writer.write(example)
                    lengths[-1] += 1
                    size_bytes += len(example)
                    if size_bytes >= full_at:
                        break
        except tf.errors.OpError as error:
            raise OSError(None, error.message) from error
    return lengths, size_bytes


def _serialized(record: Mapping[str, np.ndarray]) -> bytes:
    example = tf.train.Example()
    for path, column in record.items():
        feature, encoding = example.features.feature[path], _encoding(column)
        if encoding == "zlib":
            feature.bytes_list.value.extend(zlib.compress(row.tobytes(), 1) for row in column)
        elif encoding == "bytes":
            rows = np.ascontiguousarray(column).reshape(len(column), -1)
            feature.bytes_list.value.extend(rows.view(f"V{rows[0].nbytes}").ravel().tolist())
        elif not is_numeric(column):
            feature.bytes_list.value.extend(column.ravel())
        elif column.dtype.kind == "f":
            # On the wire, a list of floats is one string of their bytes.
            packed = tf.train.BytesList(value=[column.astype("<f4", copy=False).tobytes()])
            feature.float_list.MergeFromString(packed.SerializeToString())
        else:
            feature.int64_list.value.extend(column.astype(np.int64).ravel().tolist())
    return example.SerializeToString()
