"""The policy in NumPy: quicker than JAX for one observation, and all that deployment needs."""

from collections.abc import Mapping

import numpy as np

LOG_STD_RANGE = (-20.0, 2.0)

Weights = Mapping[str, Mapping[str, np.ndarray]]


def mean_action(weights: Weights, observation: np.ndarray) -> np.ndarray:
    return np.tanh(_gaussian(weights, observation)[0])


def sample_action(
    weights: Weights, observation: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    mean, log_std = _gaussian(weights, observation)
    noise = rng.standard_normal(mean.shape, np.float32)
    return np.tanh(mean + np.exp(log_std.clip(*LOG_STD_RANGE)) * noise)


def _gaussian(weights: Weights, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    for index in range(len(weights)):
        layer = weights[f"layer_{index}"]
        x = (np.maximum(x, 0.0) if index else x) @ layer["w"] + layer["b"]
    action_size = x.shape[-1] // 2
    return x[..., :action_size], x[..., action_size:]
