"""Kernel density estimates (KDE) in NumPy. A fit is plain arrays, published with the weights."""

import math
from typing import NamedTuple

import numpy as np

from acme_explore.networks.numpy_mlp import Weights

_BLOCK_PAIRS = 2**16  # The distances computed at once. This many fit in the CPU's cache.
_NEGLIGIBLE = -80.0  # Lower exponents give subnormal numbers, which are slow.


def fit(goals: np.ndarray) -> dict[str, np.ndarray]:
    """Returns [N, size] goals as standardised `points`, with their `mean` and `scale`."""
    by_dimension = np.ascontiguousarray(goals.T)  # NumPy sums along a long axis much faster.
    mean, scale = by_dimension.mean(axis=1), by_dimension.std(axis=1) + 1e-4
    return {"points": (goals - mean) / scale, "mean": mean, "scale": scale}


def standardised(fitted: Weights, goals: np.ndarray) -> np.ndarray:
    return (goals - fitted["mean"]) / fitted["scale"]


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the [M, N] squared distances between [M, size] and [N, size] points."""
    return _as_rows(first) @ _as_columns(second)


class Kernel(NamedTuple):
    """A `gaussian` or `exponential` kernel. Its bandwidth is in the standardised space."""

    name: str
    bandwidth: float

    def log_density(self, fitted: Weights, goals: np.ndarray) -> np.ndarray:
        """Returns the [M] log-densities of [M, size] goals, in the standardised space."""
        count, size = fitted["points"].shape
        unit = self.bandwidth * (math.sqrt(2) if self.name == "gaussian" else 1)
        rows = _as_rows(standardised(fitted, goals) / unit)
        columns, block = _as_columns(fitted["points"] / unit), max(1, _BLOCK_PAIRS // count)
        starts = range(0, len(rows), block)
        sums = [self._log_sum_exp(rows[i : i + block] @ columns) for i in starts]
        return np.concatenate(sums) - math.log(count) - self._log_normalizer(size)

    def entropy(self, fitted: Weights, samples: int, rng: np.random.Generator) -> float:
        """Returns a Monte Carlo estimate of the KDE's entropy, in the goals' own units."""
        points = fitted["points"][rng.integers(len(fitted["points"]), size=samples)]
        noise = rng.standard_normal(points.shape)
        if self.name == "exponential":
            lengths = rng.gamma(points.shape[1], size=(samples, 1))
            noise *= lengths / np.linalg.norm(noise, axis=1, keepdims=True)
        goals = fitted["mean"] + fitted["scale"] * (points + self.bandwidth * noise)
        log_density = self.log_density(fitted, goals.astype(points.dtype))
        return float(np.log(fitted["scale"]).sum() - log_density.mean())

    def _log_sum_exp(self, energy: np.ndarray) -> np.ndarray:
        """Returns each row's log kernel sum, from squared distances that it may overwrite."""
        if self.name == "exponential":
            energy = np.sqrt(np.maximum(energy, 0))
        lowest = energy.min(axis=1, keepdims=True)
        exponents = np.maximum(np.subtract(lowest, energy, out=energy), _NEGLIGIBLE, out=energy)
        ones = np.ones(energy.shape[1], energy.dtype)
        return np.log(np.exp(exponents, out=exponents) @ ones) - lowest[:, 0]

    def _log_normalizer(self, size: int) -> float:
        scale = size * math.log(self.bandwidth)
        if self.name == "gaussian":
            return scale + size / 2 * math.log(2 * math.pi)
        ball = size / 2 * math.log(math.pi) - math.lgamma(size / 2 + 1)
        return scale + ball + math.lgamma(size + 1)


def _as_rows(points: np.ndarray) -> np.ndarray:
    """Returns a matrix whose product with `_as_columns` holds all the squared distances."""
    squares = np.einsum("ij,ij->i", points, points)
    return np.column_stack([-2 * points, squares, np.ones_like(squares)])


def _as_columns(points: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", points, points)
    return np.vstack([points.T, np.ones_like(squares), squares])
