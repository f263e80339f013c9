"""The expert's rows, as compiled code draws them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.envs.spec import TaskSpec
from acme_explore.networks.torsos import RecurrentState
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.frame_buffer import FrameLayout
from acme_explore.replay.layouts import layout_of

_SAMPLED_ROWS, _SAMPLED_IMAGES = 16_384, 256


def demonstration_layout(spec: TaskSpec) -> FrameLayout | ExtrasLayout:
    layout = layout_of(spec)
    return layout if isinstance(layout, FrameLayout) else ExtrasLayout(layout, episodic=True)


class Demonstrations:
    """`training` and `validation` are slots. They are the same in every run on the same data."""

    def __init__(self, rows: BufferView, spec: TaskSpec, held_out: float) -> None:
        self._rows, self._spec, self._count = rows, spec, len(rows.packed)
        order = np.random.default_rng(0).permutation(self._count)
        self.validation, self.training = map(np.sort, np.split(order, [int(held_out * len(order))]))

    def at(self, slots: Any) -> Batch:
        return layout_of(self._spec).gather(self._rows, jnp.asarray(slots))

    def some(self, slots: np.ndarray) -> np.ndarray:
        """Returns as many as are quick to take at once, evenly spaced."""
        limit = _SAMPLED_IMAGES if self._spec.pixels else _SAMPLED_ROWS
        return slots[:: -(-len(slots) // limit)]

    def shuffled(self, key: jax.Array) -> jax.Array:
        return jax.random.permutation(key, self.training if len(self.validation) else self._count)

    def sequences(
        self, slots: jax.Array, length: int, state_size: int
    ) -> tuple[jax.Array, RecurrentState, jax.Array]:
        """Returns about as many slots, as [S, length] runs from the starts of their episodes.

        Also returns where episodes start within them, and which rows are for training.
        """
        layout, every = demonstration_layout(self._spec), jnp.arange(self._count)
        assert isinstance(layout, ExtrasLayout)
        is_first = jnp.roll(layout.steps_left(self._rows.packed[every]) == 0, 1)
        firsts = jax.lax.cummax(every * is_first)[slots[: max(1, len(slots) // length)]]
        runs = (firsts[:, None] + np.arange(length)) % self._count
        is_training = jnp.ones(self._count, bool).at[self.validation].set(False)
        return (
            runs,
            RecurrentState(is_first[runs], jnp.zeros((*runs.shape, state_size))),
            is_training[runs],
        )
