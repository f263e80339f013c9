"""The goal methods' and SUNRISE's learning checks. Run again, they finish only what is missing."""

from pathlib import Path

import pytest
from helpers import ROOT, rows

import acme_explore
from acme_explore.benchmarks.comparison import difference

pytestmark = [pytest.mark.learning, pytest.mark.timeout(4 * 3600)]


def runs_of(study, preset, method):
    """Returns each seed's summary, by its folder."""
    runs = acme_explore.sweep(study, {}, out=ROOT / "runs" / study, launch="single")["runs"]
    own = {Path(path): run for path, run in runs.items() if Path(path).name.startswith(preset)}
    found = {path: run for path, run in own.items() if run["method"] == method}
    assert len(found) == 3
    return found


def test_omega_solves_the_small_maze_and_is_clearly_ahead_of_her():
    omega, her = (runs_of("goals-study", "omega-smallmaze", name) for name in ("omega", "her"))
    best = {path: max(row["success"] for row in rows(path, "evaluation")) for path in omega}
    assert sum(best[path] >= 0.7 and run["coverage"] == 1 for path, run in omega.items()) >= 2
    finals = ([run["final_success"] for run in each.values()] for each in (omega, her))
    assert difference(*finals).clearly_above_zero


def test_her_solves_fetch_reach():
    runs = runs_of("goals-study", "her-fetch-reach", "her")
    assert all(run["final_success"] >= 0.9 for run in runs.values())


def test_sunrise_swings_up_the_pendulum():
    runs = runs_of("sunrise-study", "sunrise-pendulum", "sunrise")
    assert sum(run["final_return"] > -300 for run in runs.values()) >= 2
