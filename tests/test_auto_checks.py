"""`auto`'s learning checks. Run again, they finish only what is missing."""

import statistics

import numpy as np
import pytest
from helpers import ROOT, TESTS

import acme_explore
from acme_explore.benchmarks.comparison import difference

pytestmark = [pytest.mark.learning, pytest.mark.timeout(4 * 3600)]
RUNS = ROOT / "runs"
AUTO = {"method": "auto", "max_steps": 20_000}


def solved_steps(runs):
    """A run that is never solved counts as its whole budget."""
    return [run["solved_step"] or run["env_steps"] for run in runs]


def three_seeds(name, **settings):
    grid = {"seed": [10, 11, 12]} | {key: [value] for key, value in settings.items()}
    runs = acme_explore.sweep("pointmaze-large", grid, out=RUNS / name, launch="single")["runs"]
    print(name, [run["solved_step"] for run in runs.values()])
    return list(runs.values())


@pytest.fixture(scope="module")
def suite():
    runs = acme_explore.sweep("auto-study", {}, out=RUNS / "auto-study", launch="single")["runs"]
    return lambda method: [run for run in runs.values() if run["method"] == method]


def test_auto_solves_the_suite_in_half_of_explores_steps(suite):
    assert sum(run["solved_step"] is not None for run in suite("auto")) == 12
    auto, explore = (statistics.geometric_mean(solved_steps(suite(m))) for m in ("auto", "explore"))
    assert auto <= explore / 2


def test_auto_does_as_well_in_other_units(monkeypatch):
    monkeypatch.chdir(TESTS)
    if not (prior := RUNS / "waypoints").exists():
        acme_explore.generate_data("pointmaze-large", out=prior, policy="waypoints", steps=200_000)
    maze = {"env": "toys:MazeInCentimetres", "env_kwargs": {"goal": [7, 4]}, "goal": None}
    data = {"prior": prior, "prior_frame": {"observation_matrix": (100 * np.eye(4)).tolist()}}
    scaled = three_seeds("auto-scaled", **AUTO, **maze, **data)
    plain = three_seeds("auto-plain", **AUTO, goal=[7, 4])
    assert all(run["solved_step"] for run in scaled)
    assert not difference(solved_steps(scaled), solved_steps(plain)).clearly_above_zero


def test_useless_data_leaves_auto_no_worse_than_novelty_alone():
    auto = three_seeds("auto-useless", method="auto", prior="random", prior_steps=20_000)
    novelty = three_seeds("novelty", method="online_rnd")
    assert not difference(solved_steps(auto), solved_steps(novelty)).clearly_above_zero
