"""Whole runs of `scout`."""

import numpy as np
import pytest
import robots
import toys
import yaml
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

SMALL = {"method": "scout", "hidden_dims": [16], "clone_steps": 300}


def write_walks(path, *kept, gain=1.0):
    """Writes walks to either end of the corridor. Two thirds go the wrong way."""
    episodes = robots.corridor_episodes(20, drift=-0.7) + robots.corridor_episodes(10, drift=0.7)
    scaled = [each | {"observations": gain * each["observations"]} for each in episodes]
    return robots.write_episodes(path, scaled, *kept)


def test_it_finds_the_goal_in_any_units_and_its_policy_exports(tmp_path):
    settings = {"env": "toys:in_units", "env_kwargs": {"gain": 1000}, "max_steps": 400}
    prior = write_walks(tmp_path / "walks.npy", gain=1000)
    run = train_alone(CORRIDOR, tmp_path / "run", **SMALL, **settings, prior=prior)
    assert exported_successes(run, toys.in_units(1000), tmp_path, version=8) == 1
    assert summary(run)["critic_updates"] > 0


@pytest.mark.runs
def test_the_edit_takes_it_past_the_datas_skill(tmp_path):
    slow = [each for each in robots.corridor_episodes(200, drift=0.2) if len(each["actions"]) > 14]
    settings = SMALL | {"prior": robots.write_episodes(tmp_path / "slow.npy", slow)}
    settings |= {"max_steps": 3000, "eval_every": 3000, "checkpoint_every": 3000, "discount": 0.9}
    edited = summary(train_alone(CORRIDOR, tmp_path / "edited", **settings))
    cloned = summary(train_alone(CORRIDOR, tmp_path / "cloned", **settings, edit_bound=0))
    assert edited["final_return"] > max(-6, cloned["final_return"] + 1)


@pytest.mark.runs
def test_it_resumes_bit_for_bit_and_never_reads_the_priors_labels(tmp_path):
    assert_resuming_changes_nothing(
        CORRIDOR, tmp_path / "run", **SMALL, prior=write_walks(tmp_path / "walks.npy")
    )
    labeled = write_walks(tmp_path / "labeled.npy", "rewards", "terminals", "success")
    other = train_alone(CORRIDOR, tmp_path / "other", **SMALL, prior=labeled)
    assert same_bits(*(newest_checkpoint(run).states for run in (tmp_path / "run", other)))


@pytest.mark.runs
def test_it_trains_a_robot_with_an_operator_from_flagged_logs(tmp_path):
    settings = {"prior_labels": "flags", "prior_success_rewards": [-1, 0], "control_hz": 200}
    settings |= {"max_steps": 300, "eval_episodes": 0}
    arm, prior = (
        robots.Robot(tmp_path / "diary", helps=True),
        write_walks(tmp_path / "w.npy", "success"),
    )
    run = acme_explore.fit(arm, prior, settings=CORRIDOR, out=tmp_path / "run", **SMALL, **settings)
    assert run.summary["intervention_share"] > 0.1
    assert exported_successes(run.path, toys.Corridor(), tmp_path, version=8) == 1


@pytest.mark.runs
@pytest.mark.launchpad
def test_it_learns_as_a_launchpad_program(tmp_path):
    words = "method=scout", "hidden_dims=[16]", "clone_steps=300"
    words += f"prior={write_walks(tmp_path / 'walks.npy')}", "max_steps=1500", "eval_every=1500"
    with LiveRun(tmp_path / "run", *words, command=("train", CORRIDOR)) as run:
        assert run.finish() == 0, run.stderr
    assert summary(run.out)["final_success"] == 1
    assert (run.out / "logs/reward_model.log").exists()


@pytest.mark.runs
def test_a_reward_model_node_in_lockstep_changes_nothing_and_resumes(tmp_path):
    settings = SMALL | {"prior": write_walks(tmp_path / "walks.npy")}
    assert_resuming_changes_nothing(CORRIDOR, tmp_path / "node", **settings, labelers="nodes")
    assert (tmp_path / "node/logs/reward_model.log").exists()
    other = train_alone(CORRIDOR, tmp_path / "learner", **settings)
    assert same_bits(*(newest_checkpoint(run).policy for run in (tmp_path / "node", other)))


@pytest.mark.runs
def test_a_run_from_before_there_were_differences_resumes_and_exports_without_them(tmp_path):
    prior = write_walks(tmp_path / "walks.npy")
    run = train_alone(CORRIDOR, tmp_path / "run", **SMALL, prior=prior, differences=0)
    stored = yaml.safe_load((run / "config.yaml").read_text())
    for keys in stored, stored["origin"]["overrides"]:
        del keys["differences"]
        keys["search_episodes"] = 2
    (run / "config.yaml").write_text(yaml.safe_dump(stored))
    acme_explore.train(
        run / "config.yaml", {"max_steps": 600}, out=run, launch="single", resume=True
    )
    assert exported_successes(run, toys.Corridor(), tmp_path, version=5) == 1


@pytest.mark.slow
def test_one_step_of_data_is_enough_to_start(tmp_path):
    episode = {"observations": np.zeros((2, 1)), "actions": np.ones((1, 1))}
    prior = robots.write_episodes(tmp_path / "one.npy", [episode])
    settings = SMALL | {"prior": prior, "max_steps": 100, "eval_episodes": 1}
    assert summary(train_alone(CORRIDOR, tmp_path / "run", **settings))["status"] == "finished"


def test_images_are_refused(tmp_path):
    with pytest.raises(acme_explore.InputError, match="trains no convolutions"):
        train_alone(STUDIO, tmp_path / "run", method="scout")
