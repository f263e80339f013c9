"""Finds the delimiter and the column names of a CSV file, and reads its rows."""

import contextlib
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from acme_explore.data.formats.fields import UnknownLayout
from acme_explore.errors import InputError

_DELIMITERS = "\t;,|"
_SAMPLE_CHARACTERS = 2**20
_SAMPLE_ROWS = 50
_NAME = re.compile(r"(?!(true|false|yes|no|nan|inf|none)$|\w+\(\[)[^\W\d]", re.IGNORECASE)
_NUMBER = re.compile(r"(\w+\()?[\[( ]*[-+\N{MINUS SIGN}]?[.,]?\d")


@dataclasses.dataclass(frozen=True)
class CsvFile:
    """A table in a text file.

    Attributes:
      names: The name of each column. One with no name, such as pandas' index, has "".
      rows_above: The number of rows above the names, such as a title.
    """

    path: Path
    delimiter: str
    names: list[str]
    rows_above: int

    def blocks(self, rows: int) -> Iterator[tuple[list[int], list[str]]]:
        """Yields up to `rows` rows at a time: their numbers, and their cells end to end.

        Blank rows are skipped, and the numbers are those that a spreadsheet shows. Arrow's reader
        would be quicker, but takes neither a space before a quote nor rows of several widths.
        """
        width, number = len(self.names), self.rows_above + 1
        numbers: list[int] = []
        cells: list[str] = []
        with _open(self.path) as file:
            below = itertools.islice(_split(file, self.delimiter), number, None)
            try:
                for number, row in enumerate(below, self.rows_above + 2):
                    if _is_blank(row):
                        continue
                    numbers.append(number)
                    cells += row if len(row) == width else self._without_padding(row, number)
                    if len(numbers) == rows:
                        yield numbers, cells
                        numbers, cells = [], []
            except csv.Error as error:
                raise InputError(
                    f"{self.path} cannot be read after row {number:,}: {error}. Look there for a "
                    "quote that is not closed."
                ) from error
        if numbers:
            yield numbers, cells

    def _without_padding(self, row: list[str], number: int) -> list[str]:
        width = len(self.names)
        if len(row) < width or not _is_blank(row[width:]):
            raise InputError(
                f"{self.path}: row {number:,} has {len(row)} cells, and there are {width} column "
                "names. Mend a row that is truncated, and put quotes around a cell that holds "
                f"{self.delimiter!r} or a line break."
            )
        return row[:width]


def find_table(path: Path) -> CsvFile | None:
    """Returns the table in a file, or None if the file does not look like one.

    The names are the row that has the most words, preferably over a row of its own width.
    """
    with path.open("rb") as content:
        if b"\0" in content.read(_SAMPLE_CHARACTERS):
            return None
    with _open(path) as file:
        sample = file.read(_SAMPLE_CHARACTERS)
    candidates, has_numbers_only = [], False
    for delimiter in _DELIMITERS:
        rows = _first_rows(sample, delimiter)
        are_numbers = [[bool(_NUMBER.match(cell)) for cell in row] for _, row in rows]
        has_numbers_only |= bool(rows) and all(len(row) > 1 and all(row) for row in are_numbers)
        for place, (index, row) in enumerate(rows):
            names = _trimmed([cell.lstrip("#").strip() for cell in row])
            words = sum(bool(_NAME.match(name)) for name in names)
            if words > 1 and (len(rows) == 1 or any(map(any, are_numbers[place + 1 :]))):
                below = rows[min(place + 1, len(rows) - 1)][1]
                fits = len(_trimmed(below)) <= len(names) <= len(below)
                candidates.append(((fits, words), CsvFile(path, delimiter, names, index)))
    if has_numbers_only and not candidates:
        raise UnknownLayout(
            f"{path} has no row of column names. Add one, such as episode,obs_0,obs_1,action."
        )
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


@contextlib.contextmanager
def _open(path: Path) -> Iterator[IO[str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        around = error.object[max(0, error.start - 12) : error.end + 12]
        raise UnknownLayout(
            f"{path} is in no known format, or is text that is not UTF-8: it has {around!r}. Save "
            "a table as CSV in UTF-8."
        ) from error


def _split(file: IO[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(file, delimiter=delimiter, skipinitialspace=True)


def _first_rows(sample: str, delimiter: str) -> list[tuple[int, list[str]]]:
    rows = enumerate(_split(io.StringIO(sample, newline=""), delimiter))
    try:
        return list(itertools.islice((r for r in rows if not _is_blank(r[1])), _SAMPLE_ROWS))
    except csv.Error:
        return []


def _is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def _trimmed(cells: list[str]) -> list[str]:
    """Returns a row without the empty cells that a spreadsheet adds at its end."""
    return cells[: max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)]
