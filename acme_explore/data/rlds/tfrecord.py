"""TFRecord files, and the `tf.train.Example` messages in them, without TensorFlow."""

import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, message, message_factory, text_format

# One feature of an example: bytes, or a flat array of float32 or int64.
Values = Sequence[bytes] | np.ndarray

_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")
_MAX_MESSAGE_BYTES = 2**31 - 1
# Generated code would tie the package to one release of protobuf, so the messages are built here.
# On the wire, the map of features is a list of entries.
_SCHEMA = """
name: "acme_explore/example.proto" package: "rlds" syntax: "proto3"
message_type { name: "Bytes"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Integers"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type { name: "Feature"
  field { name: "bytes_list" number: 1 type: TYPE_MESSAGE type_name: ".rlds.Bytes" }
  field { name: "float_list" number: 2 type: TYPE_MESSAGE type_name: ".rlds.Floats" }
  field { name: "int64_list" number: 3 type: TYPE_MESSAGE type_name: ".rlds.Integers" } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type: TYPE_MESSAGE type_name: ".rlds.Feature" } }
message_type { name: "Features"
  field { name: "feature" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE
          type_name: ".rlds.Entry" } }
message_type { name: "Example"
  field { name: "features" number: 1 type: TYPE_MESSAGE type_name: ".rlds.Features" } }
"""
_MESSAGES = message_factory.GetMessages(
    [text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())]
)


def write_record(file: BinaryIO, record: bytes) -> None:
    for part in _LENGTH.pack(len(record)), record:
        file.write(part)
        file.write(_checksum(part))


def read_records(path: Path, wanted: range, count: int) -> Iterator[bytes]:
    """Yields the `wanted` ones of a file's `count` records, or raises ValueError for damage."""
    with path.open("rb") as file:
        for index in range(wanted.stop):
            (length,) = _LENGTH.unpack(_read_checked(file, _LENGTH.size))
            if length > _MAX_MESSAGE_BYTES:
                raise ValueError(f"a record has {length:,} bytes, and protobuf's limit is 2 GB")
            if index in wanted:
                yield _read_checked(file, length)
            else:
                file.seek(length + _CHECKSUM.size, os.SEEK_CUR)
        if wanted.stop == count and file.read(1):
            raise ValueError(f"it has more than the {count:,} records that are listed for it")


def _read_checked(file: BinaryIO, size: int) -> bytes:
    content, stored = file.read(size), file.read(_CHECKSUM.size)
    if len(stored) < _CHECKSUM.size:
        raise ValueError("it ends before its last record does")
    if stored != _checksum(content):
        raise ValueError("a checksum is wrong")
    return content


def _checksum(content: bytes) -> bytes:
    """Returns the CRC-32C, rotated and offset as the format asks."""
    crc = google_crc32c.value(content)
    return _CHECKSUM.pack(((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def serialize(features: Mapping[str, Values]) -> bytes:
    example = _MESSAGES["rlds.Example"]()
    for key, values in features.items():
        feature = example.features.feature.add(key=key).value
        if not isinstance(values, np.ndarray):
            feature.bytes_list.value.extend(values)
        elif values.dtype.kind == "f":
            # On the wire, a list of floats is one string of their bytes.
            packed = _MESSAGES["rlds.Bytes"](value=[values.astype("<f4", copy=False).tobytes()])
            feature.float_list.MergeFromString(packed.SerializeToString())
        else:
            feature.int64_list.value.extend(values.astype(np.int64).tolist())
    return example.SerializeToString()


class Example:
    """A parsed record. A feature becomes an array only when it is asked for."""

    def __init__(self, record: bytes) -> None:
        try:
            entries = _MESSAGES["rlds.Example"].FromString(record).features.feature
        except message.DecodeError as error:
            raise ValueError("it is no tf.train.Example") from error
        self._features: dict[str, Any] = {entry.key: entry.value for entry in entries}

    def __contains__(self, key: str) -> bool:
        return key in self._features

    def values(self, key: str, kind: str) -> Values:
        """Returns a feature, which must be a `bytes_list`, `float_list` or `int64_list`."""
        feature = self._features.get(key)
        if feature is None or any(field.name != kind for field, _ in feature.ListFields()):
            raise ValueError(f"it has no {kind} there")
        stored = getattr(feature, kind)
        count = len(stored.value)
        if kind == "float_list":
            packed = stored.SerializeToString()
            return np.frombuffer(packed, "<f4", offset=len(packed) - 4 * count)
        return stored.value if kind == "bytes_list" else np.fromiter(stored.value, np.int64, count)
