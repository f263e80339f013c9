"""The transitions that the labelers of `supe` and `auto` train on, with any number of actors."""

import collections
import itertools

import jax
import numpy as np
import pytest
from helpers import WINDOWS
from workbench import experiment_of

from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.buffers import OnlineReplay

EPISODE_STEPS = 30


def interleaved_chunks(actors, length):
    """Yields one episode of each actor. Observation 100 e + t names its episode and step."""
    for start, episode in itertools.product(range(0, EPISODE_STEPS, length), range(actors)):
        steps = np.arange(start, min(start + length, EPISODE_STEPS) + 1)
        observations, zeros = (
            np.float32(100 * episode + steps)[:, None],
            np.zeros(len(steps), np.float32),
        )
        flags = steps == 0, steps == EPISODE_STEPS, steps < 0, np.int8(zeros)
        yield Chunk(
            observations,
            0 * observations,
            zeros,
            zeros + 1,
            *flags,
            episode,
            start,
            0,
            note=observations,
        )


def observations_trained_on(method, labeler_name, actors, length, horizon):
    """Makes each update as soon as replay allows, as a node does."""
    own = {"skill_dim": 1} if method == "supe" else {}
    experiment = experiment_of(WINDOWS, method=method, skill_horizon=horizon, **own)
    (labeler,) = (each for each in experiment.agent_spec.labelers if each.name == labeler_name)
    is_due, sample = jax.jit(labeler.sampler.is_due), jax.jit(labeler.sampler)
    replay, trained, seen = OnlineReplay(experiment), 0, []
    for chunk in interleaved_chunks(actors, length):
        replay.add([chunk])
        for step in map(np.int32, range(trained, trained := replay.ready_steps)):
            if is_due(replay.buffer.view, step):
                seen.append(sample(replay.buffer.view, step, jax.random.key(0), None).observation)
    assert trained == actors * EPISODE_STEPS
    return seen


def skill_starts(actors, horizon):
    return [100 * e + t for e in range(actors) for t in range(0, EPISODE_STEPS, horizon)]


@pytest.mark.parametrize(("actors", "length", "horizon"), [(3, 21, 4), (6, 10, 7), (16, 4, 8)])
def test_supes_rnd_trains_on_each_skill_once(actors, length, horizon):
    seen = observations_trained_on("supe", "rnd", actors, length, horizon)
    assert sorted(np.ravel(seen)) == skill_starts(actors, horizon)


@pytest.mark.parametrize(("actors", "length"), [(3, 21), (16, 4)])
def test_visit_counts_see_each_step_of_each_choice_once(actors, length):
    seen = observations_trained_on("supe_counts", "visits", actors, length, horizon=8)
    expected = {start: min(8, EPISODE_STEPS - start % 100) for start in skill_starts(actors, 8)}
    assert collections.Counter(np.ravel(seen).tolist()) == expected


def test_supes_reward_model_takes_half_size_minibatches_once_for_each_skill():
    settings = experiment_of(WINDOWS, method="supe").config.agent
    seen = observations_trained_on("supe", "reward_model", actors=3, length=21, horizon=4)
    assert np.shape(seen) == (3 * 8, settings.utd_ratio, settings.batch_size // 2, 1)
