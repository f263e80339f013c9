from pytest import approx

from acme_explore.benchmarks.comparison import Difference, difference


def test_the_standard_error_of_a_difference():
    assert difference([1, 3], [0, 0, 3]) == approx((1, 2**0.5))


def test_clearly_means_more_than_two_standard_errors():
    gaps = [Difference(mean, standard_error=1) for mean in (-2.1, -2, 2, 2.1)]
    assert [gap.clearly_above_zero for gap in gaps] == [False, False, False, True]
    assert [gap.clearly_below_zero for gap in gaps] == [True, False, False, False]
