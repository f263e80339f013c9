"""Feedforward policies in NumPy, as actors, the evaluator and exported files run them.

A function that takes `xp` also serves JAX or an ONNX graph, which are given in place of NumPy.
"""

from typing import Any

import numpy as np

from acme_explore.networks.frames import convolution_name, convolve, split_frames
from acme_explore.networks.numpy_mlp import Weights, forward, layer_norm
from acme_explore.networks.policy_description import Feedforward, Head

LOG_STD_RANGE = (-20.0, 2.0)
RAW_LIMIT, NORMAL_LIMIT, FILTER_LIMIT = 200.0, 5.0, 10.0
_KNEE = 3.0  # The standard deviations beyond which `standardized` grows logarithmically.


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
    states distinct.
    """
    return _KNEE * xp.arcsinh((observation - scales["mean"]) / (_KNEE * scales["std"]))


def with_differences(xp: Any, units: Weights, observation: Any) -> Any:
    """Returns the observation in the `units`' `scales`, and after it any `differences`."""
    x = standardized(xp, units["scales"], observation)
    if not (differences := units.get("differences")):
        return x
    values = xp.arcsinh(observation @ differences["w"] + differences["b"])
    return xp.concatenate([x, values], axis=-1)


def preprocessed(xp: Any, policy: Feedforward, x: Any) -> Any:
    """Returns the MLP's input for an observation without images."""
    if policy.filter:
        x = filtered(policy.filter, x)
    if policy.columns is not None:
        x = x[..., policy.columns]
    if policy.normalizer:
        x = normalized(policy.normalizer, x)
    return with_differences(xp, policy.mlp, x) if policy.scales else x


def network_input(policy: Feedforward, observation: np.ndarray) -> np.ndarray:
    """Returns the MLP's input for any observation."""
    if policy.encoder:
        return _encoded(policy.encoder, observation)
    return preprocessed(np, policy, observation)


def outputs(policy: Feedforward, observation: np.ndarray) -> np.ndarray:
    """Returns [..., size] values, or an ensemble's [..., members, size]."""
    x = network_input(policy, observation)
    if policy.is_ensemble:
        return forward(policy.mlp, x[..., None, None, :])[..., 0, :]
    return forward(policy.mlp, x)


def continuous_action(xp: Any, head: int, values: Any, size: int) -> Any:
    """Returns the noiseless action for a network's [..., size] outputs, `values`."""
    mean = values if head == Head.DETERMINISTIC else values[..., : size // 2]
    return mean if head == Head.UNSQUASHED else xp.tanh(mean)


def best_action(policy: Feedforward, values: np.ndarray) -> np.ndarray:
    """Returns the noiseless action for the network's outputs. A discrete action is one-hot."""
    size = values.shape[-1]
    if policy.head == Head.ACTION_VALUES:
        return (np.arange(size) == values.argmax(axis=-1)[..., None]).astype(np.float32)
    return continuous_action(np, policy.head, values, size)


def mean_action(weights: Weights, observation: np.ndarray) -> np.ndarray:
    """Returns the action without noise. An ensemble's is the mean of its members' actions."""
    policy = Feedforward.of(weights)
    action = best_action(policy, outputs(policy, observation))
    return action.mean(axis=-2) if policy.is_ensemble else action


def sample_action(
    weights: Weights, observation: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Samples the tanh-squashed Gaussian policy. An ensemble gives one action for each member."""
    values = outputs(Feedforward.of(weights), observation)
    noise = rng.standard_normal((*values.shape[:-1], values.shape[-1] // 2), np.float32)
    return _squashed(values, noise)


def noisy_action(weights: Weights, observation: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Returns the action that `sample_action` gives for this standard normal `noise`."""
    return _squashed(outputs(Feedforward.of(weights), observation), noise)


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
