"""NumPy policies that keep a state during an episode."""

import numpy as np
from pytest import approx

from acme_explore.networks.numpy_episode import HeldSkill


def test_a_skill_is_held_and_the_decoder_runs_it_at_each_step():
    decoder = {"layer_0": {"w": np.array([[0.1, 0], [1, 0]]), "b": np.zeros(2)}}
    weights, held = {"horizon": 2, "decoder": decoder}, HeldSkill()
    actions = [held.act(weights, np.array([x]), lambda _, x: np.tanh(x / 10)) for x in (1, 2, 3)]
    assert np.ravel(actions) == approx([0.1 + 0.1, 0.2 + 0.1, 0.3 + 0.3])
