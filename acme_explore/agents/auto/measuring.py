"""Measures the units of the prior's observations, so that nothing later depends on them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.supe.autoencoder import Windows
from acme_explore.networks.mlp import Params
from acme_explore.networks.moments import RunningMoments
from acme_explore.networks.optimizing import Metrics

_ROUNDING = 1e-5  # Of float32 means. A value that varies by less than this share is constant.
_LEAST_WHOLE_SHARE = 0.01  # With fewer whole windows, travel is worked out from single steps.


class Measures(NamedTuple):
    observation: RunningMoments
    squared_travel: jax.Array  # Summed over the whole windows.
    whole_windows: jax.Array
    squared_step: jax.Array  # Summed over all windows' first steps.


class Measuring:
    """Stands where SUPE has its auto-encoder: here a skill is one action, held."""

    name = "scales"

    def __init__(self, size: int, horizon: int) -> None:
        self._size, self._horizon = size, horizon

    def init(self, key: jax.Array) -> Measures:
        unseen = RunningMoments.unseen(self._size)._replace(rows=np.float32(0))
        return Measures(unseen, jnp.zeros(self._size), jnp.zeros(()), jnp.zeros(self._size))

    def update(self, state: Measures, windows: Windows, key: jax.Array) -> tuple[Measures, Metrics]:
        first, last = windows.steps.observation[:, 0], windows.steps.next_observation[:, -1]
        return Measures(
            state.observation.including(first),
            state.squared_travel + (windows.is_whole[:, None] * (last - first) ** 2).sum(axis=0),
            state.whole_windows + windows.is_whole.sum(),
            state.squared_step + ((windows.steps.next_observation[:, 0] - first) ** 2).sum(axis=0),
        ), {"whole_windows": windows.is_whole.mean()}

    def weights(self, state: Measures) -> Params:
        mean, std = state.observation.mean, jnp.sqrt(state.observation.variance)
        varies = std > _ROUNDING * jnp.abs(mean)
        travel = jnp.where(
            state.whole_windows >= _LEAST_WHOLE_SHARE * state.observation.rows,
            jnp.sqrt(state.squared_travel / jnp.maximum(state.whole_windows, 1)),
            self._horizon * jnp.sqrt(state.squared_step / state.observation.rows),
        )
        scales = {"mean": mean, "std": jnp.where(varies, std, 1.0), "travel": varies * travel}
        return {"horizon": np.int32(self._horizon), "scales": scales}

    def encode(self, weights: Params, observation: jax.Array, action: jax.Array) -> jax.Array:
        return action.mean(axis=1)
