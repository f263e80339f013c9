"""The learning checks on the ant and the hand. Run again, they finish only what is missing."""

import pytest
from learning_runs import OUT, trained

from acme_explore.benchmarks.check_runs import finished_runs
from acme_explore.benchmarks.comparison import difference

pytestmark = [pytest.mark.learning, pytest.mark.timeout(8 * 3600)]


def runs_of(study, method):
    runs = [run for run in trained(study).values() if run["method"] == method]
    assert len(runs) == 3
    return runs


@pytest.mark.parametrize(
    ("study", "method", "within"),
    [
        ("antmaze-medium-study", "explore", 250_000),
        ("antmaze-medium-study", "supe", 50_000),
        ("antmaze-large-study", "supe", 150_000),
        ("door-study", "explore", 400_000),
        ("door-study", "supe", 40_000),
    ],
)
def test_the_task_is_held_in_every_seed(study, method, within):
    steps = [run["held_step"] for run in runs_of(study, method)]
    assert all(step and step <= within for step in steps), steps


@pytest.mark.parametrize("baseline", ["naive", "online_rnd"])
@pytest.mark.parametrize("figure", ["coverage", "mean_success"])
def test_explore_is_clearly_ahead_in_the_medium_maze(baseline, figure):
    explore, other = (
        [run[figure] for run in runs_of("antmaze-medium-study", method)]
        for method in ("explore", baseline)
    )
    assert difference(explore, other).clearly_above_zero


@pytest.mark.parametrize(("method", "within"), [("explore", 250_000), ("supe", 50_000)])
def test_the_launchpad_program_holds_the_medium_maze(method, within):
    """It has four actors, labelers as nodes, and the prior data from a TFDS builder."""
    grid = {"method": [method], "actors": [4], "prior": ["ant_maze_waypoints/medium"]}
    (run,) = finished_runs("antmaze-medium-cpu", grid, out=OUT, launch="local_mp").values()
    assert run["held_step"] and run["held_step"] <= within
