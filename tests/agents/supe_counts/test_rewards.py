"""`auto`'s scaling of rewards, against worked numbers."""

import numpy as np
import pytest
from pytest import approx

from acme_explore.agents.supe_counts.rewards import empty_range, normalized_reward, widened
from acme_explore.replay.batch import Batch


def steps(*pairs):
    """Returns a batch of (reward, mask) pairs."""
    reward, mask = np.float32(pairs).T
    return Batch(None, None, reward, mask, None)


def normalized(seen, asked=None):
    """The time after a termination weighs as much as 9 steps."""
    bounds = widened(empty_range(), steps(*seen))
    return normalized_reward(bounds, steps(*(asked or seen)), 9).tolist()


@pytest.mark.parametrize(("failure", "success"), [(-1, 0), (0, 1), (0, 10), (-0.001, 0), (-5, 100)])
def test_a_goal_that_ends_the_episode_is_the_same_at_any_scale(failure, success):
    assert normalized([(failure, 1), (success, 0)]) == approx([-1, 0], abs=1e-5)


@pytest.mark.parametrize(("failure", "success"), [(-1, 0), (0, 10), (100, 110), (-30, -20)])
def test_without_terminations_rewards_are_only_shifted_and_scaled(failure, success):
    rewards = [(failure, 1), (success, 1), (0.75 * failure + 0.25 * success, 1)]
    assert normalized(rewards) == approx([-1, 0, -0.75], abs=1e-5)


def test_a_termination_that_pays_nothing_is_a_failure_for_ever():
    assert normalized([(0, 1), (10, 0), (0, 0)]) == approx([-1, 0, -10], abs=1e-5)


@pytest.mark.parametrize(("reward", "at_the_end"), [(-1, -1), (0, -10), (1, -19)])
def test_with_one_reward_a_termination_is_good_only_if_steps_cost(reward, at_the_end):
    assert normalized([(reward, 1), (reward, 0)]) == approx([-1, at_the_end], abs=1e-5)


def test_predictions_outside_the_range_seen_are_clipped():
    assert normalized([(-1, 1), (0, 1)], [(0.5, 1), (-3, 1)]) == [0, -1]
    assert normalized([(-1, 1)], [(0.5, 1), (-3, 1)]) == [-1, -1]
    assert normalized_reward(empty_range(), steps((7, 1)), 9).tolist() == [-1]
