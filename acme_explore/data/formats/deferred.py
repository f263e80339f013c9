"""`Deferred`: an array whose shape is known before its rows are read."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class Deferred:
    """An array that calls `read(start, stop)` for its rows when it is sliced."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[int, int], np.ndarray]

    def __getitem__(self, rows: Any) -> np.ndarray:
        start, stop, _ = (slice(None) if rows is ... else rows).indices(self.shape[0])
        return self.read(start, stop)


def rows_of(array: Any, first: int, count: int) -> Deferred:
    """Returns `count` rows of an array from row `first`, unread."""
    return Deferred(
        (count, *array.shape[1:]),
        array.dtype,
        lambda start, stop: array[first + start : first + stop],
    )
