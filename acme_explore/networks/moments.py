"""Running moments, in NumPy or in compiled code."""

from typing import Any, NamedTuple

import numpy as np


class RunningMeanStd(NamedTuple):
    """The mean and variance of the values seen so far. `rows` is their count."""

    rows: Any
    mean: Any
    variance: Any

    @classmethod
    def init(cls, *shape: int, dtype: type = np.float32) -> "RunningMeanStd":
        """Returns mean 0 and variance 1 with a tiny count, which the first values outweigh."""
        return cls(dtype(1e-4), np.zeros(shape, dtype), np.ones(shape, dtype))

    def updated(self, values: Any) -> "RunningMeanStd":
        """Returns the moments with [N, *shape] more values included."""
        count = self.rows + len(values)
        weight, shift = len(values) / count, values.mean(axis=0) - self.mean
        variance = (1 - weight) * (self.variance + weight * shift**2) + weight * values.var(axis=0)
        return RunningMeanStd(count, self.mean + weight * shift, variance)

    @property
    def std(self) -> Any:
        return (self.variance + 1e-8) ** 0.5
