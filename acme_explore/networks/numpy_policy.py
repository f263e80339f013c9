"""The policy in NumPy: quicker than JAX for one observation, and all that deployment needs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_explore.networks.frames import convolution_name, convolve, split_frames

LOG_STD_RANGE = (-20.0, 2.0)

_NORM_EPSILON = 1e-5  # Haiku's.

Weights = Mapping[str, Any]  # `layer_0` onwards and, for pixels, an `encoder`.


def layer_count(weights: Weights) -> int:
    return len(weights) - ("encoder" in weights)


def mean_action(weights: Weights, observation: np.ndarray) -> np.ndarray:
    return np.tanh(_gaussian(weights, observation)[0])


def sample_action(
    weights: Weights, observation: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    action_size = len(weights[f"layer_{layer_count(weights) - 1}"]["b"]) // 2
    noise = rng.standard_normal((*observation.shape[:-1], action_size), np.float32)
    return noisy_action(weights, observation, noise)


def noisy_action(weights: Weights, observation: np.ndarray, noise: np.ndarray) -> np.ndarray:
    mean, log_std = _gaussian(weights, observation)
    low, high = LOG_STD_RANGE  # `clip` takes several times as long on one row.
    return np.tanh(mean + np.exp(np.minimum(np.maximum(log_std, low), high)) * noise)


def _gaussian(weights: Weights, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if "encoder" in weights:
        x = _encoded(weights["encoder"], x)
    for index in range(layer_count(weights)):
        layer = weights[f"layer_{index}"]
        x = np.matmul(np.maximum(x, 0.0, out=x) if index else x, layer["w"])
        x += layer["b"]
    action_size = x.shape[-1] // 2
    return x[..., :action_size], x[..., action_size:]


def _encoded(encoder: Weights, observation: np.ndarray) -> np.ndarray:
    images, state = split_frames(observation, encoder["cameras"].tolist(), int(encoder["stack"]))
    features = []
    for camera, image in enumerate(images):
        x = image.reshape(-1, *image.shape[-3:]) / np.float32(255)
        for index in range(len(encoder["convolutions"]) // len(images)):
            layer = encoder["convolutions"][convolution_name(camera, index)]
            x = np.maximum(convolve(x, layer["w"]) + layer["b"], 0.0)
        features.append(x.reshape(*observation.shape[:-1], -1))
    x = np.concatenate(features, axis=-1) @ encoder["projection"]["w"] + encoder["projection"]["b"]
    x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + _NORM_EPSILON)
    x = np.tanh(x * encoder["norm"]["scale"] + encoder["norm"]["offset"])
    return np.concatenate([x, state], axis=-1)
