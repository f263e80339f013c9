"""Novelty from counts of visits in random tilings (after Tang et al., 2017).

Unlike RND's error, a count has no units and is never forgotten.
"""

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizing import Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.ring import RowLayout
from acme_explore.replay.samplers import Newest, Sampler

_TILINGS, _CUTS, _SLOT_BITS = 8, 4, 14
_MIXERS = np.array([0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F], np.uint32)  # xxHash's primes.
_ROUNDING = 1e-3  # Two rewards that differ by less than this share are the same.


class VisitCounts:
    """Adds `coeff` * curiosity / (1 + visits) for the state in which a row arrives.

    Args:
      horizon: The rows that make one visit, since a held action is stored once for each step.
      width: Of a tile, in units of the `travel` that it adopts.
      fades_over: Curiosity is 1 / (1 + rewarded rows among about this many), or always 1.
    """

    name = "visits"
    table = "fresh"
    start_step = 0

    def __init__(
        self, layout: RowLayout, *, horizon: int, width: float, coeff: float, fades_over: int | None
    ) -> None:
        self.sampler: Sampler = Newest(layout)
        self._size, self._horizon, self._width = layout.observation_size, horizon, width
        self._coeff, self._fades_over = coeff, fades_over

    def init(self, key: jax.Array) -> Params:
        keys = jax.random.split(key)
        return {
            "directions": jax.random.normal(keys[0], (self._size, _TILINGS * _CUTS)),
            "offsets": jax.random.uniform(keys[1], (_TILINGS * _CUTS,)),
            "counts": jnp.zeros((_TILINGS, 2**_SLOT_BITS)),
            "lowest_reward": jnp.float32(jnp.finfo(jnp.float32).max),
            "rewarded": jnp.float32(0),
        }

    def adopt(self, state: Params, weights: Params) -> Params:
        """Values that never move in the prior data are left out."""
        mean, travel = (weights["scales"][name] for name in ("mean", "travel"))
        per_tile = self._width * travel * jnp.sqrt((travel > 0).sum())
        directions = state["directions"] * jnp.where(travel > 0, 1 / per_tile, 0.0)[:, None]
        return {**state, "directions": directions, "offsets": state["offsets"] - mean @ directions}

    def update(self, state: Params, batch: Batch, key: jax.Array) -> tuple[Params, Metrics]:
        (reward,), lowest = batch.reward, state["lowest_reward"]
        counts = state["counts"].at[self._tiles(state, batch)].add(1 / self._horizon)
        state = {**state, "counts": counts, "lowest_reward": jnp.minimum(lowest, reward)}
        if self._fades_over:
            is_rewarded = reward - lowest > _ROUNDING * (jnp.abs(reward) + jnp.abs(lowest))
            state["rewarded"] = (1 - 1 / self._fades_over) * state["rewarded"] + is_rewarded
        return state, {"curiosity": _curiosity(state)}

    def weights(self, state: Params) -> Params:
        return state

    def label(self, weights: Params, batch: Batch) -> Batch:
        visits = weights["counts"][self._tiles(weights, batch)].mean(axis=-1)
        bonus = self._coeff * _curiosity(weights) / (1 + visits)
        return batch._replace(reward=batch.reward + bonus)

    def _tiles(self, weights: Params, batch: Batch) -> tuple[jax.Array, jax.Array]:
        """Returns the indices into `counts`: for each row, one slot of each tiling."""
        cuts = jnp.floor(batch.next_observation @ weights["directions"] + weights["offsets"])
        cuts = cuts.astype(jnp.int32).astype(jnp.uint32).reshape(*cuts.shape[:-1], _TILINGS, _CUTS)
        slots = (cuts * _MIXERS).sum(axis=-1) >> (32 - _SLOT_BITS)
        return jnp.arange(_TILINGS), slots.astype(jnp.int32)


def _curiosity(weights: Params) -> jax.Array:
    return 1 / (1 + weights["rewarded"])
