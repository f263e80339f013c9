"""Bootstrap masks: which members learn from a row. They are drawn once, and kept in replay."""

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

_SPARE_DEVIATIONS = 3


def sample_mask(members: int, probability: float, rng: np.random.Generator) -> np.ndarray:
    mask = rng.random(members) < probability
    if not mask.any():
        mask[rng.integers(members)] = True
    return mask


def member_batch_size(settings: SunriseSettings, rows: int) -> int:
    """Returns a count that a member's share of so many rows passes about once in 1,000 batches."""
    members, probability = settings.num_ensemble, settings.ber_mean
    share = min(1.0, probability + (1 - probability) ** members / members)
    spare = _SPARE_DEVIATIONS * math.sqrt(rows * share * (1 - share))
    return min(rows, math.ceil(rows * share + spare))


class MaskedBatch(NamedTuple):
    """A `Batch`, and [..., N] flags for the members that learn from each row."""

    observation: Any
    action: Any
    reward: Any
    mask: Any
    next_observation: Any
    members: Any


@dataclasses.dataclass(frozen=True)
class Masked:
    """Draws [minibatches, size] rows with their stored masks. Prior rows are for all members."""

    layout: ExtrasLayout
    minibatches: int
    size: int
    is_prior: bool = False

    def __call__(self, rows: BufferView, step: jax.Array, key: jax.Array) -> Any:
        packed = rows.packed[jax.random.randint(key, (self.minibatches, self.size), 0, rows.size)]
        shape = self.minibatches, self.size, self.layout.extras_size
        members = jnp.ones(shape) if self.is_prior else self.layout.extras(packed)
        return MaskedBatch._make([*self.layout.plain.unpack(packed), members])


class MemberBatches:
    """Gives each member only its own rows of a batch, which saves the work on the others.

    Shapes are fixed, so each gets [N, count] `rows`, and `masks` that are 0 for the filling. Rows
    are drawn independently, so one that does not fit is as good as one that was not drawn.
    """

    def __init__(self, whole: MaskedBatch, count: int) -> None:
        self.whole = whole
        self._places = jnp.argsort(-whole.members.T, stable=True)[:, :count]
        self.rows = Batch(*(column[self._places] for column in whole[:-1]))
        self.masks = self.of(whole.members.T)

    def of(self, values: jax.Array) -> jax.Array:
        """Takes each member's own out of [N, B, ...] values."""
        return values[jnp.arange(len(values))[:, None], self._places]
