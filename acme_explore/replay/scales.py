"""Standardises the observations of a batch."""

import types

import jax
import jax.numpy as jnp

from acme_explore.networks.mlp import Params
from acme_explore.networks.numpy_policy import standardized
from acme_explore.replay.batch import Batch

_LARGEST = 1e18  # Its square still fits in float32.


def unit_scales(size: int) -> Params:
    """Returns scales that change nothing, for use until the prior data has been measured.

    `travel` is the change of an observation over one transition.
    """
    return {"mean": jnp.zeros(size), "std": jnp.ones(size), "travel": jnp.ones(size)}


def standardized_batch(scales: Params, batch: Batch) -> Batch:
    return batch._replace(
        observation=standardized(_MATH, scales, batch.observation),
        next_observation=standardized(_MATH, scales, batch.next_observation),
    )


def _arcsinh(x: jax.Array) -> jax.Array:
    """XLA's own arcsinh calls log1p, which is not vectorised on a CPU and takes twice as long."""
    size = jnp.minimum(jnp.abs(x), _LARGEST)
    return jnp.copysign(jnp.log(size + jnp.sqrt(size * size + 1)), x)


_MATH = types.SimpleNamespace(arcsinh=_arcsinh)
