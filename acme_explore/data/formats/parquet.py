"""Reads Parquet columns a few rows at a time, and converts between Arrow's arrays and NumPy's."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_BATCH_ROWS = 128  # A row can hold an image.


class NotNumbers(ValueError):
    """A column is not numbers of one shape. The message completes a sentence about the column."""


def open_parquet(path: Path) -> pq.ParquetFile:
    # With no buffer, Arrow holds a whole column of a row group, which can be the whole file.
    return pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)


class ParquetRows:
    """Reads ranges of a file's rows, column by column. Only forward reads are fast."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: pq.ParquetFile | None = None
        # For each column: the batches to come, the last one read, and the number of its first row.
        self._cursors: dict[str, tuple[Iterator[pa.RecordBatch], pa.Array, int]] = {}

    def read(self, column: str, start: int, stop: int) -> pa.Array:
        self._file = self._file or open_parquet(self.path)
        if column not in self._cursors or start < self._cursors[column][2]:
            batches = self._file.iter_batches(_BATCH_ROWS, columns=[column], use_threads=False)
            self._cursors[column] = batches, next(batches).column(column), 0
        batches, current, first = self._cursors[column]
        pieces = []
        while True:
            if start < first + len(current):
                pieces.append(current[max(0, start - first) : stop - first])
            if stop <= first + len(current):
                break
            first, current = first + len(current), next(batches).column(column)
        self._cursors[column] = batches, current, first
        return pa.concat_arrays(pieces)

    def close(self) -> None:
        self._cursors.clear()
        if self._file:
            self._file.close()


def to_numpy(column: pa.Array) -> np.ndarray:
    """Returns a column of numbers, or of equally long lists of them. An empty number is NaN."""
    shape = [len(column)]
    while True:
        if isinstance(column, pa.ExtensionArray):
            column = column.storage
        if isinstance(column, pa.DictionaryArray):
            column = column.dictionary_decode()
        if not isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            break
        lengths = pc.unique(pc.list_value_length(column)).to_pylist()
        if len(lengths) != 1 or not lengths[0]:
            raise NotNumbers("has lists that are empty, or differ in length")
        shape.append(lengths[0])
        column = column.flatten()
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        column = column.cast(pa.int64())
    elif pa.types.is_decimal(kind):
        column = column.cast(pa.float64())
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        raise NotNumbers(f"holds {kind}, not numbers")
    if column.null_count and not pa.types.is_floating(column.type):
        column = column.cast(pa.float64(), safe=False)
    return column.to_numpy(zero_copy_only=False).reshape(shape)


def from_numpy(values: np.ndarray) -> pa.Array:
    """Returns rows as Hugging Face stores them: a vector has a fixed size, and more axes nest."""
    column = pa.array(values.ravel())
    if values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(column, values.shape[1])
    for size in itertools.islice(reversed(values.shape), values.ndim - 1):
        column = pa.ListArray.from_arrays(np.arange(0, len(column) + 1, size, np.int32), column)
    return column
