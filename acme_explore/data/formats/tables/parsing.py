"""Parses a table once, into a temporary file of numbers whose rows can be read in any order."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acme_explore.data import limits
from acme_explore.data.formats.folders import natural_order
from acme_explore.data.formats.parquet import NotNumbers
from acme_explore.data.formats.tables.cells import CellReader
from acme_explore.errors import InputError

# The numbers of some rows, and their cells by column.
Block = tuple[Sequence[int], Mapping[str, pa.Array]]


@dataclasses.dataclass(frozen=True)
class Parsed:
    """A table's numbers.

    Attributes:
      columns: [N, ...] arrays by name, mapped from the file. The episodes' labels become ranks.
      numbers: [N] the number of each row, for messages.
      left_out: The optional columns that are not numbers.
    """

    columns: dict[str, np.ndarray]
    numbers: np.ndarray
    left_out: list[str]


def parse(
    table: str, blocks: Iterable[Block], *, episode: str | None, optional: Collection[str]
) -> Parsed:
    """Returns a table's numbers. `episode` is a column of labels, which may be text."""
    cells, labels, left_out = CellReader(table), dict[str, int](), dict[str, None]()
    record: np.dtype | None = None
    with _temporary_file() as file:
        for rows, block in blocks:
            values = {"": np.asarray(rows, np.int64)}
            for name, column in block.items():
                try:
                    if name == episode:
                        values[name] = _codes(column, labels, rows)
                    elif name not in left_out:
                        values[name] = _alike(cells.numbers(name, column, rows), record, name, rows)
                except NotNumbers as error:
                    if name not in optional:
                        raise InputError(
                            f"{table}: `{name}` {error}. Mend it, or choose other columns with "
                            "prior_observation_keys, prior_action_keys or prior_columns."
                        ) from error
                    left_out[name] = None
            cells.check_decimal_marks()
            if record is None:
                record = np.dtype([(f"_{n}", v.dtype, v.shape[1:]) for n, v in values.items()])
            records = np.zeros(len(rows), record)
            for name, array in values.items():
                records[f"_{name}"] = array
            limits.check_source_size(file.tell() + records.nbytes, table)
            with _writing():
                file.write(records.tobytes())
                file.flush()
        if record is None:
            raise InputError(f"{table} is empty: it has no rows under its column names.")
        stored = np.memmap(file, record, "r").view(np.ndarray)

    names = [name[1:] for name in record.names or () if name[1:] not in left_out]
    columns = {name: stored[f"_{name}"] for name in names}
    if episode:
        ranks = np.argsort([labels[label] for label in sorted(labels, key=natural_order)])
        columns[episode] = ranks[columns[episode]]
    return Parsed(columns, columns.pop(""), list(left_out))


def _codes(column: pa.Array, labels: dict[str, int], rows: Sequence[int]) -> np.ndarray:
    """Returns a number for each label, and adds the new ones to `labels`."""
    if pa.types.is_nested(column.type):
        raise NotNumbers("has lists, not one label in each row")
    text = pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
    if (place := pc.index(text, "").as_py()) >= 0:
        raise NotNumbers(f"is empty in row {rows[place]:,}")
    encoded = text.dictionary_encode()
    codes = [labels.setdefault(label, len(labels)) for label in encoded.dictionary.to_pylist()]
    return np.array(codes, np.int64)[encoded.indices.to_numpy()]


def _alike(
    values: np.ndarray, record: np.dtype | None, name: str, rows: Sequence[int]
) -> np.ndarray:
    """Returns `values`, after checking that they fit the column as the first block had it."""
    if record is None:
        return values
    kind, where = record[f"_{name}"], f"from row {rows[0]:,} to {rows[-1]:,}"
    if not np.can_cast(values.dtype, kind.base):
        raise NotNumbers(f"has an empty cell, {where}")
    if values.shape[1:] == kind.shape:
        return values
    if np.isnan(values).all():
        return np.full((len(values), *kind.shape), np.nan)
    raise NotNumbers(f"has cells of shape {values.shape[1:]} {where}, and {kind.shape} above")


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}. Free "
            "some space, or set TMPDIR to another folder."
        ) from error


def _temporary_file() -> IO[bytes]:
    with _writing():
        return tempfile.TemporaryFile()
