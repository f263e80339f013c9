"""Chunks, the ring, the chunk log, and the stream of prior chunks."""

import itertools
import tempfile
from pathlib import Path

import dm_env
import jax
import numpy as np
from helpers import same_bits
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from acme_explore.data.episode import Episode
from acme_explore.data.prior import Prior, read_shard, write_shard
from acme_explore.envs.maze import Maze
from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.buffer import ReplayBuffer, TransitionLayout
from acme_explore.replay.chunks import Chunk, rebuild_episodes
from acme_explore.replay.samplers import UniformSampler
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.learner_stats import EpisodeStats
from acme_explore.runtime.nodes.relabeler import PriorChunks
from acme_explore.runtime.storage.chunk_log import ChunkLog, read_chunks

LAYOUT = TransitionLayout(1, 1)
episode_plans = st.lists(st.tuples(st.integers(1, 12), st.booleans()), min_size=1, max_size=5)


def record(plans, chunk_length):
    """Acts out (length, terminated) episodes. Observation 100e + t is step t of episode e."""
    chunks = []
    adder = ChunkAdder(chunk_length, chunks.append)
    for adder.episode, (length, terminated) in enumerate(plans):
        observations = (100 * adder.episode + np.arange(length + 1, dtype=np.float32))[:, None]
        adder.add_first(dm_env.restart(observations[0]))
        end = dm_env.termination if terminated else dm_env.truncation
        for step in range(1, length + 1):
            make = end if step == length else dm_env.transition
            success = terminated and step == length
            adder.add(-observations[step - 1], make(float(step), observations[step]), success)
    return chunks


@given(episode_plans, st.integers(1, 8))
def test_chunks_carry_exactly_the_episodes_transitions(plans, chunk_length):
    chunks = [Chunk.from_item(chunk.to_item(chunk_length)) for chunk in record(plans, chunk_length)]
    expected = [
        [100 * e + t, -100 * e - t, t + 1 - 0.5, not (ended and t == length - 1), 100 * e + t + 1]
        for e, (length, ended) in enumerate(plans)
        for t in range(length)
    ]
    rows = concatenate([chunk.transitions(reward_shift=-0.5) for chunk in chunks])
    assert LAYOUT.pack(rows).tolist() == expected


@given(episode_plans, st.integers(1, 8))
def test_episodes_rebuild_from_interleaved_chunks(plans, chunk_length):
    chunks = sorted(record(plans, chunk_length), key=lambda chunk: chunk.offset)
    episodes = sorted(rebuild_episodes(chunks), key=lambda steps: steps["observation"][0, 0])
    for steps, (length, terminated) in zip(episodes, plans, strict=True):
        assert (steps["observation"][:, 0] % 100).tolist() == list(range(length + 1))
        assert steps["reward"][:-1].tolist() == list(range(1, length + 1))
        assert steps["is_first"].tolist() == [True] + [False] * length
        assert steps["is_last"].tolist() == [False] * length + [True]
        assert steps["is_terminal"].tolist() == [False] * length + [terminated]


def test_a_missing_chunk_is_never_bridged():
    first, _, third = record([(6, True)], chunk_length=2)
    episodes = list(rebuild_episodes([first, third]))[::-1]
    assert [steps["observation"][:, 0].tolist() for steps in episodes] == [[0, 1, 2], [4, 5, 6]]
    assert [steps["is_terminal"][-1] for steps in episodes] == [False, True]


def numbered(start, stop):
    numbers = np.arange(start, stop, dtype=np.float32)
    return Batch(numbers[:, None], numbers[:, None], numbers, numbers, numbers[:, None])


@given(st.sampled_from([1, 7, 300]), st.lists(st.integers(1, 700), min_size=1, max_size=4))
def test_the_ring_holds_the_newest_rows(capacity, sizes):
    buffer = ReplayBuffer(LAYOUT, capacity)
    for size in sizes:
        buffer.add(numbered(buffer.added, buffer.added + size))
    held = np.array(buffer.view.packed[: buffer.view.size, 0])
    assert sorted(held) == list(range(sum(sizes)))[-capacity:]
    assert (held % capacity).tolist() == list(range(len(held)))


def test_rows_not_chunks_are_equally_likely():
    buffer = ReplayBuffer(LAYOUT, 300)
    buffer.add(numbered(1, 2))
    buffer.add(numbered(2, 11))
    drawn = UniformSampler(LAYOUT, 10, 1000)(buffer.view, 0, jax.random.key(0)).reward
    assert np.bincount(np.ravel(drawn).astype(int)) == approx([0] + [1000] * 10, rel=0.12)


@given(episode_plans, st.integers(1, 20), st.integers(0, 30))
def test_each_pass_over_the_prior_has_every_episode_once_and_resumes(plans, max_length, skip):
    states = [100.0 * e + np.arange(length + 1)[:, None] for e, (length, _) in enumerate(plans)]
    with tempfile.TemporaryDirectory() as folder:
        write_shard(Path(folder), (Episode({"observation": s, "action": 0 * s}) for s in states))
        prior = Prior((read_shard(Path(folder)),))
        stream = PriorChunks(prior, seed=0, max_length=max_length)
        chunks = stream.after(0)
        for _ in range(2):
            one_pass = []
            while sum(chunk.num_transitions for chunk in one_pass) < prior.transitions:
                one_pass.append(next(chunks))
            episodes = rebuild_episodes(sorted(one_pass, key=lambda chunk: chunk.offset))
            assert sorted(e["observation"].tolist() for e in episodes) == [
                s.tolist() for s in states
            ]
        assert same_bits(
            next(stream.after(skip)), next(itertools.islice(stream.after(0), skip, None))
        )


def test_the_log_reopens_at_its_last_commit(tmp_path):
    first, lost, second = record([(3, True), (2, False), (1, False)], chunk_length=8)
    log = ChunkLog(tmp_path)
    log.append(first)
    position = log.commit()
    log.append(lost)
    log.close()
    log = ChunkLog(tmp_path, position)
    log.append(second)
    assert same_bits(list(read_chunks(tmp_path, log.commit())), [first, second])


def test_the_tally_follows_interleaved_episodes():
    chunks = record([(4, False), (3, True)], chunk_length=2)
    tally = EpisodeStats(maze=None)
    ended = [tally.add(chunks[index]) for index in (0, 2, 3, 1)]
    figures = [(r["env_steps"], r["return"], r["episode_length"], r["success"]) for r in ended[2:]]
    assert ended[:2] == [None, None]
    assert figures == [(5, 6, 3, 1), (7, 10, 4, 0)]
    assert [tally.at(step)["first_success_step"] for step in (4, 5)] == [None, 5]


def test_coverage_counts_half_cell_squares_at_an_exact_step():
    tally = EpisodeStats(Maze(((False, False, True),)))  # Two open cells: x from -1.5 to 0.5.
    path = np.array([[-1.4, 0.1], [-1.3, 0.2], [-0.9, 0.1], [1.0, 0.1], [0.1, -0.1]])
    tally.add(record([(4, False)], 4)[0]._replace(observation=path))
    assert [tally.at(step)["coverage"] * 8 for step in range(1, 5)] == [1, 2, 2, 3]
