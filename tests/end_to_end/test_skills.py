"""Whole runs of the skills and of their chain."""

import shutil

import jax
import numpy as np
import pytest
import toys
from helpers import (
    CHAIN,
    ROOT,
    LiveRun,
    exported_successes,
    newest_checkpoint,
    rows,
    run_command,
    same_bits,
    summary,
    train_alone,
)
from workbench import experiment_of

import acme_explore
from acme_explore.envs.tasks.latch import Latch
from acme_explore.errors import InputError
from acme_explore.runtime.storage.best import keep_candidate
from acme_explore.runtime.warm_start import pretrained_policies

pytestmark = pytest.mark.slow
CLONING = {"env": "toys:OpenLatch", "lam": 0.1}


@pytest.fixture(scope="module")
def chained(tmp_path_factory):
    return train_alone(CHAIN, tmp_path_factory.mktemp("chained") / "run", keep_checkpoints=9)


def skills_of(run):
    return newest_checkpoint(run).policy["skills"]


def test_the_chain_beats_default_subgoals_and_is_exported_and_reported(chained, tmp_path):
    default, learned = rows(chained, "evaluation")
    assert min(default["skill_approach"], default["skill_enter"], learned["success"]) >= 0.9
    assert default["success"] == default["handover_enter"] <= 0.55
    first, *_, last = (row.keys() for row in rows(chained, "learner")[3:])
    assert ("q" in first, "chain_q" in first, "q" in last, "chain_q" in last) == (1, 0, 0, 1)
    assert exported_successes(chained, acme_explore.Chained(Latch()), tmp_path, version=4) >= 0.9
    result = run_command("eval", chained, "--best", "--video", tmp_path / "v.mp4", "--captions")
    assert "step 6,000" in result.stdout and "enter, after the hand-over" in result.stdout
    assert acme_explore.write_report(chained, out=tmp_path / "r.html")["page"].exists()


def test_viskill_resumes_in_the_stage_where_it_stopped(chained, tmp_path):
    run = shutil.copytree(chained, tmp_path / "run")
    for path in [*sorted((run / "checkpoints").iterdir())[2:], run / "summary.json"]:
        path.unlink()
    assert newest_checkpoint(run).env_steps < 3000
    train_alone(CHAIN, run, resume=True)
    assert same_bits(newest_checkpoint(run).states, newest_checkpoint(chained).states)


@pytest.mark.parametrize(
    "overrides",
    [
        {"sc_agent": "sac_sil", "normalize": True, **CLONING},
        {"sc_agent": "awac", "n_action_samples": 4, "update_sl_agent": True, **CLONING},
        {"sc_agent": "ddpg", "sc_noise_eps": 0.5, "use_demo_buffer": False},
    ],
    ids=str,
)
def test_each_chain_learns_on_an_earlier_runs_skills(chained, tmp_path, overrides):
    budget = {"max_steps": 3000, "eval_at_start": True}
    run = train_alone(CHAIN, tmp_path / "run", skills=chained, **budget, **overrides)
    untrained, trained = (row["success"] for row in rows(run, "evaluation"))
    assert untrained <= 0.2 and trained >= 0.8
    assert same_bits(skills_of(run), skills_of(chained)) != ("update_sl_agent" in overrides)


@pytest.mark.parametrize("method", ["ddpg_her", "ddpgbc"])
def test_each_skill_learns_a_plain_goal_task(tmp_path, method):
    overrides = {
        "env": "toys:Reach",
        "max_episode_steps": 10,
        "discount": 0.9,
        "soft_target_tau": 0.05,
    }
    run = train_alone(CHAIN, tmp_path / "run", method=method, **overrides)
    assert exported_successes(run, toys.Reach(), tmp_path, version=4) >= 0.8


def test_skills_from_separate_runs_and_missing_ones(finished_run, tmp_path):
    short = {"max_steps": 400, "eval_every": 100, "eval_episodes": 1}
    runs = [
        train_alone(CHAIN, tmp_path / name, method="dex", subtasks=[name], **short)
        for name in ("approach", "enter")
    ]
    for overrides, message in (
        ({"skills": [runs[0], tmp_path / "lost"]}, "skills: .*lost holds no run"),
        ({"prior_steps": 15}, "needs 25.*each subtask"),
        ({"skills": runs[0]}, "holds 1 skills, and the task has 2"),
        ({"skills": finished_run}, "holds 0 skills"),
        (
            {"skills": ROOT / "tests/released/run", "ckpt_episode": "best"},
            "kept no evaluated policy",
        ),
        ({"skills": runs, "hidden_dims": [32, 16]}, "other sizes"),
    ):
        with pytest.raises(InputError, match=message):
            train_alone(CHAIN, tmp_path / "run", **overrides)
        assert not (tmp_path / "run").exists()
    joined = skills_of(train_alone(CHAIN, tmp_path / "run", skills=runs, max_steps=1))
    for index, run in enumerate(runs):
        assert same_bits(joined[str(index)]["learning"], skills_of(run)["0"]["learning"])


def test_the_best_skills_can_be_taken_in_place_of_the_latest(chained, tmp_path):
    run = shutil.copytree(chained, tmp_path / "run")
    (run / "policies/best.safetensors").unlink()
    keep_candidate(run, 6000, jax.tree.map(np.ones_like, newest_checkpoint(run).policy))
    for which, is_marked in ("best", True), ("latest", False):
        (policy,) = pretrained_policies(experiment_of(CHAIN, skills=str(run), ckpt_episode=which))
        assert (policy["skills"]["0"]["layer_0"]["w"] == 1).all() == is_marked


def test_viskill_runs_and_resumes_over_reverb(tmp_path):
    for more in ["max_steps=1000"], ["max_steps=3500", "--resume", "--launch=local_mt"]:
        with LiveRun(
            tmp_path, "envs_per_actor=2", "chunk_length=8", *more, command=("train", CHAIN)
        ) as run:
            assert run.finish() == 0, run.stderr
    assert rows(tmp_path, "evaluation")[-1]["skill_enter"] >= 0.8
    assert "chain_q" in rows(tmp_path, "learner")[-1]


def test_seeds_train_in_one_program(tmp_path):
    short = {"method": "dex", "max_steps": 300, "eval_episodes": 1}
    acme_explore.train_seeds(CHAIN, short, seeds=[0, 1], out=tmp_path)
    assert not same_bits(skills_of(tmp_path / "seed_0"), skills_of(tmp_path / "seed_1"))
    assert summary(tmp_path / "seed_1")["critic_updates"] == 8 * 20
