"""The running moments that standardise the networks' inputs."""

import numpy as np

from acme_explore.networks.numpy_policy import RAW_LIMIT


class Moments:
    def __init__(self, size: int) -> None:
        self._count, self.mean, self.variance = 1e-4, np.zeros(size), np.ones(size)

    def add(self, rows: np.ndarray) -> None:
        rows = rows.clip(-RAW_LIMIT, RAW_LIMIT).astype(np.float64)
        self._count += len(rows)
        share, shift = len(rows) / self._count, rows.mean(axis=0) - self.mean
        self.mean = self.mean + share * shift
        self.variance = (1 - share) * (self.variance + share * shift**2) + share * rows.var(axis=0)

    def weights(self) -> dict[str, np.ndarray]:
        std = np.sqrt(self.variance + 1e-8)
        return {"mean": self.mean.astype(np.float32), "std": std.astype(np.float32)}
