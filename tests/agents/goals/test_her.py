"""HER's choice of goals, and the rewards and masks that follow from them."""

import numpy as np
import pytest
from goal_helpers import DESIRED, GOAL, STATE, close, reach_bench, walk_chunk
from pytest import approx

from acme_explore.agents.goals.her import future_offsets, shaping
from acme_explore.agents.goals.selection import CANDIDATES

RAW = {"normalizer": False, "batch_size": 2000}


def sampled_pairs(bench, **arguments):
    """Returns each sampled transition's position after its step, and its goal."""
    observations = bench.sample(**arguments).next_observation
    return np.rint(100 * observations[:, 0]), np.rint(100 * observations[:, 2])


def test_future_offsets_give_the_ends_half_weight():
    offsets = future_offsets(2.0, (np.arange(1000) + 0.5) / 1000)
    assert np.bincount(offsets).tolist() == [250, 500, 250]


@pytest.mark.parametrize("capacity", [100, 7, 4, 2])
def test_future_goals_are_from_later_in_the_same_episode_also_after_eviction(capacity):
    bench = reach_bench(her="rfaa_0_1_0_0", replay_capacity=capacity, **RAW)
    bench.replay.add([walk_chunk(0, 0, [0, 1, 2], False), walk_chunk(1, 0, [100, 101], False)])
    assert bench.replay.env_steps == 3 and bench.replay.buffer.added == 0
    bench.replay.add([walk_chunk(2, 0, [200, 201], False), walk_chunk(1, 1, [101, 102, 103], True)])
    bench.replay.add([walk_chunk(0, 2, [2, 3], True), walk_chunk(3, 0, [300, 301, 302], True)])
    kept = [101, 102, 103, 1, 2, 3, 301, 302][-capacity:]
    later = {(a, b) for a in kept for b in kept if 0 <= b - a < 10}
    assert set(zip(*sampled_pairs(bench), strict=True)) == later


def test_each_source_gives_its_goal_as_often_as_the_relabel_ratios_say():
    bench = reach_bench(her="rfaab_1_2_4_2_1", future_warm_up=50, **RAW)
    bench.replay.add(walk_chunk(n, 0, [0, 10 + n], True) for n in range(200))
    position, goal = sampled_pairs(bench, step=50)
    sources = goal == -2, goal == position, goal == -1, (goal > 0) & (goal != position)
    assert [source.mean() for source in sources] == approx([0.2, 0.2, 0.4, 0.2], abs=0.035)
    assert np.array_equal(*sampled_pairs(bench, step=49))

    other = walk_chunk(200, 0, [0] * 201, True)
    for her, share in ("future_0", 0), ("rfaab_0_0_0_0_1", 0.5):
        bench = reach_bench(her=her, **RAW)
        bench.replay.add(walk_chunk(n, 0, [0, 10], True) for n in range(200))
        bench.replay.add([other._replace(note=2 * other.note)])
        position, goal = sampled_pairs(bench)
        assert (goal[position == 10] == -4).mean() == approx(share, abs=0.06)


@pytest.mark.parametrize("mode", [None, "first_visit_succ", "first_visit_done"])
def test_reward_and_termination_follow_the_new_goal(mode):
    bench = reach_bench(**RAW, **({mode: True} if mode else {}))
    bench.replay.add(
        [walk_chunk(0, 0, [0, 50, 100], True)]
    )  # Stored as successes that end the task.
    batch = bench.sample()
    assert np.array_equal(batch.observation[:, GOAL], batch.next_observation[:, GOAL])
    is_there = np.isclose(batch.next_observation[:, 0], batch.next_observation[:, 2])
    assert 0.2 < is_there.mean() < 0.8 and np.array_equal(batch.reward, is_there - 1.0)
    assert np.array_equal(batch.mask, ~is_there if mode else np.ones(2000))


def test_shaping_rewards_progress():
    progress = shaping(before=np.array([3.0, 4]), after=np.array([0.0, 4]), goal=0, gamma=0.98)
    assert -1 + 0.1 * progress == close(-0.892)


def test_shaping_is_added_after_the_termination_is_decided():
    bench = reach_bench(her="rfaa_0_1_0_0", first_visit_succ=True, sparse_reward_shaping=0.1, **RAW)
    bench.replay.add([walk_chunk(0, 0, [0, 50], True)])
    batch = bench.sample()
    assert batch.reward == approx(0.05) and not batch.mask.any()


@pytest.mark.parametrize(
    ("settings", "order", "radius"),
    [
        ({}, 2, 0.15),
        ({"env_kwargs": {"shape": "square"}}, np.inf, 0.15),
        ({"env_kwargs": {"shape": "dense"}, "goal_radius": 0.4}, 2, 0.4),
    ],
)
def test_rewards_are_the_environments_own_whatever_their_shape(settings, order, radius):
    batch = reach_bench(**settings, **RAW).act(10, step=0).sample()
    observations = batch.next_observation
    distance = np.linalg.norm(observations[:, STATE] - observations[:, GOAL], order, axis=1)
    assert np.array_equal(batch.reward == 0, distance <= radius)


def test_prior_transitions_get_hindsight_goals_and_the_datas_own_are_never_loaded():
    bench = reach_bench(method="mega_prior", her="rfaa_1_0_1_0", prior_goal_share=0.3, **RAW)
    loaded = bench.prior.sample(500, np.random.default_rng(0))
    assert np.isnan([loaded.reward, loaded.mask]).all() and not loaded.observation[:, DESIRED].any()
    bench.replay.add([walk_chunk(0, 0, [400, 401], True)])
    batch = bench.sample("prior")
    goals = batch.observation[:, GOAL]
    is_the_tasks = np.isclose(goals, [-0.01, 0]).all(axis=1)
    assert len(goals) == 1000 and is_the_tasks.mean() == approx(0.5, abs=0.05)
    prior = bench.prior.shards[0].transitions_at(np.arange(1000))
    assert np.isin(goals[~is_the_tasks], prior.next_observation).all()
    assert np.isfinite(batch.reward).all()
    assert (bench.policy[CANDIDATES]["candidates"][:, 0] < 4).mean() == 0.3
