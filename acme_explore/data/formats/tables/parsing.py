"""Parses a table once, into a temporary file of numbers whose rows can be read in any order.

Cells may be as programs print them, or as spreadsheets save them.
"""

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
from acme_explore.data.formats.parquet import NotNumbers, to_numpy
from acme_explore.errors import InputError

_BLANKS = pa.array(["", "na", "n/a", "#n/a", "none", "null"])
_DATE = r"^\d{4}-\d\d-\d\d[ T]"
_REPLACED = {
    r",?\s*(dtype|device)=[^,)]*": "",
    r"(\w+\.)?(array|tensor|float\d*|u?int\d*)\(": "(",
    r"(np\.)?\b(true|yes)_?\b": "1",
    r"(np\.)?\b(false|no)_?\b": "0",
    "\N{MINUS SIGN}": "-",
}
# One number with a decimal comma, or a list of them that spaces or semicolons separate.
_DECIMAL_COMMA = r"^[-+]?\d*,\d+(e[-+]?\d+)?$|\d,\d+(e[-+]?\d+)?[\s;]+[-+]?\d|\d[\s;]+[-+]?\d+,\d"
_IN_BRACKETS = r"^\(\s*[\d.]+(e[-+]?\d+)?\s*\)$"
_THOUSANDS = r"^-?\d{1,3}((\.\d{3})+,|(,\d{3})+\.)\d+$"
# The numbers of some rows, and their cells by column.
Block = tuple[Sequence[int], Mapping[str, pa.Array]]


class CellReader:
    """Converts one table's columns, and checks that they agree on the decimal mark."""

    def __init__(self, table: str) -> None:
        self._table = table
        self._marks: dict[str, str] = {}  # The first cell that has each mark.

    def numbers(self, name: str, cells: pa.Array, rows: Sequence[int]) -> np.ndarray:
        """Returns [N] numbers, or [N, size] for arrays. An empty cell gives NaN.

        Raises:
          NotNumbers: A cell is something else. `rows` are the cells' numbers, for the message.
        """
        if isinstance(cells, pa.DictionaryArray):
            cells = cells.dictionary_decode()
        if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
            return to_numpy(cells)
        cells = pc.utf8_trim_whitespace(cells)
        try:
            values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return self._parsed(name, cells, rows)
        if "." not in self._marks:
            self._note(".", name, cells, pc.match_substring(cells, "."))
        return values

    def check_decimal_marks(self) -> None:
        """Refuses a table with both marks, in which one of them may separate thousands."""
        if len(self._marks) > 1:
            raise InputError(
                f"{self._table} has both decimal points and commas in its numbers: "
                f"{' and '.join(self._marks.values())}. Save it with one decimal mark, and no "
                "separator of thousands."
            )

    def _parsed(self, name: str, cells: pa.Array, rows: Sequence[int]) -> np.ndarray:
        def refuse(where: pa.Array, reason: str) -> None:
            if (place := pc.index(where, True).as_py()) >= 0:
                cell = f"{cells[place].as_py()!r:.80}"
                raise NotNumbers(f"has {cell} in row {rows[place]:,}, which {reason}")

        if pc.all(pc.match_substring_regex(cells, _DATE)).as_py():
            try:
                return to_numpy(cells.cast(pa.timestamp("ns"))) / 1e9
            except pa.ArrowInvalid as error:
                raise NotNumbers("has dates that are not in the form of ISO 8601") from error
        text = pc.utf8_lower(cells)
        text = pc.if_else(pc.is_in(text, _BLANKS), None, text)
        refuse(pc.match_substring(text, "..."), "is an array that was shortened for printing")
        refuse(pc.match_substring_regex(text, _THOUSANDS), "has a separator of thousands")
        refuse(
            pc.match_substring_regex(text, _IN_BRACKETS),
            "is how spreadsheets may show a negative number, in place of a minus sign",
        )
        for pattern, replacement in _REPLACED.items():
            text = pc.replace_substring_regex(text, pattern, replacement)
        has_comma = pc.match_substring_regex(text, _DECIMAL_COMMA)
        has_point = pc.match_substring_regex(text, r"^[-+]?\d*\.\d*(e[-+]?\d+)?$")
        text = pc.if_else(has_comma, pc.replace_substring(text, ",", "."), text)
        text = pc.replace_substring_regex(text, r"[\[\](){};,\s]+", " ")
        lists = pc.split_pattern(pc.utf8_trim_whitespace(text), " ")

        words, owners = lists.flatten(), pc.list_parent_indices(lists)
        is_number = pc.match_substring_regex(
            words, r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)$"
        )
        places = pa.array(np.arange(len(cells)))
        refuse(pc.is_in(places, owners.filter(pc.invert(is_number))), "is not a number")
        sizes = pc.list_value_length(lists)
        size = next(iter(sizes.drop_null()[:1].to_pylist()), 1)
        refuse(pc.not_equal(sizes, size), f"does not have {size} values, as the rows above do")

        self._note(",", name, cells, has_comma)
        self._note(".", name, cells, has_point)
        values = np.full((len(cells), size), np.nan)
        numbers = pc.utf8_ltrim(words, "+").cast(pa.float64()).to_numpy()
        values[to_numpy(pc.is_valid(lists))] = numbers.reshape(-1, size)
        return values[:, 0] if size == 1 else values

    def _note(self, mark: str, name: str, cells: pa.Array, where: pa.Array) -> None:
        if (place := pc.index(where, True).as_py()) >= 0:
            self._marks.setdefault(mark, f"{cells[place].as_py()!r:.80} in `{name}`")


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
