"""`Episode`: one RLDS episode, held as an array for each field."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

FLAGS = ("is_first", "is_last", "is_terminal")
LABELS = ("reward", "discount")
RECORDED_IN = "recorded_in"  # Metadata: the environment, in data that this package recorded.
# Metadata: whether the recorded episode goes on after a gap, so that this end is no outcome.
CUT_AT_GAP = "cut_at_gap"
_SUCCESS_NAMES = ("success", "successes", "is_success", "succeed", "successful")
# The task's own success, and the operator's button. Either one counts.
GYM_HIL_SUCCESSES = ("succeed", "next.success")
T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Episode:
    """An episode whose step t holds an observation, the action taken, and the resulting reward.

    T + 1 steps make T transitions. A discount of 0 says that the task ended; a time limit leaves
    the discount at 1.

    Attributes:
      columns: [T + 1, ...] arrays by path: `observation`, or entries such as `observation/state`;
        `action`, `reward` and `discount` where the data has them; and any others.
      ends_unobserved: The last step's action and labels are real, but the source did not record
        what followed. Otherwise only the last step's observation counts.
      end_flagged: The source marks this episode's end. If not, the episode counts as truncated.
      metadata: Arrays that describe the whole episode, by path.
    """

    columns: Mapping[str, np.ndarray]
    ends_unobserved: bool = False
    end_flagged: bool = True
    metadata: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)

    @property
    def steps(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def transitions(self) -> int:
        return self.steps - 1

    @property
    def rows(self) -> int:
        """The rows that the episode takes in a flat file: its actions, with or without outcome."""
        return self.transitions + self.ends_unobserved

    @property
    def terminated(self) -> bool:
        """Whether the last action ended the task, as opposed to a time limit."""
        discount = self.columns.get("discount")
        return bool(discount is not None and self.rows and discount[self.rows - 1] == 0)

    @property
    def total_reward(self) -> float:
        return float(self.columns["reward"][: self.rows].sum(dtype=np.float64))

    def with_columns(self, columns: Mapping[str, np.ndarray]) -> "Episode":
        return dataclasses.replace(self, columns=columns)

    def replacing(self, name: str, entries: Mapping[str, np.ndarray]) -> "Episode":
        """Returns the episode with `entries`, as `entries_of` gives them, in place of `name`."""
        others = {path: c for path, c in self.columns.items() if root(path) != name}
        return self.with_columns({**others, **under(name, entries)})

    def segment(self, start: int, stop: int) -> "Episode":
        """Returns the steps from `start` up to `stop`, as an episode of their own."""
        columns = {path: column[start:stop] for path, column in self.columns.items()}
        if stop >= self.steps:
            return self.with_columns(columns)
        taken = (path for path in columns if root(path) in ("action", *LABELS))
        columns |= {path: pad_last_step(columns[path][:-1]) for path in taken}
        return Episode(columns, metadata=self.metadata)

    def rlds_steps(self) -> dict[str, np.ndarray]:
        """Returns the columns with RLDS's three flags."""
        index = np.arange(self.steps)
        is_last = index == self.transitions
        # RLDS's flag is about the last observation, so an unobserved ending cannot carry it.
        is_terminal = is_last & (self.terminated and not self.ends_unobserved)
        return {
            **self.columns,
            "is_first": index == 0,
            "is_last": is_last,
            "is_terminal": is_terminal,
        }


@functools.lru_cache(4096)
def root(path: str) -> str:
    """Returns the field of a path, such as `observation` for `observation/state`."""
    return path.partition("/")[0]


def entries_of(columns: Mapping[str, T], name: str) -> dict[str, T]:
    """Returns the entries of a dict field such as `observation`. A plain array has the key ""."""
    return {path.partition("/")[2]: c for path, c in columns.items() if root(path) == name}


def under(name: str, entries: Mapping[str, T]) -> dict[str, T]:
    """Returns `entries` by their full paths under the field `name`. This inverts `entries_of`."""
    return {f"{name}/{key}" if key else name: column for key, column in entries.items()}


def is_success_flag(path: str) -> bool:
    """Returns whether a path such as `success` or `infos/next.success` names a flag of success."""
    is_seen = root(path).removeprefix("next_").startswith(("obs", "act"))
    return path.replace(".", "/").rpartition("/")[2].lower() in _SUCCESS_NAMES and not is_seen


def is_numeric(column: Any) -> bool:
    return column.dtype.kind in "biuf"


def describe(column: Any) -> str:
    """Returns the type and shape of one step's value, as in `float32 (29,)`."""
    return f"{column.dtype if is_numeric(column) else 'text'} {column.shape[1:]}"


def text(value: str) -> np.ndarray:
    """Returns a string as a scalar array of bytes, the form that columns and metadata use."""
    return np.array(value.encode(errors="replace"), object)


def pad_last_step(column: np.ndarray) -> np.ndarray:
    """Extends a column of T transitions with the zero that RLDS's last step holds."""
    filler = np.full((1, *column.shape[1:]), 0 if is_numeric(column) else b"", column.dtype)
    return np.concatenate([column, filler])
