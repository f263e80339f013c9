"""Running moments, in NumPy or in compiled code."""

from typing import Any, NamedTuple

import numpy as np


class RunningMeanStd(NamedTuple):
    rows: Any
    mean: Any
    variance: Any

    @classmethod
    def init(cls, *shape: int, dtype: type = np.float32) -> "RunningMeanStd":
        return cls(dtype(1e-4), np.zeros(shape, dtype), np.ones(shape, dtype))

    def updated(self, values: Any) -> "RunningMeanStd":
        """Takes [N, *shape] values."""
        rows = self.rows + len(values)
        share, shift = len(values) / rows, values.mean(axis=0) - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * values.var(axis=0)
        return RunningMeanStd(rows, self.mean + share * shift, variance)

    @property
    def std(self) -> Any:
        return (self.variance + 1e-8) ** 0.5
