"""Compares two methods by the difference of their means over seeds."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple


class Difference(NamedTuple):
    """The first method's mean minus the second's, and that difference's standard error."""

    mean: float
    standard_error: float

    @property
    def clearly_above_zero(self) -> bool:
        return self.mean > 2 * self.standard_error

    @property
    def clearly_below_zero(self) -> bool:
        return self.mean < -2 * self.standard_error


def difference(first: Sequence[float], second: Sequence[float]) -> Difference:
    """Returns the difference of two methods' results, one per seed, taken as independent."""
    variance = sum(statistics.variance(values) / len(values) for values in (first, second))
    return Difference(statistics.mean(first) - statistics.mean(second), math.sqrt(variance))
