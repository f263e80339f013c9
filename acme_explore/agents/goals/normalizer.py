"""The running moments that standardise the networks' inputs."""

import numpy as np

from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.numpy_policy import RAW_LIMIT


class Normalizer:
    """Tracks the mean and standard deviation of [N, size] inputs, for `normalized` to apply."""

    def __init__(self, size: int) -> None:
        self._moments = RunningMeanStd.init(size, dtype=np.float64)

    def add(self, inputs: np.ndarray) -> None:
        clipped = inputs.clip(-RAW_LIMIT, RAW_LIMIT)
        self._moments = self._moments.updated(clipped.astype(np.float64))

    def weights(self) -> dict[str, np.ndarray]:
        return {name: getattr(self._moments, name).astype(np.float32) for name in ("mean", "std")}
