"""`auto`'s learning checks. When repeated, they train only the runs that are missing."""

import statistics

import numpy as np
import pytest
from helpers import SUPPORT
from learning_runs import derived_data, trained

import acme_explore
from acme_explore.benchmarks.comparison import difference

pytestmark = [pytest.mark.learning, pytest.mark.timeout(4 * 3600)]
AUTO = {"method": "auto", "max_steps": 20_000}


def steps(runs, figure="solved_step"):
    """Returns each run's step `figure`, or its whole budget if it never reached that step."""
    return [run["env_steps"] if run[figure] is None else run[figure] for run in runs]


def print_headlines(**arms):
    for name, runs in arms.items():
        held = statistics.mean(steps(runs, "held_step"))
        success = statistics.mean(run["mean_success"] for run in runs)
        print(f"{name}: held_step averages {held:,.0f}, and mean_success {success:.2f}")


def three_seeds(**settings):
    return list(trained("pointmaze-large", [10, 11, 12], **settings).values())


@pytest.fixture(scope="module")
def suite():
    runs = trained("auto-study")
    return lambda method: [run for run in runs.values() if run["method"] == method]


def test_auto_solves_the_suite_in_half_of_explores_steps(suite):
    print_headlines(auto=suite("auto"), explore=suite("explore"))
    assert sum(run["solved_step"] is not None for run in suite("auto")) == 12
    auto, explore = (statistics.geometric_mean(steps(suite(m))) for m in ("auto", "explore"))
    assert auto <= explore / 2


def test_auto_does_as_well_in_other_units(monkeypatch):
    monkeypatch.chdir(SUPPORT)
    if not (prior := derived_data("waypoints")).exists():
        acme_explore.generate_data("pointmaze-large", out=prior, policy="waypoints", steps=200_000)
    maze = {"env": "toys:MazeInCentimetres", "env_kwargs": {"goal": [7, 4]}, "goal": None}
    data = {"prior": prior, "prior_frame": {"observation_matrix": (100 * np.eye(4)).tolist()}}
    scaled = three_seeds(inputs=[SUPPORT / "toys.py"], **AUTO, **maze, **data)
    plain = three_seeds(**AUTO, goal=[7, 4])
    print_headlines(scaled=scaled, plain=plain)
    assert all(run["solved_step"] for run in scaled)
    assert not difference(steps(scaled), steps(plain)).clearly_above_zero


def test_useless_data_leaves_auto_no_worse_than_novelty_alone():
    auto = three_seeds(method="auto", prior="random", prior_steps=20_000)
    novelty = three_seeds(method="online_rnd")
    print_headlines(auto=auto, novelty=novelty)
    assert not difference(steps(auto), steps(novelty)).clearly_above_zero
