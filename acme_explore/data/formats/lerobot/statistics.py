"""The statistics by which LeRobot's policies normalise each feature."""

import numpy as np

Statistics = dict[str, np.ndarray]

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SAMPLE_VALUES = 10**6  # Of one feature, from which its quantiles over all episodes are taken.
_MIN_SAMPLE_ROWS = 200


class FeatureStatistics:
    """One feature's statistics. An image's are [3, 1, 1], for pixels from 0 to 1."""

    def __init__(self, is_image: bool) -> None:
        self._is_image = is_image
        self._episodes: list[Statistics] = []
        # The sample holds every row whose number is a multiple of the stride.
        self._sample: list[np.ndarray] = []
        self._stride, self._rows = 1, 0

    def add(self, values: np.ndarray) -> Statistics:
        """Adds an episode's rows, and returns their own statistics."""
        count = np.array([len(values)])
        if self._is_image:
            frames = values[:: max(1, len(values) // 100)]
            values = frames.reshape(-1, 3, 1, 1) / 255
        values = values.reshape(len(values), *(values.shape[1:] or (1,))).astype(np.float64)
        self._add_to_sample(values)
        moments = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
        self._episodes.append(moments | {"count": count})
        return self._episodes[-1] | _quantiles(values)

    def overall(self) -> Statistics:
        each = {name: np.stack([e[name] for e in self._episodes]) for name in self._episodes[0]}
        counts = each["count"][:, 0]
        mean = np.average(each["mean"], axis=0, weights=counts)
        variance = np.average(each["std"] ** 2 + (each["mean"] - mean) ** 2, axis=0, weights=counts)
        return {
            "min": each["min"].min(axis=0),
            "max": each["max"].max(axis=0),
            "mean": mean,
            "std": np.sqrt(variance),
            "count": counts.sum(keepdims=True),
            **_quantiles(np.concatenate(self._sample)),
        }

    def _add_to_sample(self, values: np.ndarray) -> None:
        self._sample.append(values[-self._rows % self._stride :: self._stride].copy())
        self._rows += len(values)
        while self._rows // self._stride > max(_MIN_SAMPLE_ROWS, _SAMPLE_VALUES // values[0].size):
            self._sample, self._stride = [np.concatenate(self._sample)[::2]], 2 * self._stride


def _quantiles(values: np.ndarray) -> Statistics:
    found = np.quantile(values, list(_QUANTILES.values()), axis=0)
    return dict(zip(_QUANTILES, found, strict=True))
