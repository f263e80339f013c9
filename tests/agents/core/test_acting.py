"""The actor cores that several algorithms share."""

import numpy as np
import pytest
from pytest import approx

from acme_explore.agents.core.acting import RollInActorCore, StochasticActorCore


def steering(action):
    """Policy weights that give `action`, with next to no noise."""
    return {"layer_0": {"w": np.zeros((1, 2)), "b": np.array([np.arctanh(action), -20.0])}}


def test_actions_are_uniform_until_training_starts():
    act = StochasticActorCore(1, random_steps=10).begin_episode(np.random.default_rng(0))
    weights = {"policy": steering(0.5)}
    assert np.std([act(weights, 9, np.zeros(1)) for _ in range(500)]) == approx(3**-0.5, abs=0.05)
    assert act(weights, 10, np.zeros(1)) == approx([0.5])


def test_the_guide_opens_its_share_of_episodes_and_hands_over_for_good():
    acting = RollInActorCore(
        "clone", StochasticActorCore(1, 0), probability=0.25, keep_probability=0.8
    )
    weights, rng = {"policy": steering(-0.5), "clone": steering(0.5)}, np.random.default_rng(0)
    lengths = []
    for _ in range(1000):
        act = acting.begin_episode(rng)
        guided = [act(weights, 0, np.zeros(1))[0] > 0 for _ in range(30)]
        assert guided == sorted(guided, reverse=True)
        lengths += [sum(guided)] if guided[0] else []
    assert len(lengths) == approx(250, abs=40)
    assert np.mean(lengths) == approx(5, abs=0.8)


@pytest.mark.parametrize("step", [9, 10])
def test_acting_together_gives_each_episode_its_own_action(step):
    acting, rng = StochasticActorCore(2, random_steps=10), np.random.default_rng
    weights = {"policy": {"layer_0": {"w": rng(0).random((3, 4)), "b": rng(1).random(4)}}}
    observations = rng(2).random((5, 3))
    alone = [acting.begin_episode(rng(n))(weights, step, observations[n]) for n in range(5)]
    together = acting.act_together(weights, step, observations, [rng(n) for n in range(5)])
    np.testing.assert_allclose(together, alone, atol=1e-6)
