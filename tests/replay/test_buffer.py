"""The replay buffer for vector observations, and uniform sampling from it."""

import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import ReplayBuffer, TransitionLayout
from acme_explore.replay.samplers import UniformSampler

LAYOUT = TransitionLayout(1, 1)


def numbered(start, stop):
    numbers = np.arange(start, stop, dtype=np.float32)
    return Batch(numbers[:, None], numbers[:, None], numbers, numbers, numbers[:, None])


@given(st.sampled_from([1, 7, 300]), st.lists(st.integers(1, 700), min_size=1, max_size=4))
def test_a_buffer_holds_the_newest_transitions(capacity, sizes):
    buffer = ReplayBuffer(LAYOUT, capacity)
    for size in sizes:
        buffer.add(numbered(buffer.added, buffer.added + size))
    held = np.array(buffer.view.packed[: buffer.view.size, 0])
    assert sorted(held) == list(range(sum(sizes)))[-capacity:]
    assert (held % capacity).tolist() == list(range(len(held)))


def test_transitions_not_chunks_are_equally_likely():
    buffer = ReplayBuffer(LAYOUT, 300)
    buffer.add(numbered(1, 2))
    buffer.add(numbered(2, 11))
    sampled = UniformSampler(LAYOUT, 10, 1000)(buffer.view, 0, jax.random.key(0), None).reward
    assert np.bincount(np.ravel(sampled).astype(int)) == approx([0] + [1000] * 10, rel=0.12)


def test_a_buffer_is_copied_slot_for_slot_also_after_it_wraps():
    layout, rng, sent = TransitionLayout(1, 1), np.random.default_rng(0), 0
    buffer, copy = ReplayBuffer(layout, 300), ReplayBuffer(layout, 300)
    for count in 5, 0, 280, 40, 700, 256:
        buffer.add(layout.unpack(rng.random((count, layout.width), np.float32)))
        for first, packed in buffer.transitions_since(sent):
            copy.write_at(first, packed)
        sent = buffer.added
        assert copy.added == sent and np.array_equal(copy.view.packed, buffer.view.packed)
