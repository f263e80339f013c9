"""The statistics of the prior's observations, and the visit counts that are measured in them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.core.standardizing import unit_scales
from acme_explore.agents.supe.learning import Windows
from acme_explore.networks.mlp import Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.optimizers import Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.samplers import LatestSampler, Sampler

# A value whose standard deviation is below this fraction of its mean counts as constant, since the
# rounding of float32 means explains that much.
_MEAN_TOLERANCE = 1e-5
_MIN_WHOLE_FRACTION = 0.01  # With fewer whole windows, travel is estimated from single steps.

_TILINGS, _CUTS, _SLOT_BITS = 8, 4, 14  # Each tiling hashes 4 coordinates into 2^14 slots.
_HASH_PRIMES = np.array([0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F], np.uint32)  # xxHash's.
_MAX_WEIGHT = 10.0  # A value that hardly moves in an episode must not decide every tile alone.
REWARD_TOLERANCE = 1e-3  # Two rewards that differ by less than this fraction count as equal.


class ObservationStatsState(NamedTuple):
    observation: RunningMeanStd
    squared_travel: jax.Array  # Summed over the whole windows.
    whole_windows: jax.Array
    squared_step: jax.Array  # Summed over all windows' first steps.


class ObservationStats:
    """Measures the units of the prior's observations, so that no later part depends on them.

    Its `scales` hold each value's `mean`, `std` and `travel`, which is the root mean square change
    during one held action. It takes the place of SUPE's auto-encoder: a skill is one held action.
    Unless it `standardizes`, its scales leave observations in their own units.
    """

    name = "scales"

    def __init__(self, size: int, horizon: int, *, standardizes: bool = True) -> None:
        self._size, self._horizon, self._standardizes = size, horizon, standardizes

    def init(self, key: jax.Array) -> ObservationStatsState:
        empty = RunningMeanStd.init(self._size)._replace(rows=np.float32(0))
        return ObservationStatsState(
            empty, jnp.zeros(self._size), jnp.zeros(()), jnp.zeros(self._size)
        )

    def update(
        self, state: ObservationStatsState, windows: Windows, key: jax.Array
    ) -> tuple[ObservationStatsState, Metrics]:
        first, last = windows.steps.observation[:, 0], windows.steps.next_observation[:, -1]
        return ObservationStatsState(
            state.observation.updated(first),
            state.squared_travel + (windows.is_whole[:, None] * (last - first) ** 2).sum(axis=0),
            state.whole_windows + windows.is_whole.sum(),
            state.squared_step + ((windows.steps.next_observation[:, 0] - first) ** 2).sum(axis=0),
        ), {"whole_windows": windows.is_whole.mean()}

    def weights(self, state: ObservationStatsState) -> Params:
        mean, std = state.observation.mean, jnp.sqrt(state.observation.variance)
        varies = std > _MEAN_TOLERANCE * jnp.abs(mean)
        travel = jnp.where(
            state.whole_windows >= _MIN_WHOLE_FRACTION * state.observation.rows,
            jnp.sqrt(state.squared_travel / jnp.maximum(state.whole_windows, 1)),
            self._horizon * jnp.sqrt(state.squared_step / state.observation.rows),
        )
        scales = {"mean": mean, "std": jnp.where(varies, std, 1.0), "travel": varies * travel}
        if not self._standardizes:
            scales = unit_scales(self._size)
        return {"horizon": np.int32(self._horizon), "scales": scales}

    def encode(self, weights: Params, observation: jax.Array, action: jax.Array) -> jax.Array:
        """Returns the [B, size] mean actions of [B, H] windows."""
        return action.mean(axis=1)


class VisitCounts:
    """A novelty bonus from counts of visits in random tilings (after Tang et al., 2017).

    It adds `coeff` * curiosity / (1 + visits of the next state) to the reward. Unlike RND's error,
    a count has no units and is never forgotten.

    Args:
      horizon: The transitions that make one visit, since a held action is stored once per step.
      width: The width of a tile, in units of the `travel` that `ObservationStats` measures.
      fades_over: Curiosity is 1 / (1 + the rewarded transitions among about this many latest ones).
        With None it is always 1.
      favours_slow: Weights each value by how many skills it takes to cross its range. A body's
        position then counts for more than its many joints, which go round in every stride.
    """

    name = "visits"
    table = "fresh"
    start_step = 0

    def __init__(
        self,
        layout: TransitionLayout,
        *,
        horizon: int,
        width: float,
        coeff: float,
        fades_over: int | None,
        favours_slow: bool = False,
    ) -> None:
        self.sampler: Sampler = LatestSampler(layout)
        self._size, self._horizon, self._width = layout.observation_size, horizon, width
        self._coeff, self._fades_over, self._favours_slow = coeff, fades_over, favours_slow

    def init(self, key: jax.Array) -> Params:
        keys = jax.random.split(key)
        return {
            "directions": jax.random.normal(keys[0], (self._size, _TILINGS * _CUTS)),
            "offsets": jax.random.uniform(keys[1], (_TILINGS * _CUTS,)),
            "counts": jnp.zeros((_TILINGS, 2**_SLOT_BITS)),
            "lowest_reward": jnp.float32(jnp.finfo(jnp.float32).max),
            "rewarded": jnp.float32(0),
        }

    def load_pretrained(self, state: Params, weights: Params) -> Params:
        """Scales the tilings to the prior's units, ignoring values that are constant there."""
        mean, std, travel = (weights["scales"][name] for name in ("mean", "std", "travel"))
        weight = jnp.where(travel > 0, std / travel if self._favours_slow else 1.0, 0.0)
        weight = jnp.minimum(weight, _MAX_WEIGHT)
        per_tile = self._width * travel * jnp.linalg.norm(weight)
        directions = state["directions"] * jnp.where(travel > 0, weight / per_tile, 0.0)[:, None]
        return {**state, "directions": directions, "offsets": state["offsets"] - mean @ directions}

    def update(self, state: Params, batch: Batch, key: jax.Array) -> tuple[Params, Metrics]:
        (reward,), lowest = batch.reward, state["lowest_reward"]
        counts = state["counts"].at[self._tiles(state, batch)].add(1 / self._horizon)
        state = {**state, "counts": counts, "lowest_reward": jnp.minimum(lowest, reward)}
        if self._fades_over:
            is_rewarded = reward - lowest > REWARD_TOLERANCE * (jnp.abs(reward) + jnp.abs(lowest))
            state["rewarded"] = (1 - 1 / self._fades_over) * state["rewarded"] + is_rewarded
        return state, {"curiosity": _curiosity(state)}

    def weights(self, state: Params) -> Params:
        return state

    def label(self, weights: Params, batch: Batch) -> Batch:
        visits = weights["counts"][self._tiles(weights, batch)].mean(axis=-1)
        bonus = self._coeff * _curiosity(weights) / (1 + visits)
        return batch._replace(reward=batch.reward + bonus)

    def _tiles(self, weights: Params, batch: Batch) -> tuple[jax.Array, jax.Array]:
        """Returns the indices into `counts`: for each transition, one slot of each tiling."""
        cuts = jnp.floor(batch.next_observation @ weights["directions"] + weights["offsets"])
        cuts = cuts.astype(jnp.int32).astype(jnp.uint32).reshape(*cuts.shape[:-1], _TILINGS, _CUTS)
        slots = (cuts * _HASH_PRIMES).sum(axis=-1) >> (32 - _SLOT_BITS)
        return jnp.arange(_TILINGS), slots.astype(jnp.int32)


def _curiosity(weights: Params) -> jax.Array:
    return 1 / (1 + weights["rewarded"])
