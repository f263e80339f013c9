"""The input normaliser, against worked numbers."""

from goal_helpers import close, column
from pytest import approx

from acme_explore.agents.goals.normalizer import Normalizer
from acme_explore.networks.numpy_policy import normalized


def test_the_normaliser():
    normalizer = Normalizer(1)
    normalizer.add(column(1, 3))
    assert (*normalizer.weights()["mean"], *normalizer.weights()["std"] ** 2) == close(
        (1.999900, 1.000200)
    )
    assert normalized(normalizer.weights(), column(4, 100))[:, 0] == close([1.999900, 5])
    normalizer.add(column(1e9))
    assert normalizer.weights()["mean"] == approx(68, abs=0.01)
