import numpy as np
from pytest import approx

from acme_explore.report.page.statistics import band, interquartile_mean, interval


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    assert interquartile_mean(np.array([100.0, 1, 2, 3, 4, 5, 6, -50])) == 3.5
    assert interquartile_mean(np.array([0.0, 0, 3])) == 1


def test_intervals_resample_seeds_within_each_task():
    assert interval([np.array([[0.0], [1.0]])])[:, 0].tolist() == [0.5, 0, 1]
    assert interval([np.zeros((4, 1)), np.ones((4, 1))])[:, 0].tolist() == [0.5, 0.5, 0.5]
    _, low, high = interval([np.random.default_rng(0).normal(size=(400, 1))])[:, 0]
    assert high - low == approx(2 * 1.96 * 1.09 / 20, rel=0.15)  # 1.09 times a mean's error.


def test_a_curve_counts_the_seeds_that_reached_each_step():
    curves = [([10, 20, 30], [0, 2, 4]), ([10, 15], [2, 3]), ([], [])]
    found = band([[tuple(map(np.array, curve)) for curve in curves[:2]]])
    assert (found.steps.tolist(), found.middle.tolist()) == ([10, 15, 20, 30], [1, 2, 2, 4])
    assert found.has_all_seeds.tolist() == [True, True, False, False]
    assert band([[tuple(map(np.array, curves[2]))]]) is None
