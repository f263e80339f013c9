"""`auto`'s statistics, visit counts and sampling of rare rewards, against worked numbers."""

import jax
import numpy as np
import pytest
from pytest import approx

from acme_explore.agents.supe.learning import Windows
from acme_explore.agents.supe_counts.learning import ObservationStats, VisitCounts
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.samplers import HighRewardSampler, UniformSampler

KEY = jax.random.PRNGKey(0)
LINE = TransitionLayout(1, 1)


def transitions_to(states, reward=-1.0):
    states = np.asarray(states, np.float32)
    ones = np.ones(len(states), np.float32)
    return Batch(0 * states, 0 * states[:, :1], reward * ones, ones, states)


@pytest.mark.parametrize(
    ("standardizes", "expected"),
    [
        (True, {"mean": [3, 7], "std": [2, 1], "travel": [3, 0]}),
        (False, {"mean": [0, 0], "std": [1, 1], "travel": [1, 1]}),
    ],
)
def test_the_statistics_find_spread_and_travel_and_leave_constants_alone(standardizes, expected):
    first = np.float32([[1, 7], [5, 7]])[:, None]
    steps = Batch(first, first, first, first, first + np.float32([3, 0]))
    stats = ObservationStats(2, 1, standardizes=standardizes)
    state, _ = stats.update(stats.init(KEY), Windows(steps, np.ones(2, bool)), KEY)
    scales = {name: list(values) for name, values in stats.weights(state)["scales"].items()}
    assert scales == expected


@pytest.mark.parametrize(("whole", "travel"), [(True, 5), (False, 6)])
def test_without_whole_windows_travel_is_a_step_times_the_hold(whole, travel):
    states = np.float32([[[0], [3], [5]], [[9], [6], [4]]])
    steps = Batch(*[states[:, :-1]] * 4, states[:, 1:])
    stats = ObservationStats(1, 2)
    state, _ = stats.update(stats.init(KEY), Windows(steps, np.full(2, whole)), KEY)
    assert stats.weights(state)["scales"]["travel"] == travel


@pytest.mark.parametrize(("favours_slow", "ratio"), [(False, 1), (True, 8)])
def test_a_value_that_crosses_its_range_slowly_can_count_for_more(favours_slow, ratio):
    sizes = {"horizon": 1, "width": 4, "coeff": 1, "fades_over": None}
    counts = VisitCounts(TransitionLayout(2, 1), **sizes, favours_slow=favours_slow)
    scales = {"mean": np.zeros(2), "std": np.float32([16, 2]), "travel": np.float32([2, 2])}
    random = counts.init(KEY)
    gains = counts.load_pretrained(random, {"scales": scales})["directions"] / random["directions"]
    assert gains[0, 0] / gains[1, 0] == approx(ratio)
    assert np.linalg.norm(2 * gains[:, 0]) == approx(1 / 4)  # A skill crosses a quarter of a tile.


def visited(states, rewards, gain=1.0):
    counts = VisitCounts(TransitionLayout(2, 1), horizon=1, width=4, coeff=2, fades_over=10**6)
    scales = {"mean": np.float32([gain, 0]), "std": np.ones(2), "travel": np.float32([gain, 0])}
    state = counts.load_pretrained(counts.init(KEY), {"scales": scales})
    for position, reward in zip(states, rewards, strict=True):
        state, _ = counts.update(state, transitions_to([[gain * position, 0]], reward), KEY)
    return lambda *at: counts.label(state, transitions_to(np.float32(at) * [gain, 1], 0.0)).reward


@pytest.mark.parametrize("gain", [1, 100, 1e-3])
def test_the_bonus_falls_with_visits_in_any_units(gain):
    here, same, near, far = visited([0] * 3, [-1] * 3, gain)([0, 0], [0, 9], [1, 0], [100, 0])
    assert (here, same, far) == approx((2 / 4, 2 / 4, 2)) and here < near < far


def test_each_reward_above_the_lowest_fades_the_bonus():
    assert visited([0] * 4, [-1, 0, -1, 0])([100, 0]) == approx(2 / 3, rel=1e-4)


def test_a_rare_reward_is_sampled_more_often():
    buffer = LINE.make_buffer(1000, 1)
    rewards = np.float32(np.arange(1000) == 7)
    buffer.add(transitions_to(np.zeros((1000, 1)))._replace(reward=rewards))
    sampler = HighRewardSampler(UniformSampler(LINE, 1, 400), count=200)
    reward = sampler(buffer.view, 0, KEY, None).reward[0]
    assert reward[:200].mean() == approx(1 - 0.999**512, abs=0.1) and reward[200:].mean() < 0.02
