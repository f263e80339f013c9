"""Reads the expert's transitions from the prior buffer, inside the compiled update."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.networks.torsos import RecurrentState
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.frame_buffer import FrameLayout
from acme_explore.replay.layouts import layout_of
from acme_explore.specs.task_spec import TaskSpec

_MAX_SUBSAMPLE, _MAX_IMAGE_SUBSAMPLE = 16_384, 256


class Demonstrations:
    """The expert's transitions, split into a training set and a validation set.

    `training` and `validation` are sorted slots of the buffer. The split has a fixed seed, so it is
    the same in every run on the same data.
    """

    def __init__(self, buffer: BufferView, spec: TaskSpec, validation_ratio: float) -> None:
        self._buffer, self._spec, self._count = buffer, spec, len(buffer.packed)
        shuffled = np.random.default_rng(0).permutation(self._count)
        splits = np.split(shuffled, [int(validation_ratio * self._count)])
        self.validation, self.training = map(np.sort, splits)

    def gather(self, slots: Any) -> Batch:
        return layout_of(self._spec).gather(self._buffer, jnp.asarray(slots))

    def subsample(self, slots: np.ndarray) -> np.ndarray:
        """Returns evenly spaced slots, few enough to process as one batch."""
        limit = _MAX_IMAGE_SUBSAMPLE if self._spec.pixels else _MAX_SUBSAMPLE
        return slots[:: -(-len(slots) // limit)]

    def shuffled(self, key: jax.Array) -> jax.Array:
        """Returns the training slots in a random order."""
        return jax.random.permutation(key, self.training if len(self.validation) else self._count)

    def sequences(
        self, slots: jax.Array, length: int, state_size: int
    ) -> tuple[jax.Array, RecurrentState, jax.Array]:
        """Turns a batch of slots into sequences of about the same total size, for a GRU.

        Each sequence begins at the start of the episode that holds one of the first S slots.

        Returns:
          The [S, length] slots, a state that resets the GRU wherever an episode starts, and
          [S, length] flags for the slots that belong to the training set.
        """
        layout, all_slots = demonstration_layout(self._spec), jnp.arange(self._count)
        assert isinstance(layout, ExtrasLayout)
        is_first = jnp.roll(layout.steps_left(self._buffer.packed[all_slots]) == 0, 1)
        starts = jax.lax.cummax(all_slots * is_first)[slots[: max(1, len(slots) // length)]]
        sequences = (starts[:, None] + np.arange(length)) % self._count
        is_training = jnp.ones(self._count, bool).at[self.validation].set(False)
        state = RecurrentState(is_first[sequences], jnp.zeros((*sequences.shape, state_size)))
        return sequences, state, is_training[sequences]


def demonstration_layout(spec: TaskSpec) -> FrameLayout | ExtrasLayout:
    """Returns the layout in which the learner stores demonstrations, as whole episodes."""
    layout = layout_of(spec)
    return layout if isinstance(layout, FrameLayout) else ExtrasLayout(layout, episodic=True)
