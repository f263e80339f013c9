"""Prior data with images, as it is stored, relabeled and held by the learner."""

import dataclasses

import jax
import numpy as np
import pytest
from data_helpers import all_rows
from frame_helpers import PIXELS, TASK, assert_stacks_follow_their_episodes, clocks, held
from helpers import STUDIO

from acme_explore.config.settings import PriorSettings
from acme_explore.config.sources import read_file
from acme_explore.data.loading import load_prior
from acme_explore.replay.batch import concatenate
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.buffers import PriorEpisodes, PriorReplay, labeled_buffer
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.relabeler import PriorChunks


@pytest.fixture(scope="module")
def prior():
    return load_prior(PriorSettings(prior="random", prior_steps=1000), TASK, labeled=False)


def test_prior_frames_are_stored_once_and_stacked_within_their_episodes(prior):
    (shard,) = prior.shards
    steps = shard.transitions + shard.episodes
    assert (shard.folder / "frames.uint8").stat().st_size == steps * PIXELS.frame_bytes
    assert_stacks_follow_their_episodes(all_rows(prior))
    for max_length in 7, 256:  # Episodes that are split, and episodes that share a chunk.
        chunks = PriorChunks(prior, 0, max_length).after(0)
        batches = [Chunk.from_item(next(chunks).to_item(256)).transitions() for _ in range(30)]
        assert_stacks_follow_their_episodes(concatenate(batches))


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


@pytest.mark.parametrize("memory_mb", [10, 0.2])
def test_interventions_join_the_prior_by_their_number(prior, memory_mb):
    config = resolve(read_file(STUDIO), {"prior_memory_mb": memory_mb, "control_hz": 10})
    replay = PriorReplay(experiment := Experiment(config, TASK, None), prior)
    for first in 0, 125:
        taken = prior.shards[0].transitions_at(first + np.arange(125))
        replay.add(taken._replace(reward=np.full(125, 7, np.float32)))
    replay.prepare(0)
    batch = held(replay.buffer, experiment.layout)
    assert_stacks_follow_their_episodes(batch)
    assert np.mean(batch.reward == 7) == pytest.approx(0.2, abs=0.0 if memory_mb == 10 else 0.1)


def test_the_labeled_buffer_keeps_the_rare_rewards_of_too_many_labels():
    settings = PriorSettings(prior="random", prior_steps=1000, prior_successes=(2,))
    settings = dataclasses.replace(settings, prior_labels="failures", prior_success_rewards=(0, 1))
    experiment = Experiment(resolve(read_file(STUDIO), {"prior_memory_mb": 0.2}), TASK, None)
    buffer = labeled_buffer(experiment, load_prior(settings, TASK, labeled=False))
    rewards = held(buffer, experiment.layout).reward
    assert 2 < len(rewards) < 1000 and rewards.sum() == 1
