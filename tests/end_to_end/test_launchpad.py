"""Launchpad runs, with real processes. The limits in seconds are promises, not benchmarks."""

import os
import signal

import psutil
import pytest
from helpers import ENDLESS, ONLINE, LiveRun, newest_checkpoint, rows, summary


@pytest.mark.parametrize(
    ("launch", "actors", "labelers"),
    [
        pytest.param("local_mp", 4, "nodes", marks=pytest.mark.runs),
        ("local_mp", 1, "learner"),
        pytest.param("local_mt", 2, "nodes", marks=pytest.mark.runs),
    ],
)
def test_a_run_learns_at_the_set_ratio_and_ends_cleanly(tmp_path, launch, actors, labelers):
    counts = tmp_path / "counts"
    settings = ["max_steps=6000", "eval_every=6000", f"env_kwargs.step_counts={counts}"]
    settings += ["use_rnd_online=true", f"labelers={labelers}"]
    with LiveRun(tmp_path / "run", *settings, "--launch", launch, "--actors", actors) as run:
        assert run.finish() == 0

    figures, evaluation = summary(run.out), rows(run.out, "evaluation")[0]
    assert figures["status"] == "finished"
    assert (figures["env_steps"], figures["final_success"]) == (6000, 1)
    # Counted by the environments themselves, less the prior data and the evaluation.
    taken = sum(map(int, counts.read_text().split())) - 2000 - 5 * evaluation["episode_length"]
    assert taken >= 6000
    assert figures["critic_updates"] / (taken - 200) == pytest.approx(2, rel=0.02)

    trained = [row for row in rows(run.out, "learner") if row["env_steps"] > 200]
    assert {row["updates_per_step"] for row in trained} == {2}
    assert 0 < max(row["weight_lag"] for row in trained) < 4 * 64
    # The first window is labeled at step 0, and may still be in use at the first row of metrics.
    assert max(row["label_age"] for row in trained[1:]) <= (200 if labelers == "nodes" else 0)
    assert f"The run is in {run.out}" in run.stdout
    assert not any(
        noise in run.stdout + run.stderr for noise in ("tensorflow", "Warning", "[reverb")
    )
    logs = {log.stem for log in run.out.glob("logs/*.log")}
    assert {"learner", "evaluator", f"actor_{actors - 1}"} <= logs
    assert ({"reward_model", "rnd", "relabeler"} <= logs) == (labelers == "nodes")


@pytest.mark.runs
def test_sigterm_to_every_process_saves_and_the_run_resumes(tmp_path):
    with LiveRun(tmp_path / "run", ENDLESS) as run:
        run.wait_for_checkpoint()
        processes = [psutil.Process(pid) for pid in (run.process.pid, *run.pids().values())]
        listening = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
        assert not listening
        for process in processes:  # As a cluster's scheduler does.
            process.terminate()
        assert run.finish(within=20) == 143
    saved, figures = newest_checkpoint(run.out), summary(run.out)
    assert figures["status"] == "interrupted"
    assert figures["env_steps"] == saved.trained_steps["policy"]
    assert saved.states.keys() == {"policy", "reward_model", "rnd"}

    budget = saved.env_steps + 500
    with LiveRun(run.out, f"max_steps={budget}", "--resume", "--actors", 1) as run:
        assert run.finish() == 0
    assert summary(run.out)["critic_updates"] == 2 * (budget - 200)
    steps = [row["env_steps"] for row in rows(run.out, "learner")]
    assert steps == [*range(100, budget, 100), budget]
    assert newest_checkpoint(run.out).states["reward_model"]["steps"] >= budget - 200 - 64


@pytest.mark.runs
@pytest.mark.parametrize("launch", ["local_mt", "single"])
def test_ctrl_c_saves(tmp_path, launch):
    with LiveRun(tmp_path / "run", ENDLESS, "--launch", launch) as run:
        run.wait_for_checkpoint()
        os.killpg(run.process.pid, signal.SIGINT)
        assert run.finish(within=20) == 130
    assert summary(run.out)["env_steps"] == newest_checkpoint(run.out).trained_steps["policy"]
    assert "--resume" in run.stdout and "Traceback" not in run.stderr


@pytest.mark.runs
def test_ctrl_c_while_nodes_start(tmp_path):
    with LiveRun(tmp_path / "run", ONLINE) as run:
        run.wait_for(lambda: "learner" in run.pids())
        os.killpg(run.process.pid, signal.SIGINT)
        assert run.finish(within=20) == 130
    assert (summary(run.out)["status"], summary(run.out)["env_steps"]) == ("interrupted", 0)
