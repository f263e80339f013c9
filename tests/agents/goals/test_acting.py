"""The goals that actors pursue, and their exploration noise."""

import numpy as np
from goal_helpers import ACHIEVED, DESIRED, close, reach_bench
from pytest import approx
from workbench import Workbench

from acme_explore.agents.goals.acting import random_action_chance
from acme_explore.agents.goals.config import GoalSettings


def steps_of(bench, name):
    return np.concatenate([getattr(each, name)[:-1] for each in bench.chunks])


def noise_of(episodes=30, **settings):
    """Returns [episodes, steps, A] actions of a policy that outputs 0, so they are all noise."""
    bench = reach_bench(eexplore=0, **settings)
    bench.weights["policy"]["layer_1"]["w"] *= 0
    return np.array([each.action[:-1] for each in bench.act(episodes).chunks])


def test_actors_pursue_achieved_goals_and_replay_keeps_the_tasks_too():
    bench = reach_bench(method="mega").act(6)
    first, *later = bench.chunks
    assert np.array_equal(first.note[:-1, :2], first.observation[:-1, DESIRED])
    for each in later:
        assert any(each.note[0, 0] in c.observation[1:, 0] for c in bench.chunks[: each.episode])
        assert len(np.unique(each.note[:-1], axis=0)) == 1 and each.note[0, 2] != 0
        assert each.note[0, 0] != each.observation[0, 2]
    inputs = np.hstack([steps_of(bench, "observation")[:, 4:], steps_of(bench, "note")[:, :2]])
    assert bench.policy["inputs"]["mean"] == approx(inputs.mean(axis=0), abs=1e-5)


def test_the_chance_of_a_random_action():
    assert random_action_chance(GoalSettings(), 5000, steps_at_goal=3) == close(0.4)
    assert random_action_chance(GoalSettings(), 4999, steps_at_goal=0) == 1
    dqn = GoalSettings(alg="dqn")
    assert [random_action_chance(dqn, n, 0) for n in (50_000, 10**5, 10**6)] == close(
        [0.55, 0.1, 0.1]
    )


def test_the_kinds_of_noise():
    assert noise_of().std() == approx(0.1, rel=0.1)
    assert np.diff(noise_of(noise_type="ou"), axis=1).std() == approx(0.01, rel=0.1)
    scales = noise_of(varied_action_noise=True).std(axis=(1, 2))
    assert scales.min() < 0.02 and scales.mean() == approx(0.05, abs=0.015)


def test_ou_noise_starts_again_every_50_steps():
    bench = Workbench(
        "omega-smallmaze",
        method="her",
        layers=[4],
        eexplore=0,
        noise_type="ou",
        max_episode_steps=51,
    )
    bench.weights["policy"]["layer_1"]["w"] *= 0
    spread = np.array([each.action[:-1] for each in bench.act(30).chunks]).std(axis=(0, 2))
    assert spread[49:] == approx([0.07, 0.01], rel=0.3)


def test_time_at_the_goal_raises_exploration_and_can_end_the_episode():
    always_there = {"method": "mega", "goal_radius": 100, "action_noise": 0}
    is_random = noise_of(200, go_eexplore=0.1, **always_there).any(axis=2).mean(axis=0)
    assert is_random == approx(np.arange(10) / 10, abs=0.1)
    assert not noise_of(go_eexplore=0.1, goal_radius=100, action_noise=0).any()
    ended = reach_bench(go_reset_percent=1, **always_there).act(3).chunks
    outcomes = [(each.length, each.ends_episode, each.discount[1]) for each in ended]
    assert outcomes == [(2, True, 1)] * 3


def test_a_direct_overshoot_moves_the_goal_by_the_last_step():
    settings = {"overshoot_goal_percent": 1, "direct_overshoots": True, "first_visit_succ": True}
    last = reach_bench(method="mega", goal_radius=100, **settings).act(8).chunks[-1]
    shifts = np.diff(last.note[:-1, :2], axis=0)
    moves = np.diff(last.observation[:-1, ACHIEVED], axis=0)
    moved = shifts.any(axis=1)
    assert moved.any() and shifts[moved] == approx(moves[moved], abs=1e-5)
