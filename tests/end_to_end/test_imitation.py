"""Whole runs of the imitation methods, and of ExPLORe without actions."""

import os
import signal

import numpy as np
import pytest
import toys
from helpers import (
    CORRIDOR,
    IMITATE,
    LiveRun,
    exported_successes,
    newest_checkpoint,
    rows,
    run_command,
    same_bits,
    summary,
    train_alone,
)

import acme_explore
from acme_explore.errors import InputError
from acme_explore.runtime.storage.chunk_log import read_whole_chunks

slow = pytest.mark.slow
PIXELS = {"env": "toys:Studio", "pixels": True, "encoder_channels": [4], "frame_stack": 2}
GOALS = {"env": "toys:Reach", "use_goal": True, "prior_steps": 2000}
MEMORY = {"env": "toys:Cue", "recurrent_policy": True, "fuse_states": ["clock"]}
MEMORY |= {"max_episode_steps": 3}


@pytest.fixture(scope="module")
def observations_only(tmp_path_factory):
    """A data file of walks along the corridor, with neither actions nor rewards."""
    path, positions = tmp_path_factory.mktemp("data") / "walk.npz", np.arange(400) % 5
    np.savez(path, observations=0.21 * positions[:, None], timeouts=positions == 4)
    return path


@pytest.mark.parametrize(
    ("method", "overrides"),
    [
        ("gail", {}),
        ("bc", MEMORY | {"traj_val_ratio": 0.2}),
        *(
            pytest.param(*case, marks=slow)
            for case in (
                ("bc", GOALS | {"il_in_action_norm": True, "il_out_action_norm": True}),
                ("bco", PIXELS),
                ("gaifo", PIXELS | {"reward_type": "gail"}),
                ("ppo", MEMORY | {"num_mini_batch": 2}),
                ("gail_sac", {}),
            )
        ),
    ],
    ids=str,
)
def test_each_method_learns_and_its_policy_exports(tmp_path, method, overrides):
    run = train_alone(IMITATE, tmp_path / "run", method=method, **overrides)
    env = getattr(toys, overrides.get("env", "toys:Corridor").removeprefix("toys:"))()
    assert summary(run)["final_success"] >= 0.9
    assert exported_successes(run, env, tmp_path, version=1 if "sac" in method else 4) >= 0.9


@slow
@pytest.mark.parametrize("method", ["bco", "gaifo", "gaifo_sac"])
def test_methods_learn_from_a_file_without_actions_whatever_the_reward(
    tmp_path, observations_only, method
):
    first, second = (
        train_alone(
            IMITATE, tmp_path / env, method=method, prior=observations_only, env=f"toys:{env}"
        )
        for env in ("Corridor", "Lottery")
    )
    assert summary(first)["final_success"] >= 0.9
    assert summary(first)["final_return"] != summary(second)["final_return"]
    assert same_bits(newest_checkpoint(first).states, newest_checkpoint(second).states)


@slow
@pytest.mark.parametrize("labelers", ["learner", "nodes"])
def test_explore_infers_the_actions(tmp_path, observations_only, labelers):
    overrides = {"method": "explore_bco", "prior": observations_only, "labelers": labelers}
    run = train_alone(CORRIDOR, tmp_path / "run", **overrides)
    assert summary(run)["final_success"] == 1
    source = "learner" if labelers == "learner" else "inverse_model"
    assert rows(run, source)[-1]["inverse_loss"] < 0.05
    if labelers == "nodes":
        assert newest_checkpoint(run).window["packed"][:, 1] == pytest.approx(0.84, abs=0.1)
    else:
        assert acme_explore.relabel_data(run, observations_only, out=tmp_path / "labeled")["splits"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"method": "bc"}, "has no `actions`.*bco or gaifo"),
        ({"method": "bco", "bco_oracle_actions": True}, "has no `actions`"),
        ({"method": "gaifo", "traj_batch_size": 500}, "320 transitions.*needs 500: one batch"),
        ({"method": "gaifo", "traj_frac": 0.001}, "keeps none"),
        ({"method": "bco", "bco_inv_load": "nowhere"}, "bco_inv_load: .* holds no run"),
        ({"prior": "scripted", "env": "Pendulum-v1"}, "no scripted demonstrator"),
    ],
)
def test_what_is_missing_is_refused_before_launch(tmp_path, observations_only, overrides, message):
    with pytest.raises(InputError, match=message):
        train_alone(IMITATE, tmp_path / "run", **{"prior": observations_only} | overrides)
    assert not (tmp_path / "run").exists()


@slow
def test_bco_reuses_exploration_and_an_inverse_model(tmp_path, finished_run):
    overrides = {"method": "bco", "bco_alpha": 0}
    first = train_alone(IMITATE, tmp_path / "first", **overrides)
    loads = {"bco_expl_load": first, "bco_inv_load": first, "seed": 1}
    second = train_alone(IMITATE, tmp_path / "second", **overrides, **loads)
    inverses = [newest_checkpoint(run).policy["inverse"] for run in (first, second)]
    taken = [[chunk.action for chunk in read_whole_chunks(run)] for run in (first, second)]
    assert same_bits(*inverses) and same_bits(*taken) and summary(second)["env_steps"] == 200
    for more, message in (
        ({"bco_inv_load": finished_run}, "has no inverse model"),
        ({"bc_state_norm": True}, "has no inverse model"),
        ({"bco_expl_steps": 400}, "holds 200 steps"),
        ({"env": "toys:Cue", "bco_inv_load": None}, "other observations"),
    ):
        with pytest.raises(InputError, match=message):
            train_alone(IMITATE, tmp_path / "third", **overrides, **loads | more)


@slow
def test_resumed_cloning_equals_unbroken(tmp_path):
    run = train_alone(IMITATE, tmp_path / "run", method="bc", linear_lr_decay=True)
    unbroken = newest_checkpoint(run)
    max((run / "checkpoints").iterdir()).unlink()
    (run / "summary.json").unlink()
    assert newest_checkpoint(run).env_steps == 4 and not list(read_whole_chunks(run))
    train_alone(IMITATE, run, resume=True)
    assert same_bits(newest_checkpoint(run).states, unbroken.states)


@slow
@pytest.mark.parametrize(
    ("arguments", "steps", "updates"),
    [
        (["method=gaifo"], [300, 640], 5 * 16),
        (["method=bco", "--launch=local_mt"], [200, 400], 3 * 10 * 9),
        (["method=bc"], [2, 4], 4 * 50),
    ],
)
def test_methods_run_and_resume_over_reverb(tmp_path, arguments, steps, updates):
    for more in [f"max_steps={steps[0]}"], [f"max_steps={steps[1]}", "--resume"]:
        with LiveRun(tmp_path, *arguments, *more, command=("train", IMITATE)) as run:
            assert run.finish() == 0, run.stderr
    totals = summary(tmp_path)
    assert (totals["env_steps"], totals["critic_updates"]) == (steps[1], updates)


@pytest.mark.faults
def test_rollouts_stay_fresh_and_go_on_while_an_actor_hangs(tmp_path):
    with LiveRun(tmp_path, "max_steps=1_000_000", command=("train", IMITATE)) as run:
        run.wait_for(lambda: "Started." in run.log("actor_0") and "Started." in run.log("actor_1"))
        before, hung = run.wait_for_checkpoint(), run.pid("actor_1")
        os.kill(hung, signal.SIGSTOP)
        before = run.wait_for_checkpoint(after=before)
        run.wait_for_checkpoint(after=before + 300, within=40)
        os.kill(hung, signal.SIGCONT)
        run.stop()
    step = 0
    for chunk in read_whole_chunks(tmp_path):
        assert chunk.version == step - step % 128
        step += chunk.length
    assert summary(tmp_path)["restarts"] == 0


@slow
def test_seeds_devices_sweeps_and_reports(tmp_path, monkeypatch):
    summaries = acme_explore.train_seeds(IMITATE, seeds=[0, 1], out=tmp_path / "runs")
    assert [each["final_success"] for each in summaries] == [1, 1]
    monkeypatch.setenv("XLA_FLAGS", "--xla_force_host_platform_device_count=2")
    arguments = "method=bc", "learner_devices=2", "--launch=single"
    result = run_command("sweep", IMITATE, *arguments, "--out", tmp_path / "runs" / "bc")
    assert result.returncode == 0, result.stderr
    figures = acme_explore.write_report(tmp_path / "runs", out=tmp_path / "r.html")["figures"]
    assert len(list(figures.glob("*-learning-*.png"))) == 1


def test_only_cloning_can_do_without_the_environments_rewards(tmp_path):
    positions = np.arange(400)[:, None] % 5
    walk = {"observations": 0.21 * positions, "actions": np.ones((400, 1))}
    np.savez(tmp_path / "walk.npz", **walk, timeouts=positions[:, 0] == 4)
    settings = {"env": "toys:Unrewarded", "prior": str(tmp_path / "walk.npz")}
    with pytest.raises(InputError, match="Return a number"):
        train_alone(IMITATE, tmp_path / "gail", method="gail", **settings)
    cloned = summary(train_alone(IMITATE, tmp_path / "bc", method="bc", **settings))
    assert (cloned["final_success"], cloned["final_return"]) == (1, None)
