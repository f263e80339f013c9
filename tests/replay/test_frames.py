"""Frames: from the environment's images, through chunks and prior data, into replay."""

import dataclasses

import jax
import numpy as np
import pytest
from data_helpers import all_rows
from helpers import STUDIO
from hypothesis import given
from hypothesis import strategies as st

from acme_explore.agents.acting import StochasticActorCore
from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.config.sources import read_file
from acme_explore.data.loading import load_prior
from acme_explore.envs.pixels import Camera, PixelSpec
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.frame_buffer import FrameLayout
from acme_explore.replay.samplers import UniformSampler
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.env_loop import GenericActor
from acme_explore.runtime.nodes.prior_replay import PriorEpisodes, PriorReplay
from acme_explore.runtime.nodes.relabeler import PriorChunks

SETTINGS = resolve(read_file(STUDIO), {}).task
TASK = load_task(SETTINGS)
PIXELS = TASK.spec.pixels


def held(buffer, layout):
    """Returns the rows that can be drawn, oldest first."""
    rows = jax.tree.map(np.asarray, buffer.view)
    return layout.gather(rows, (rows.oldest + np.arange(rows.size)) % buffer.capacity)


def clocks(observations):
    """Returns the step of each frame in each of the studio's stacks."""
    frames = observations.reshape(-1, PIXELS.frame_bytes)
    return np.rint(1000 * PIXELS.decode(frames)["clock"][:, 0]).reshape(-1, 3).astype(int)


def assert_stacks_follow_their_episodes(rows):
    now = clocks(rows.observation)
    np.testing.assert_array_equal(now, np.maximum(now[:, -1:] + [-2, -1, 0], 0))
    np.testing.assert_array_equal(clocks(rows.next_observation), np.c_[now[:, 1:], now[:, -1] + 1])


def numbered_rows(stack, lengths, side=2):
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


def test_cameras_depth_and_state_survive_as_bytes():
    environment = TASK.make_environment()
    observation = environment.reset().observation
    assert observation.dtype == np.uint8 and observation.shape == (3 * (49 + 189 + 56 + 8),)
    raw, found = environment.raw_observation, PIXELS.decode(observation.reshape(3, -1))
    for key, tolerance in {"front": 0, "wrist": 0, "clock": 0, "depth": 1.01 / 255}.items():
        np.testing.assert_allclose(found[key][-1].squeeze(), raw[key], atol=tolerance)


def test_depth_is_clipped_to_its_range_and_nan_is_far():
    spec = PixelSpec((Camera("d", (1, 4, 1), (1.0, 3.0)),))
    assert spec.encode({"d": [[0.5, 1.4, np.inf, np.nan]]}).tolist() == [0, 51, 255, 255]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env": "toys:Corridor", "depth_keys": None}, "no image"),
        ({"depth_keys": ("dept",)}, "Did you mean 'depth'"),
        ({"depth_range": (2, 1)}, "finite range"),
        ({"env_kwargs": {"front": (3, 84, 84)}}, "Transpose it"),
        ({"pixels": False}, "Add pixels=true"),
        ({"pixels": False, "frame_stack": 1, "depth_keys": None}, "Set pixels=true"),
    ],
)
def test_images_that_cannot_be_read_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load_task(dataclasses.replace(SETTINGS, **changes))


@pytest.mark.parametrize("chunk_length", [1, 2, 7])
def test_chunks_carry_single_frames_and_give_back_the_stacks_that_the_actor_saw(chunk_length):
    chunks, seen = [], []
    environment = TASK.make_environment()
    rollout = GenericActor(
        environment,
        StochasticActorCore(1, 9),
        lambda: None,
        ChunkAdder(chunk_length, chunks.append, 3),
    )
    choose = rollout.select_action
    rollout.select_action = lambda observation: seen.append(observation) or choose(observation)
    for seed in range(3):
        rollout.run_episode(seed)
    assert {chunk.observation.shape[1] for chunk in chunks} == {PIXELS.frame_bytes}
    rows = concatenate([Chunk.from_item(c.to_item(7)).transitions() for c in chunks])
    np.testing.assert_array_equal(rows.observation, seen)
    assert_stacks_follow_their_episodes(rows)


@given(
    stack=st.integers(1, 4),
    lengths=st.lists(st.integers(1, 60), min_size=1, max_size=12),
    seed=st.integers(0, 99),
)
def test_a_ring_gives_back_its_newest_rows_whatever_their_order(stack, lengths, seed):
    episodes, layout = numbered_rows(stack, lengths)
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
    """Four actors send episodes of 40 steps, in chunks of 8, until the ring has filled twice."""
    episodes, layout = numbered_rows(stack, [40] * 200, side=32)
    buffer = layout.make_buffer(4000)
    for first in range(0, 200, 4):
        for step in range(0, 40, 8):
            for episode in episodes[first : first + 4]:
                buffer.add(Batch(*(column[step : step + 8] for column in episode)))
    rows = buffer.view
    assert rows.size == 4000 and rows.frames.dtype == np.uint8
    assert (
        rows.frames.nbytes + rows.packed.nbytes
        <= 4000 * layout.transition_bytes + 1024
        <= 1.2 * 4000 * 1024
    )
    drawn = UniformSampler(layout, 1, 500)(rows, 0, jax.random.key(0))
    newest = np.array(drawn.observation[0, :, -1024:][:, :4]).view(np.int32)[:, 0]
    np.testing.assert_array_equal(newest, drawn.reward[0])
    assert newest.min() >= 100 * 41


@pytest.fixture(scope="module")
def prior():
    return load_prior(PriorSettings(prior="random", prior_steps=1000), TASK, labeled=False)


def test_prior_frames_are_stored_once_and_stacked_within_their_episodes(prior):
    (part,) = prior.shards
    steps = part.transitions + part.episodes
    assert (part.folder / "frames.uint8").stat().st_size == steps * PIXELS.frame_bytes
    assert_stacks_follow_their_episodes(all_rows(prior))
    for max_length in 7, 256:  # Episodes that are split, and episodes that share a chunk.
        chunks = PriorChunks(prior, 0, max_length).after(0)
        rows = [Chunk.from_item(next(chunks).to_item(256)).transitions() for _ in range(30)]
        assert_stacks_follow_their_episodes(concatenate(rows))


@pytest.mark.parametrize("memory_mb", [1, 0.2])
def test_the_learner_holds_prior_frames_whole_or_within_its_budget(prior, memory_mb):
    experiment = Experiment(resolve(read_file(STUDIO), {"prior_memory_mb": memory_mb}), TASK, None)
    window = PriorReplay(experiment, prior)
    for step in 0, 40, 5000:
        window.prepare(step)
        assert window.view.size == window.buffer.capacity
        assert_stacks_follow_their_episodes(held(window.buffer, experiment.layout))

    in_order = jax.tree.map(np.asarray, PriorEpisodes(experiment, prior).view)
    assert in_order.size == min(1000, experiment.prior_capacity)
    steps = clocks(experiment.layout.gather(in_order, np.arange(in_order.size)).observation)[:, -1]
    ends = np.arange(in_order.size) + in_order.remaining
    np.testing.assert_array_equal(steps[ends], steps + in_order.remaining)
    assert not np.append(steps, 0)[ends + 1].any()


def test_data_with_other_images_is_refused(tmp_path):
    steps = {"actions": np.zeros((5, 2)), "timeouts": np.arange(5) == 4}
    np.savez(tmp_path / "big.npz", observations=np.zeros((5, 64, 64, 3), np.uint8), **steps)
    task = load_task(TaskSettings("maze/pixels-umaze", pixels=True))
    with pytest.raises(InputError, match=r"uint8 \(64, 64, 3\), and uint8 \(25, 25, 3\) is needed"):
        load_prior(PriorSettings(prior=str(tmp_path / "big.npz")), task, labeled=False)
