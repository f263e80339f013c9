"""Trains a classifier of success, as SERL does for its rewards (Luo et al., 2024)."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from acme_explore.networks.encoder import Encoder, PixelMlp
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.numpy_policy import standardized
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.networks.policy_description import Head
from acme_explore.specs.pixels import PixelSpec
from acme_explore.specs.task_spec import TaskSpec

_HIDDEN_DIMS = 64, 64
_CHANNELS, _FEATURES, _CROP_PADDING = (16, 32, 32, 32), 50, 2
_BATCH_SIZE = 64  # Of each class.
_LEARNING_RATE, _WEIGHT_DECAY = 1e-3, 0.01
_NOISE = 0.03  # In standard deviations, so that a few examples stand for their surroundings.
_FAR_NOISE = 0.3, 3.0
_MIN_STD = 1e-3
_STEPS_PER_CALL, _CALLS = 100, 30

# From [N, size] successes and [M, size] other observations, to the weights of a NumPy policy.
Fit = Callable[[np.ndarray, np.ndarray], Params]


def classifier_trainer(spec: TaskSpec, seed: int) -> Fit:
    """Returns a function that trains a classifier, with both classes equally likely.

    The result is a deterministic policy. Its action, scaled to [0, 1], is the probability.
    """
    encoder = spec.pixels and _encoder(spec.pixels)
    network: Mlp | PixelMlp = (
        PixelMlp(encoder, _HIDDEN_DIMS, 1)
        if encoder
        else Mlp(spec.observation_size, _HIDDEN_DIMS, 1)
    )
    optimizer, labels = Adam(_LEARNING_RATE, _WEIGHT_DECAY), np.repeat([1.0, 0.0], _BATCH_SIZE)

    @jax.jit
    def update(state: TrainState, scales: Params, batches: jax.Array, key: jax.Array) -> TrainState:
        def loss(params: Params, inputs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, Metrics]:
            batch, key = inputs
            if encoder:
                seen: Any = encoder.cropped(batch, key)
            else:
                seen = _with_noise(standardized(jnp, scales, batch), key)
            logits = 2 * network(params, seen)[:, 0]  # (tanh(x) + 1) / 2 is sigmoid(2 x).
            return optax.sigmoid_binary_cross_entropy(logits, labels).mean(), {}

        return optimizer.scan(state, loss, (batches, jax.random.split(key, len(batches))))[0]

    def fit(successes: np.ndarray, others: np.ndarray) -> Params:
        rng, key = np.random.default_rng(seed), jax.random.key(seed)
        state, scales = optimizer.init(network.init(key)), {}
        if not encoder:
            scales = {"mean": others.mean(axis=0), "std": np.maximum(others.std(axis=0), _MIN_STD)}
        steps = 1 if encoder else _STEPS_PER_CALL  # Many batches of images would fill the memory.
        for call in range(_CALLS * _STEPS_PER_CALL // steps):
            parts = [rng.choice(each, (steps, _BATCH_SIZE)) for each in (successes, others)]
            state = update(state, scales, np.concatenate(parts, 1), jax.random.fold_in(key, call))
        weights = jax.tree.map(np.array, network.inference_params(state.params))
        return (
            weights
            | {"head": np.int32(Head.DETERMINISTIC)}
            | ({"scales": scales} if scales else {})
        )

    return fit


def _with_noise(batch: jax.Array, key: jax.Array) -> jax.Array:
    """Takes the successes and then the others. Replaces half of the others by displaced states.

    A network says anything where it has seen no data, and a policy would find those places. So
    successes and other states that are moved by much noise count as failures.
    """
    near_key, far_key, scale_key = jax.random.split(key, 3)
    quarter = _BATCH_SIZE // 4
    origins = batch[_BATCH_SIZE - quarter : _BATCH_SIZE + quarter]
    scale = jax.random.uniform(scale_key, (len(origins), 1), jnp.float32, *_FAR_NOISE)
    batch = batch.at[-len(origins) :].set(
        origins + scale * jax.random.normal(far_key, origins.shape)
    )
    return batch + _NOISE * jax.random.normal(near_key, batch.shape)


def _encoder(pixels: PixelSpec) -> Encoder:
    """Each convolution halves an image, so a small one gets fewer."""
    side = min(min(camera.shape[:2]) for camera in pixels.cameras)
    layers = max(1, side.bit_length() - 3)
    return Encoder(pixels, _CHANNELS[:layers], _FEATURES, min(_CROP_PADDING, side // 16))
