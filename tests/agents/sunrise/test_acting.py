"""How the ensemble acts: by UCB, by one member, and by its mean in evaluation."""

import functools

import numpy as np
from helpers import ENSEMBLE
from pytest import approx
from workbench import experiment_of

from acme_explore.agents.sunrise.acting import upper_bounds
from acme_explore.networks.numpy_policy import mean_action


def close(expected):
    return approx(expected, abs=1e-5)


def constant_members(*means):
    """Returns policies that ignore the observation, and have almost no noise."""
    return {
        "layer_0": {"w": np.zeros((len(means), 1, 2)), "b": np.array([[[m, -20.0]] for m in means])}
    }


def actions_of(policy, episodes=1, **settings):
    acting = experiment_of(ENSEMBLE, **settings).agent_spec.acting
    acts = [acting.begin_episode(np.random.default_rng(seed)) for seed in range(episodes)]
    return np.array(
        [[act({"policy": policy}, 0, np.zeros(1)).action[0] for _ in range(5)] for act in acts]
    )


def test_upper_bounds():
    values = np.array([[2, 2, 2, 2], [0, 2, 1, 3]]).T
    assert upper_bounds(values, 1) == close([2, 2.618034])
    assert upper_bounds(values, 0.1) == close([2, 1.611803])
    assert upper_bounds(np.array([[1, -2], [1, 2]]), 1).argmax() == 1


def test_evaluation_averages_after_squashing():
    assert mean_action(constant_members(0, 1, 2), np.zeros(1)) == close([0.575207])
    assert mean_action(constant_members(0, 1, 2), np.zeros((4, 1))).shape == (4, 1)


def test_without_ucb_one_member_acts_for_a_whole_episode_from_the_first_step():
    actions = actions_of(constant_members(0, 1, 2), episodes=30, inference_type=0)
    assert actions.std(axis=1) == close(0)
    assert np.unique(actions.round(4)) == approx(np.tanh([0, 1, 2]), abs=1e-4)


def test_ucb_uses_a_members_own_critics_or_all_of_them():
    # Member 0's critics both output 1. Member 1's output 4 and -4 times the action.
    slopes, biases = np.array([[0, 0], [4, -4]]), np.array([[1.0, 1], [0, 0]])
    weights = np.stack([0 * slopes, slopes], axis=-1)[..., None].astype(float)
    policy = constant_members(20, np.arctanh(0.5)) | {
        "critics": {"layer_0": {"w": weights, "b": biases[..., None, None]}}
    }
    choice = functools.partial(actions_of, policy, num_ensemble=2)
    assert choice(feedback_type=0, inference_type=1) == close(0.5)
    assert choice(feedback_type=2, inference_type=0.4) == close(1)
    assert choice(feedback_type=1, inference_type=1) == close(1)
