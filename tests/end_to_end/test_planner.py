"""Whole runs of `planner`."""

import numpy as np
import pytest
import robots
import toys
from helpers import (
    CORRIDOR,
    STUDIO,
    LiveRun,
    assert_resuming_changes_nothing,
    exported_successes,
    newest_checkpoint,
    same_bits,
    summary,
    train_alone,
)

import acme_explore

SMALL = {"method": "planner", "hidden_dims": [16], "clone_steps": 500}
MAZE = {"env": "PointMaze_UMaze-v3", "goal": [3, 1], "prior": "waypoints", "prior_steps": 10_000}


def write_walks(path, *kept, gain=1.0):
    """Writes walks to either end of the corridor. Two thirds go the wrong way."""
    episodes = robots.corridor_episodes(20, drift=-0.7) + robots.corridor_episodes(10, drift=0.7)
    scaled = [each | {"observations": gain * each["observations"]} for each in episodes]
    return robots.write_episodes(path, scaled, *kept)


def test_it_finds_the_goal_in_any_units_and_its_policy_exports(tmp_path):
    settings = {"env": "toys:in_units", "env_kwargs": {"gain": 1000}, "max_steps": 200}
    prior = write_walks(tmp_path / "walks.npy", gain=1000)
    run = train_alone(CORRIDOR, tmp_path / "run", **SMALL, **settings, prior=prior)
    assert exported_successes(run, toys.in_units(1000), tmp_path, version=6) == 1


@pytest.mark.runs
def test_it_resumes_bit_for_bit_and_never_reads_the_priors_labels(tmp_path):
    assert_resuming_changes_nothing(
        CORRIDOR, tmp_path / "run", **SMALL, prior=write_walks(tmp_path / "walks.npy")
    )
    labeled = write_walks(tmp_path / "labeled.npy", "rewards", "terminals", "success")
    other = train_alone(CORRIDOR, tmp_path / "other", **SMALL, prior=labeled)
    first, second = (newest_checkpoint(run) for run in (tmp_path / "run", other))
    assert same_bits([first.states, first.policy], [second.states, second.policy])


@pytest.mark.runs
def test_it_trains_a_robot_with_an_operator_from_flagged_logs(tmp_path):
    settings = {"prior_labels": "flags", "prior_success_rewards": [-1, 0], "control_hz": 200}
    settings |= {"max_steps": 200, "eval_episodes": 0}
    arm = robots.Robot(tmp_path / "diary", helps=True)
    prior = write_walks(tmp_path / "walks.npy", "success")
    run = acme_explore.fit(arm, prior, settings=CORRIDOR, out=tmp_path / "run", **SMALL, **settings)
    assert exported_successes(run.path, toys.Corridor(), tmp_path, version=6) == 1


@pytest.mark.runs
@pytest.mark.launchpad
def test_two_actors_find_a_hidden_goal_as_a_launchpad_program(tmp_path):
    settings = SMALL | MAZE | {"actors": 2, "max_steps": 2000, "eval_every": 2000}
    words = (f"{key}={value}" for key, value in (settings | {"eval_episodes": 20}).items())
    with LiveRun(tmp_path / "run", *words, command=("train", CORRIDOR)) as run:
        assert run.finish() == 0, run.stderr
    assert summary(run.out)["final_success"] >= 0.8


@pytest.mark.slow
def test_one_step_of_data_is_enough_to_start_and_the_search_is_not_exported(tmp_path):
    episode = {"observations": np.zeros((2, 1)), "actions": -np.ones((1, 1))}
    prior = robots.write_episodes(tmp_path / "one.npy", [episode])
    settings = SMALL | {"prior": prior, "max_steps": 20, "eval_episodes": 1}
    run = train_alone(CORRIDOR, tmp_path / "run", **settings)
    assert "search" in newest_checkpoint(run).policy
    exported = np.load(acme_explore.export(run, out=tmp_path / "policy.npz"))
    assert not any("search" in name for name in exported)


def test_images_are_refused(tmp_path):
    with pytest.raises(acme_explore.InputError, match="trains no convolutions"):
        train_alone(STUDIO, tmp_path / "run", method="planner")
