"""The rollouts that the discriminator trains on, and the scaling of its rewards."""

import functools

import jax
import numpy as np
from helpers import IMITATE, same_bits
from pytest import approx
from workbench import Workbench

from acme_explore.agents.imitation.demonstrations import Demonstrations
from acme_explore.agents.imitation.gail import RunningReturns
from acme_explore.replay.extras import RolloutInfo
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.env_loop import GenericActor, VectorEnvLoop

array = functools.partial(np.array, dtype=np.float32)


def test_returns_count_each_reward_once_and_follow_episodes_across_rollouts():
    def rollout_info(episodes, starts, ends):
        return RolloutInfo(np.array(episodes), np.array(starts, bool), np.array(ends, bool), None)

    first = rollout_info([7, 7, 8, 9], [1, 0, 1, 1], [0, 0, 1, 0])
    returns = RunningReturns.init(2).updated(array([1, 1, 4, 2]), first, 0.5)
    assert returns.moments.mean == approx(np.mean([1, 1.5, 4, 2]), abs=1e-3)
    returns = returns.updated(array([0, 3, 0]), rollout_info([9, 5, 7], [1] * 3, [0, 1, 0]), 0.5)
    assert (returns.episodes.tolist(), returns.sums.tolist()) == ([9, 7], [1, 0.75])


def collected(bench, steps, version=0):
    """Returns the chunks of a rollout, as an actor of several environments makes them."""
    chunks, numbers = [], iter(range(1000 * version, 10**9))
    environments = bench.agent_spec.schedule.environments
    adders = [ChunkAdder(steps, chunks.append) for _ in range(environments)]
    acting, make = bench.agent_spec.acting, bench.experiment.task.make_environment
    actors = [GenericActor(make(), acting, lambda: None, adder) for adder in adders]
    for actor, adder in zip(actors, adders, strict=True):
        actor.weights, adder.version = {"policy": bench.policy}, version

    def begin(index):
        adders[index].episode = next(numbers)
        return adders[index].episode

    loop = VectorEnvLoop(actors, acting, begin)
    for _ in range(steps):
        loop.step()
    for adder in adders:
        adder.flush()
    return chunks


def test_pairs_never_cross_a_reset_or_an_environment_and_stale_transitions_are_dropped():
    bench = Workbench(IMITATE, method="gaifo", env="toys:Cue", num_steps=5, num_processes=2)
    bench.replay.add(collected(bench, 5))
    batch = bench.experiment.layout.unpack(np.array(bench.replay.buffer.array))
    rollout_info = bench.replay.rollout_info
    assert batch.observation[:, 0].tolist() == [0, 1, 2, 0, 1, 2, 0, 1, 0, 1]
    assert (batch.next_observation[:, 0] == batch.observation[:, 0] + 1).all()
    assert (rollout_info.ends_episode == (batch.next_observation[:, 0] == 3)).all()
    assert (rollout_info.starts_chunk == (batch.observation[:, 0] == 0)).all()
    for version, expected in (9, 10), (10, 20):
        bench.replay.add(collected(bench, 7, version))
        assert bench.replay.env_steps == expected


def test_each_epoch_of_the_discriminator_samples_from_the_whole_rollout():
    bench = Workbench(IMITATE)
    demos = Demonstrations(bench.inputs.prior, bench.experiment.task.spec, 0)
    epoch = functools.partial(bench.agent_spec.rule._rewards._epoch, demos, 128)
    first, second = (epoch(jax.random.key(seed))[1] for seed in range(2))
    assert sorted(first.ravel().tolist()) == list(range(128)) and not same_bits(first, second)
