import types

import numpy as np
import pytest

from acme_explore.report.metrics import ExperienceRanges, success_figures


@pytest.mark.parametrize(
    ("rates", "held", "mean", "solved"),
    [
        pytest.param([0, 0.9, 1, 1], 20, 0.725, 20, id="held once solved"),
        pytest.param([1, 0.45, 1, 1, 1], 30, 0.89, 10, id="a lapse under 0.5"),
        pytest.param([1, 0.5, 1], 10, 2.5 / 3, 10, id="a dip to 0.5"),
        pytest.param([1, 1, 1, 1, 0.4], None, 0.88, 10, id="lost at the end"),
        pytest.param([0, 0, 1, 1], None, 0.5, 30, id="only two evaluations"),
        pytest.param([0.75, 1, 1, 1], 20, 0.9375, 20, id="the first is under 0.8"),
        pytest.param([0.8, 0.8, 0.75], None, 2.35 / 3, 10, id="the mean is under 0.8"),
        pytest.param([0.8, 0.5, 0.8, 0.9, 0.8], 30, 0.76, 10, id="only a later mean reaches 0.8"),
        pytest.param([1, 0.7, 0.7], 10, 0.8, 10, id="a mean of exactly 0.8"),
        pytest.param([0.95, 0.85, 0.6], 10, 0.8, 10, id="another mean of exactly 0.8"),
        pytest.param([0.8] * 10, 10, 0.8, 10, id="always exactly 0.8"),
        pytest.param([0.7, 0.7, 0.7], None, 0.7, None, id="never solved"),
        pytest.param([None, None, None], None, None, None, id="a task without success"),
        pytest.param([], None, None, None, id="no evaluations"),
    ],
)
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_worked_examples(rates, held, mean, solved, precision):
    rows = [
        {"source": "evaluation", "env_steps": 10 * n, "success": rate and float(precision(rate))}
        for n, rate in enumerate(rates, start=1)
    ]
    rows.append({"source": "episode", "env_steps": 25, "success": 0})
    assert success_figures(rows) == (held, pytest.approx(mean), solved)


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
