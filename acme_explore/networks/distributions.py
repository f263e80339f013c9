"""Diagonal Gaussian distributions, plain and squashed by tanh. Their fields are [..., size]."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

_ACTION_LIMIT = 1.0 - 1e-6


class Gaussian(NamedTuple):
    """A diagonal Gaussian. Each caller clips `log_std` to its own paper's range."""

    mean: jax.Array
    log_std: jax.Array

    def log_prob(self, x: jax.Array) -> jax.Array:
        """Returns the [...] log-densities of [..., size] values."""
        noise = (x - self.mean) * jnp.exp(-self.log_std)
        return _log_density(noise, self.log_std).sum(axis=-1)

    def entropy(self) -> jax.Array:
        return (self.log_std + 0.5 * math.log(2 * math.pi * math.e)).sum(axis=-1)

    def kl_divergence(self, other: "Gaussian") -> jax.Array:
        """Returns KL(self || other), of shape [...]."""
        second_moment = jnp.exp(2 * self.log_std) + (self.mean - other.mean) ** 2
        relative = second_moment * jnp.exp(-2 * other.log_std)
        return (other.log_std - self.log_std + 0.5 * (relative - 1)).sum(axis=-1)


class TanhGaussian(NamedTuple):
    """The distribution of tanh(u) for a diagonal Gaussian u."""

    mean: jax.Array
    log_std: jax.Array

    def sample(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Returns reparameterised [..., size] actions and their [...] log-probabilities."""
        noise = jax.random.normal(key, self.mean.shape)
        u = self.mean + jnp.exp(self.log_std) * noise
        return jnp.tanh(u), self._log_prob(u, noise)

    def log_prob(self, action: jax.Array) -> jax.Array:
        """Returns [...] log-probabilities, which are finite also for actions of exactly 1 or -1."""
        u = jnp.arctanh(jnp.clip(action, -_ACTION_LIMIT, _ACTION_LIMIT))
        return self._log_prob(u, (u - self.mean) * jnp.exp(-self.log_std))

    def _log_prob(self, u: jax.Array, noise: jax.Array) -> jax.Array:
        return (_log_density(noise, self.log_std) - log_tanh_slope(u)).sum(axis=-1)


def log_tanh_slope(u: jax.Array) -> jax.Array:
    """Returns log(1 - tanh(u)^2), in a form that stays finite for large u."""
    return 2.0 * (math.log(2.0) - u - jax.nn.softplus(-2.0 * u))


def _log_density(noise: jax.Array, log_std: jax.Array) -> jax.Array:
    """Returns each dimension's log-density at `noise` standard deviations from the mean."""
    return -0.5 * noise**2 - log_std - 0.5 * math.log(2 * math.pi)
