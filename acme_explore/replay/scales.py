"""Standardises the observations of a batch."""

import jax.numpy as jnp

from acme_explore.networks.mlp import Params
from acme_explore.networks.numpy_policy import standardized
from acme_explore.replay.batch import Batch


def unit_scales(size: int) -> Params:
    """Returns scales that change nothing, for use until the prior data has been measured.

    `travel` is the change of an observation over one transition.
    """
    return {"mean": jnp.zeros(size), "std": jnp.ones(size), "travel": jnp.ones(size)}


def standardized_batch(scales: Params, batch: Batch) -> Batch:
    return batch._replace(
        observation=standardized(jnp, scales, batch.observation),
        next_observation=standardized(jnp, scales, batch.next_observation),
    )
