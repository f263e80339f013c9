"""MEP's ranking and sampling of episodes."""

import numpy as np
from goal_helpers import close
from pytest import approx

from acme_explore.agents.goals.mep import MepPriorities, episode_probabilities

RNG = np.random.default_rng


def test_mep_ranks_episodes_and_survives_ties():
    assert episode_probabilities(np.array([1, 3, 2, 3])) == close([0, 0.399450, 0.201100, 0.399450])
    assert episode_probabilities(np.ones(4)) == close([0.25] * 4)


def test_mep_is_uniform_until_it_fits_and_then_favours_a_rare_episode():
    heartbeats, rng = [], RNG(0)
    priorities = MepPriorities(
        2, buffer_size=100, epoch_len=120, keep_alive=lambda: heartbeats.append(1)
    )
    for _ in range(59):
        priorities.add(rng.normal(size=(2, 1)))
    assert np.bincount(priorities.sample_slots(50_000, rng)) == approx([500] * 100, rel=0.2)
    priorities.add(rng.normal(size=(2, 1)))
    priorities.add(np.array([[50.0]]))  # It ends early, and lies in slot 20.
    counts = np.bincount(priorities.sample_slots(50_000, rng), minlength=100)
    assert heartbeats and counts.argmax() == 20
    assert counts[21] == 0 and counts[20] == approx(2000, rel=0.1)
