"""Chunks carry an episode's transitions, and can be joined into the episode again."""

from chunk_helpers import episode_specs, record_chunks
from hypothesis import given
from hypothesis import strategies as st

from acme_explore.replay.batch import concatenate
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.chunks import Chunk, rebuild_episodes

LAYOUT = TransitionLayout(1, 1)


@given(episode_specs, st.integers(1, 8))
def test_chunks_carry_exactly_the_episodes_transitions(specs, chunk_length):
    chunks = [
        Chunk.from_item(chunk.to_item(chunk_length)) for chunk in record_chunks(specs, chunk_length)
    ]
    expected = [
        [100 * e + t, -100 * e - t, t + 1 - 0.5, not (ended and t == length - 1), 100 * e + t + 1]
        for e, (length, ended) in enumerate(specs)
        for t in range(length)
    ]
    batch = concatenate([chunk.transitions(reward_shift=-0.5) for chunk in chunks])
    assert LAYOUT.pack(batch).tolist() == expected


@given(episode_specs, st.integers(1, 8))
def test_episodes_rebuild_from_interleaved_chunks(specs, chunk_length):
    chunks = sorted(record_chunks(specs, chunk_length), key=lambda chunk: chunk.offset)
    episodes = sorted(rebuild_episodes(chunks), key=lambda steps: steps["observation"][0, 0])
    for steps, (length, terminated) in zip(episodes, specs, strict=True):
        assert (steps["observation"][:, 0] % 100).tolist() == list(range(length + 1))
        assert steps["reward"][:-1].tolist() == list(range(1, length + 1))
        assert steps["is_first"].tolist() == [True] + [False] * length
        assert steps["is_last"].tolist() == [False] * length + [True]
        assert steps["is_terminal"].tolist() == [False] * length + [terminated]


def test_a_missing_chunk_is_never_bridged():
    first, _, third = record_chunks([(6, True)], chunk_length=2)
    episodes = list(rebuild_episodes([first, third]))[::-1]
    assert [steps["observation"][:, 0].tolist() for steps in episodes] == [[0, 1, 2], [4, 5, 6]]
    assert [steps["is_terminal"][-1] for steps in episodes] == [False, True]
