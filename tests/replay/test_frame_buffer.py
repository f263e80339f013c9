"""The replay buffer for images."""

import jax
import numpy as np
import pytest
from frame_helpers import held
from hypothesis import given
from hypothesis import strategies as st

from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.frame_buffer import FrameLayout
from acme_explore.replay.samplers import UniformSampler
from acme_explore.specs.pixels import Camera, PixelSpec


def numbered_transitions(stack, lengths, side=2):
    """Returns each episode's transitions. Every frame, and every reward, holds its own number."""
    episodes, first = [], 0
    for length in lengths:
        frames = np.zeros((length + 1, side * side), np.uint8)
        frames[:, :4] = (first + np.arange(length + 1, dtype=np.int32))[:, None].view(np.uint8)
        numbers = np.maximum(np.arange(length + 1)[:, None] + np.arange(1 - stack, 1), 0)
        seen, reward = frames[numbers].reshape(length + 1, -1), first + np.arange(length, dtype="f")
        episodes.append(Batch(seen[:-1], -reward[:, None], reward, reward % 2, seen[1:]))
        first += length + 1
    return episodes, FrameLayout(PixelSpec((Camera("", (side, side, 1)),), stack=stack), 1)


@given(
    stack=st.integers(1, 4),
    lengths=st.lists(st.integers(1, 60), min_size=1, max_size=12),
    seed=st.integers(0, 99),
)
def test_a_buffer_gives_back_its_newest_transitions_whatever_their_order(stack, lengths, seed):
    episodes, layout = numbered_transitions(stack, lengths)
    pieces = [
        [Batch(*(c[i : i + 5] for c in e)) for i in range(0, len(e.reward), 5)] for e in episodes
    ]
    turns = np.repeat(range(len(pieces)), list(map(len, pieces)))
    order = [pieces[turn].pop(0) for turn in np.random.default_rng(seed).permutation(turns)]
    buffer, copy, sent = layout.make_buffer(64), layout.make_buffer(64), 0
    for piece in order:
        buffer.add(piece)
        if len(piece.reward) < 5:
            for first, packed in buffer.transitions_since(sent):
                copy.write_at(first, packed)
            sent = buffer.added
    restored = layout.make_buffer(64)
    restored.load(buffer.save())
    for each in buffer, restored, copy:
        size, added = int(each.view.size), each.added
        assert size >= min(added, 64 // (stack + 2))
        for found, given_ in zip(held(each, layout), concatenate(order), strict=True):
            np.testing.assert_array_equal(found, given_[added - size : added])


@pytest.mark.parametrize("stack", [1, 3])
def test_replay_takes_at_most_1_2_times_the_raw_frames(stack):
    """Four actors send episodes of 40 steps, in chunks of 8, until the buffer has filled twice."""
    episodes, layout = numbered_transitions(stack, [40] * 200, side=32)
    buffer = layout.make_buffer(4000)
    for first in range(0, 200, 4):
        for step in range(0, 40, 8):
            for episode in episodes[first : first + 4]:
                buffer.add(Batch(*(column[step : step + 8] for column in episode)))
    view = buffer.view
    assert view.size == 4000 and view.frames.dtype == np.uint8
    used_bytes = view.frames.nbytes + view.packed.nbytes
    assert used_bytes <= 4000 * layout.transition_bytes + 1024 <= 1.2 * 4000 * 1024
    sampled = UniformSampler(layout, 1, 500)(view, 0, jax.random.key(0), None)
    newest = np.array(sampled.observation[0, :, -1024:][:, :4]).view(np.int32)[:, 0]
    np.testing.assert_array_equal(newest, sampled.reward[0])
    assert newest.min() >= 100 * 41
