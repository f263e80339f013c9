import types

import numpy as np

from acme_explore.report.ranges import ExperienceRanges


def chunk(observation, reward, discount):
    """The last reward and discount of a chunk belong to no transition."""
    columns = {"observation": observation, "reward": [*reward, 99], "discount": [*discount, 0]}
    return types.SimpleNamespace(**{name: np.array(each) for name, each in columns.items()})


def prior_of(states):
    return types.SimpleNamespace(sample=lambda *_: types.SimpleNamespace(observation=states))


def test_rewards_that_terminate_have_a_range_of_their_own():
    ranges = ExperienceRanges()
    assert ranges.metrics() == {}
    ranges.add(chunk([[0]] * 3, [-2, 1], [1, 1]))
    assert ranges.metrics() == {"reward_min": -2, "reward_max": 1}
    ranges.add(chunk([[0]] * 3, [0, 5], [1, 0]))
    ending = {"terminal_reward_min": 5, "terminal_reward_max": 5}
    assert ranges.metrics() == {"reward_min": -2, "reward_max": 1, **ending}


def test_a_prior_state_is_reached_if_each_of_its_values_is():
    states = np.array([[0, 7], [1, 7], [2, 7], [10, 7]], np.float32)
    ranges = ExperienceRanges(prior_of(states))
    ranges.add(chunk([[0, 3], [0.5, 3]], [0], [1]))
    assert ranges.metrics()["prior_reached"] == 0
    ranges.add(chunk([[0, 7], [0, 7]], [0], [1]))
    assert ranges.metrics()["prior_reached"] == 0.5  # The margin is 0.99.

    pixels = ExperienceRanges(prior_of(states.astype(np.uint8)))
    pixels.add(chunk([[0], [0]], [0], [1]))
    assert "prior_reached" not in pixels.metrics()
