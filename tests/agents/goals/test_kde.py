"""Kernel density estimates, against worked numbers."""

import numpy as np
import pytest
from goal_helpers import close, column
from pytest import approx

from acme_explore.agents.goals import kde, selection

GAUSSIAN = kde.Kernel("gaussian", 0.1)
RNG = np.random.default_rng


def test_a_kde_and_its_scores():
    fitted = kde.fit(column(0, 0, 0, 1))
    assert (*fitted["mean"], *fitted["scale"]) == close((0.25, 0.433113))
    log_density = GAUSSIAN.log_density(fitted, column(0, 1, 0.9))
    assert log_density == close([1.095964, -0.002648, -2.668083])
    scores = selection.density_scores(log_density, -1, np.ones(3, bool))
    assert scores == close([-0.021221, -0.063664, -0.915115])


def test_a_constant_value_gives_no_nan():
    fitted = kde.fit(np.array([[0, 7], [1, 7], [3, 7]], np.float32))
    assert np.isfinite(GAUSSIAN.log_density(fitted, np.array([[0, 7], [9, 8]], np.float32))).all()


@pytest.mark.parametrize("name", ["gaussian", "exponential"])
def test_kernels_are_densities_with_the_right_entropy(name):
    kernel = kde.Kernel(name, 0.5)
    point = {"points": np.zeros((1, 2)), "mean": 0, "scale": np.ones(2)}
    grid = np.stack(np.meshgrid(*[np.arange(-8, 8, 0.04)] * 2), axis=-1).reshape(-1, 2)
    log_density = kernel.log_density(point, grid)
    assert np.exp(log_density).sum() * 0.04**2 == approx(1, abs=1e-3)
    entropy = -(np.exp(log_density) * log_density).sum() * 0.04**2 + np.log(3 * 3)
    wider = point | {"scale": np.full(2, 3.0)}
    assert kernel.entropy(wider, 5000, RNG(0)) == approx(entropy, abs=0.06)
