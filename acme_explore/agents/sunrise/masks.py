"""Bootstrap masks, which say which members train on a transition.

An actor samples a transition's mask once, and replay stores it in the extras.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.samplers import Inputs, Sampler

_MARGIN_STDS = 3


def sample_mask(members: int, probability: float, rng: np.random.Generator) -> np.ndarray:
    """Returns [members] Bernoulli flags. If all are false, one is set at random."""
    mask = rng.random(members) < probability
    if not mask.any():
        mask[rng.integers(members)] = True
    return mask


def member_batch_size(settings: SunriseSettings, batch_size: int) -> int:
    """Returns a size that a member's share of a batch exceeds about once in 1,000 batches."""
    members, probability = settings.num_ensemble, settings.ber_mean
    share = min(1.0, probability + (1 - probability) ** members / members)
    margin = _MARGIN_STDS * math.sqrt(batch_size * share * (1 - share))
    return min(batch_size, math.ceil(batch_size * share + margin))


class MaskedBatch(NamedTuple):
    """A `Batch` with [..., N] bootstrap masks in `members`. `mask` is 0 at a termination."""

    observation: Any
    action: Any
    reward: Any
    mask: Any
    next_observation: Any
    members: Any


@dataclasses.dataclass(frozen=True)
class MaskedSampler:
    """Samples [minibatches, size] transitions uniformly, with their stored bootstrap masks."""

    layout: ExtrasLayout
    minibatches: int
    size: int

    def __call__(self, buffer: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs) -> Any:
        slots = jax.random.randint(key, (self.minibatches, self.size), 0, buffer.size)
        packed = buffer.packed[slots]
        return MaskedBatch._make([*self.layout.plain.unpack(packed), self.layout.extras(packed)])


@dataclasses.dataclass(frozen=True)
class AllMembersSampler:
    """Samples as `sampler` does, for prior data, which has no masks: every member trains on it."""

    sampler: Sampler
    members: int

    def __call__(self, buffer: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs) -> Any:
        batch = self.sampler(buffer, step, key, inputs)
        return MaskedBatch._make([*batch, jnp.ones((*batch.reward.shape, self.members))])


class MemberBatches:
    """Gathers each member's own transitions from a batch, so no work is spent on masked ones.

    Compiled shapes are fixed, so each member gets exactly `count` transitions. A smaller share is
    padded, and a larger one is truncated. Transitions are sampled independently, so dropping one is
    the same as never having sampled it.

    Attributes:
      whole: The [B] batch.
      per_member: The [N, count] transitions.
      masks: [N, count] flags, which are 0 for the padding.
    """

    def __init__(self, whole: MaskedBatch, count: int) -> None:
        self.whole = whole
        self._indices = jnp.argsort(-whole.members.T, stable=True)[:, :count]
        self.per_member = Batch(*(column[self._indices] for column in whole[:-1]))
        self.masks = self.gather(whole.members.T)

    def gather(self, values: jax.Array) -> jax.Array:
        """Returns each member's [N, count, ...] entries of [N, B, ...] values."""
        return values[jnp.arange(len(values))[:, None], self._indices]
