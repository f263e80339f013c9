import numpy as np
from pytest import approx

from acme_explore.report.diagnosis import NO_CURVE, Curve
from acme_explore.report.page.statistics import band, interquartile_mean, interval, thinned


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    assert interquartile_mean(np.array([100.0, 1, 2, 3, 4, 5, 6, -50])) == 3.5
    assert interquartile_mean(np.array([0.0, 0, 3])) == 1


def test_intervals_resample_seeds_within_each_task():
    assert interval([np.array([[0.0], [1.0]])])[:, 0].tolist() == [0.5, 0, 1]
    assert interval([np.zeros((4, 1)), np.ones((4, 1))])[:, 0].tolist() == [0.5, 0.5, 0.5]
    _, low, high = interval([np.random.default_rng(0).normal(size=(400, 1))])[:, 0]
    assert high - low == approx(2 * 1.96 * 1.09 / 20, rel=0.15)  # 1.09 times a mean's error.


def test_a_curve_counts_the_seeds_that_reached_each_step():
    curves = [Curve.of([(10, 0), (20, 2), (30, 4), (40, np.nan)]), Curve.of([(10, 2), (15, 3)])]
    found = band([curves])
    assert (found.steps.tolist(), found.middle.tolist()) == ([10, 15, 20, 30], [1, 2, 2, 4])
    assert (found.present.tolist(), found.measured.tolist()) == ([2, 2, 1, 1], [2, 1, 1, 1])
    assert band([[NO_CURVE]]) is None


def test_a_curve_keeps_every_evaluation():
    steps, values = np.arange(1500), np.random.default_rng(0).random(1500)
    found = band([[Curve(steps, values), Curve(steps, values + 1)]])
    assert found.middle == approx(values + 0.5)
    assert (found.low, found.high) == (approx(values), approx(values + 1))


def test_a_thinned_curve_keeps_its_ends_and_its_spikes():
    values = np.zeros(10_000)
    values[[1234, 7777]] = 9, -9
    steps, kept = thinned(Curve(np.arange(10_000), values), 40)
    assert len(steps) <= 40 and {0, 1234, 7777, 9999} <= set(steps)
    assert (kept == values[steps]).all()
