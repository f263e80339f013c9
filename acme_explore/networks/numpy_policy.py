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
    action_size = len(weights[f"layer_{len(weights) - 1}"]["b"]) // 2
    noise = rng.standard_normal((*observation.shape[:-1], action_size), np.float32)
    return noisy_action(weights, observation, noise)


def noisy_action(weights: Weights, observation: np.ndarray, noise: np.ndarray) -> np.ndarray:
    mean, log_std = _gaussian(weights, observation)
    low, high = LOG_STD_RANGE  # `clip` takes several times as long on one row.
    return np.tanh(mean + np.exp(np.minimum(np.maximum(log_std, low), high)) * noise)


def _gaussian(weights: Weights, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    for index in range(len(weights)):
        layer = weights[f"layer_{index}"]
        x = np.matmul(np.maximum(x, 0.0, out=x) if index else x, layer["w"])
        x += layer["b"]
    action_size = x.shape[-1] // 2
    return x[..., :action_size], x[..., action_size:]
