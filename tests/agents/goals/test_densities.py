"""The RND and flow density models."""

import numpy as np
import pytest
from goal_helpers import batch_of_goals, reach_bench, train_auxiliary_model
from pytest import approx

from acme_explore.agents.goals.densities import flow_log_density, rnd_log_density


@pytest.mark.parametrize(
    ("name", "log_density"), [("rnd", rnd_log_density), ("flow", flow_log_density)]
)
def test_learned_densities_are_lower_away_from_the_goals(name, log_density):
    goals = np.random.default_rng(0).uniform(1, 2, (100, 2))
    bench = reach_bench(method="mega", ag_curiosity=f"min{name}")
    _, weights = train_auxiliary_model(bench, name, batch_of_goals(goals, goals), 30)
    inside, *outside = log_density(weights, np.float32([[1.5, 1.5], [0, 3], [3, 0]]))
    assert inside > max(outside)
    if name == "flow":
        grid = np.stack(np.meshgrid(*[np.arange(0, 3, 0.03)] * 2), axis=-1).reshape(-1, 2)
        mass = np.exp(log_density(weights, grid)).sum() * 0.03**2 / weights["scale"].prod()
        assert mass == approx(1, abs=0.03)
