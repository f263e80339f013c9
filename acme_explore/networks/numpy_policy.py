"""Policies in NumPy, as actors, the evaluator and exported files run them.

Beside an MLP's layers, the weights may hold:
  encoder: Convolutions, for pixels.
  inputs: The `columns` of the observation that are read, and their `mean` and `std`.
  filter: The running `mean` and `std` of whole observations, for `filtered`.
  columns: The columns that are read, in weights that have no `inputs`.
  scales: The `mean` and `std` of the prior's observations, for `standardized`.
  head: What the outputs mean. By default a Gaussian's mean, then its log standard deviation.

An ensemble's layers have a leading axis of members.
"""

import enum
from typing import Any

import numpy as np

from acme_explore.networks.frames import convolution_name, convolve, split_frames
from acme_explore.networks.numpy_mlp import Weights, forward, layer_norm

LOG_STD_RANGE = (-20.0, 2.0)
RAW_LIMIT, NORMAL_LIMIT, FILTER_LIMIT = 200.0, 5.0, 10.0
_KNEE = 3.0  # The standard deviations beyond which `standardized` grows logarithmically.


class Head(enum.IntEnum):
    """What a policy's outputs mean. Exported policies store these values."""

    GAUSSIAN = 0
    DETERMINISTIC = 1
    ACTION_VALUES = 2  # Or logits.
    UNSQUASHED = 3  # A Gaussian with no tanh. The environment clips its actions.


def is_ensemble(weights: Weights) -> bool:
    return weights["layer_0"]["w"].ndim == 3


def normalized(inputs: Weights, x: Any) -> Any:
    """Clips `x`, normalizes it by `inputs`, and clips it again. Takes NumPy or JAX arrays."""
    x = (x.clip(-RAW_LIMIT, RAW_LIMIT) - inputs["mean"]) / inputs["std"]
    return x.clip(-NORMAL_LIMIT, NORMAL_LIMIT)


def filtered(moments: Weights, observation: Any) -> Any:
    """Normalizes an observation by running moments, and clips it. Takes NumPy or JAX arrays."""
    return ((observation - moments["mean"]) / moments["std"]).clip(-FILTER_LIMIT, FILTER_LIMIT)


def standardized(xp: Any, scales: Weights, observation: Any) -> Any:
    """Returns the observation in standard deviations from the prior data's mean.

    Far outside the data the result grows logarithmically. Unlike clipping, that keeps distant
    states distinct. `xp` is NumPy or `jax.numpy`.
    """
    return _KNEE * xp.arcsinh((observation - scales["mean"]) / (_KNEE * scales["std"]))


def network_input(weights: Weights, observation: np.ndarray) -> np.ndarray:
    """Returns the MLP's input: the observation, preprocessed as the weights specify."""
    if "encoder" in weights:
        return _encoded(weights["encoder"], observation)
    if "inputs" in weights:
        return normalized(weights["inputs"], observation[..., weights["inputs"]["columns"]])
    if "scales" in weights:
        return standardized(np, weights["scales"], observation)
    if "filter" in weights:
        observation = filtered(weights["filter"], observation)
    return observation[..., weights["columns"]] if "columns" in weights else observation


def outputs(weights: Weights, observation: np.ndarray) -> np.ndarray:
    """Returns [..., size] values, or an ensemble's [..., members, size]."""
    x = network_input(weights, observation)
    if is_ensemble(weights):
        return forward(weights, x[..., None, None, :])[..., 0, :]
    return forward(weights, x)


def mean_action(weights: Weights, observation: np.ndarray) -> np.ndarray:
    """Returns the policy's action without noise.

    A discrete action is one-hot. An ensemble's action is the mean of its members' squashed actions.
    """
    action = best_action(weights, outputs(weights, observation))
    return action.mean(axis=-2) if is_ensemble(weights) else action


def best_action(weights: Weights, values: np.ndarray) -> np.ndarray:
    """Returns the noiseless action for the network's outputs, `values`."""
    head, size = weights.get("head", Head.GAUSSIAN), values.shape[-1]
    if head == Head.ACTION_VALUES:
        return (np.arange(size) == values.argmax(axis=-1)[..., None]).astype(np.float32)
    if head == Head.UNSQUASHED:
        return values[..., : size // 2]
    return np.tanh(values if head == Head.DETERMINISTIC else values[..., : size // 2])


def sample_action(
    weights: Weights, observation: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Samples the tanh-squashed Gaussian policy. An ensemble gives one action for each member."""
    values = outputs(weights, observation)
    noise = rng.standard_normal((*values.shape[:-1], values.shape[-1] // 2), np.float32)
    return _squashed(values, noise)


def noisy_action(weights: Weights, observation: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Returns the action that `sample_action` gives for this standard normal `noise`."""
    return _squashed(outputs(weights, observation), noise)


def _squashed(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.tanh(gaussian_sample(values, noise))


def gaussian_sample(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Returns mean + std * noise, where `values` holds the mean and then the log of std."""
    mean, log_std = values[..., : noise.shape[-1]], values[..., noise.shape[-1] :]
    low, high = LOG_STD_RANGE  # `clip` takes several times as long on one observation.
    return mean + np.exp(np.minimum(np.maximum(log_std, low), high)) * noise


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
    return np.concatenate([np.tanh(layer_norm(encoder["norm"], x)), state], axis=-1)
