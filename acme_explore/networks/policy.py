"""The tanh-squashed Gaussian policy."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.errors import InputError
from acme_explore.networks.encoder import Encoder, PixelMlp
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.numpy_policy import LOG_STD_RANGE

_ACTION_LIMIT = 1.0 - 1e-6


class TanhGaussian(NamedTuple):
    """The distribution of tanh(u) for a diagonal Gaussian u. Fields are [..., A]."""

    mean: jax.Array
    log_std: jax.Array

    def sample(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Returns reparameterised [..., A] actions and their [...] log-probabilities."""
        noise = jax.random.normal(key, self.mean.shape)
        u = self.mean + jnp.exp(self.log_std) * noise
        return jnp.tanh(u), self._log_prob(u, noise)

    def log_prob(self, action: jax.Array) -> jax.Array:
        """Returns [...] log-probabilities, finite also for actions of exactly 1 or -1."""
        u = jnp.arctanh(jnp.clip(action, -_ACTION_LIMIT, _ACTION_LIMIT))
        return self._log_prob(u, (u - self.mean) * jnp.exp(-self.log_std))

    def _log_prob(self, u: jax.Array, noise: jax.Array) -> jax.Array:
        gaussian = -0.5 * noise**2 - self.log_std - 0.5 * math.log(2 * math.pi)
        return (gaussian - log_tanh_slope(u)).sum(axis=-1)


def log_tanh_slope(u: jax.Array) -> jax.Array:
    """Returns log(1 - tanh(u)^2), in a form that stays finite for large u."""
    return 2.0 * (math.log(2.0) - u - jax.nn.softplus(-2.0 * u))


def tanh_gaussian(outputs: jax.Array) -> TanhGaussian:
    """Reads a network's outputs as the mean, then the log standard deviation."""
    mean, log_std = jnp.split(outputs, 2, axis=-1)
    return TanhGaussian(mean, jnp.clip(log_std, *LOG_STD_RANGE))


class Policy:
    """`options` are those of `Mlp`. Actors need the weights as `portable` returns them."""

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

    def init(self, key: jax.Array) -> Params:
        return self._network.init(key)

    def __call__(self, params: Params, observation: jax.Array) -> TanhGaussian:
        return tanh_gaussian(self._network(params, observation))

    def portable(self, params: Params) -> Params:
        """Returns the weights as `numpy_policy` takes them."""
        return self._network.portable(params)


class PixelPolicy(Policy):
    def __init__(self, encoder: Encoder, hidden_dims: Sequence[int], action_size: int) -> None:
        self._network = network = PixelMlp(encoder, hidden_dims, 2 * action_size)
        self.init_head = network.init_head
