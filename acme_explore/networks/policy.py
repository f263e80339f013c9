"""The tanh-squashed Gaussian policy."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from acme_explore.errors import InputError
from acme_explore.networks.distributions import TanhGaussian
from acme_explore.networks.encoder import Encoder, PixelMlp
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.numpy_policy import LOG_STD_RANGE

# An empty entry in the parameters of a policy whose activation is not ReLU. It holds no array, so
# it is never trained or saved, but it shows when `weights` returns the bare parameters.
NEEDS_ACTIVATION = "needs_activation"


def tanh_gaussian(outputs: jax.Array) -> TanhGaussian:
    """Reads a network's outputs as the mean, then the log standard deviation."""
    mean, log_std = jnp.split(outputs, 2, axis=-1)
    return TanhGaussian(mean, jnp.clip(log_std, *LOG_STD_RANGE))


class Policy:
    """An MLP from observations to a `TanhGaussian` over actions.

    `options` are passed to `Mlp`. Actors need the weights as `inference_params` returns them.
    """

    _is_relu = True

    def __init__(
        self, observation_size: int, hidden_dims: Sequence[int], action_size: int, **options: Any
    ) -> None:
        for name in "residual", "dropout":
            if options.get(name):
                raise InputError(
                    f"A Policy cannot have {name}={options[name]}, since actors run it in NumPy "
                    "without that option. Leave it out."
                )
        self._network: Mlp | PixelMlp = Mlp(
            observation_size, hidden_dims, 2 * action_size, **options
        )
        self._is_relu = options.get("activation", "relu") == "relu"

    def init(self, key: jax.Array) -> Params:
        return self._network.init(key) | ({} if self._is_relu else {NEEDS_ACTIVATION: {}})

    def __call__(self, params: Params, observation: jax.Array) -> TanhGaussian:
        return tanh_gaussian(self._network(params, observation))

    def inference_params(self, params: Params) -> Params:
        """Returns the weights as `numpy_policy` takes them."""
        layers = {name: value for name, value in params.items() if name != NEEDS_ACTIVATION}
        return self._network.inference_params(layers)


class PixelPolicy(Policy):
    """A `Policy` that reads images through an encoder."""

    def __init__(self, encoder: Encoder, hidden_dims: Sequence[int], action_size: int) -> None:
        self._network = network = PixelMlp(encoder, hidden_dims, 2 * action_size)
        self.init_head = network.init_head
