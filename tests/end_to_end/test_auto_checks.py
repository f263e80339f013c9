"""`auto`'s learning checks. When repeated, they train only the runs that are missing."""

import math
import statistics

import numpy as np
import pytest
from helpers import SUPPORT, rows, shared_file
from learning_runs import derived_data, trained

import acme_explore
from acme_explore.benchmarks.comparison import difference
from acme_explore.runtime.storage.run_folder import RunFolder

pytestmark = [pytest.mark.learning, pytest.mark.timeout(4 * 3600)]
SEEDS = [31, 32, 33]
POINT = {"max_steps": 20_000, "eval_every": 2000, "eval_episodes": 20}


def steps(runs, figure="solved_step"):
    """Returns each run's step `figure`, or its whole budget if it never reached that step."""
    return [run["env_steps"] if run[figure] is None else run[figure] for run in runs]


def print_headlines(**arms):
    for name, runs in arms.items():
        held = statistics.mean(steps(runs, "held_step"))
        success = statistics.mean(run["mean_success"] for run in runs)
        print(f"{name}: held_step averages {held:,.0f}, and mean_success {success:.2f}")


def assert_held(runs, within):
    """The median run holds its task by step `within`, and the runs end at a high success."""
    assert len(runs) == 3
    held = sorted(run["held_step"] or math.inf for run in runs.values())
    last_thirds = [
        statistics.mean(
            row["success"]
            for row in rows(folder, "evaluation")
            if row["env_steps"] > 2 / 3 * run["env_steps"]
        )
        for folder, run in runs.items()
    ]
    print(f"held_step: {held}. Success in the last third: {np.round(last_thirds, 2)}")
    assert held[1] <= within
    assert statistics.mean(last_thirds) >= 0.85


def point_maze(**settings):
    return list(trained("pointmaze-large", SEEDS, **POINT, **settings).values())


@pytest.mark.parametrize(
    ("preset", "goal", "within"),
    [
        *(("pointmaze-large", [7, column], 8000) for column in (1, 4, 10)),
        ("antmaze-medium-cpu", None, 25_000),
        ("antmaze-large-cpu", None, 70_000),
        ("door-cpu", None, 20_000),
        ("auto-cube", None, 100_000),
    ],
)
def test_auto_holds_a_task_from_generated_data(preset, goal, within):
    def is_of_the_task(folder):
        config = RunFolder(folder).read_config()
        return config["origin"]["source"] == preset and goal in (None, config["goal"])

    runs = trained("auto-suite")
    assert_held({folder: runs[folder] for folder in filter(is_of_the_task, runs)}, within)


@pytest.mark.parametrize(
    ("preset", "file", "max_steps", "within"),
    [
        ("door-cpu", "dapg/door-v0_demos.pickle", 120_000, 100_000),
        ("auto-fetch", "her_npz/data_fetch_random_250.npz", 30_000, 30_000),
    ],
)
def test_auto_holds_a_task_from_other_peoples_data(preset, file, max_steps, within):
    runs = trained(preset, SEEDS, method="auto", prior=shared_file(file), max_steps=max_steps)
    assert_held(runs, within)


def test_auto_solves_the_point_mazes_in_half_of_explores_steps():
    runs = trained("auto-study").values()
    auto, explore = ([run for run in runs if run["method"] == m] for m in ("auto", "explore"))
    print_headlines(auto=auto, explore=explore)
    assert sum(run["solved_step"] is not None for run in auto) == 12
    assert statistics.geometric_mean(steps(auto)) <= statistics.geometric_mean(steps(explore)) / 2


@pytest.mark.parametrize(
    ("units", "switch"),
    [
        ({"scale": 100}, "standardize_observations"),
        ({"step_reward": 0, "goal_reward": 10}, "normalize_rewards"),
    ],
)
def test_auto_does_as_well_in_other_units_thanks_to_its_scaling(monkeypatch, units, switch):
    monkeypatch.chdir(SUPPORT)
    if not (prior := derived_data("waypoints")).exists():
        acme_explore.generate_data("pointmaze-large", out=prior, policy="waypoints", steps=200_000)
    frame = {"observation_matrix": (units.get("scale", 1) * np.eye(4)).tolist()}
    maze = {"env": "toys:MazeInOtherUnits", "env_kwargs": {"goal": [7, 4], **units}, "goal": None}
    task = {"inputs": [SUPPORT / "toys.py"], "prior": prior, "prior_frame": frame, **maze}
    scaled = point_maze(method="auto", **task)
    without = point_maze(method="auto", **task, **{switch: False})
    plain = point_maze(method="auto", goal=[7, 4])
    print_headlines(scaled=scaled, without=without, plain=plain)
    scaled, without, plain = (steps(runs, "held_step") for runs in (scaled, without, plain))
    assert not difference(scaled, plain).clearly_above_zero
    assert statistics.mean(scaled) < statistics.mean(without)


def test_useless_data_leaves_auto_no_worse_than_novelty_alone():
    auto = point_maze(method="auto", prior="random", prior_steps=20_000)
    novelty = point_maze(method="online_rnd")
    print_headlines(auto=auto, novelty=novelty)
    assert not difference(steps(auto, "held_step"), steps(novelty, "held_step")).clearly_above_zero
