"""Turns a table's cells into numbers, as programs print them and as spreadsheets save them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
