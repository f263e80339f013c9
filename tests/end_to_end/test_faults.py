"""The fault table of docs/faults.md, on one host. The limits in seconds are promises."""

import contextlib
import os
import re
import signal
import time

import psutil
import pytest
from helpers import (
    ENDLESS,
    ONLINE,
    LiveRun,
    assert_each_step_counts_once,
    require_root_and,
    rows,
    saved_step,
    summary,
)
from hosts import sh
from misbehaving import misbehaving

from acme_explore.config.sources import to_words

faults, slow = pytest.mark.faults, pytest.mark.slow
# Each process takes seconds to start, so runs have few nodes, and one run meets several faults.
SMALL = ENDLESS, ONLINE, "--actors", 1


def await_recovery(run, node, fault):
    """Calls `fault`, and waits for `node`'s restart and for more work to be saved."""
    restarts, starts = len(rows(run.out, "restart")), run.log(node).count("Started.")
    fault()
    run.wait_for(lambda: len(rows(run.out, "restart")) > restarts, within=60)
    run.wait_for(lambda: run.log(node).count("Started.") > starts or node == "reverb")
    run.wait_for_checkpoint(after=saved_step(run.out) + 600)


def signal_and_await_recovery(run, node, number=signal.SIGKILL):
    await_recovery(run, node, lambda: os.kill(run.pid(node), number))


def assert_restarted(out, *nodes):
    assert tuple(row["node"] for row in rows(out, "restart")) == nodes
    assert summary(out)["restarts"] == len(nodes)


def assert_resumes(out):
    saved = saved_step(out)
    with LiveRun(out, f"max_steps={saved + 300}", "--resume", "--launch", "single") as run:
        assert run.finish() == 0, run.stderr
    assert saved - 64 <= step_after("Resuming from step", run.stderr) <= saved
    assert_each_step_counts_once(out, complete=False)


def step_after(words, text):
    return int(re.search(rf"{words} ([\d,]*\d)", text)[1].replace(",", ""))


@faults
def test_a_killed_or_frozen_actor_or_evaluator_is_replaced(tmp_path):
    with LiveRun(tmp_path / "run", "stall_timeout=15", *SMALL) as run:
        run.wait_for_checkpoint()
        before = {node: run.pid(node) for node in ("learner", "reverb", "actor_0", "evaluator")}
        signal_and_await_recovery(run, "evaluator")
        assert run.pid("actor_0") == before["actor_0"]
        signal_and_await_recovery(run, "actor_0", signal.SIGSTOP)
        signal_and_await_recovery(run, "actor_0")
        run.stop()
    assert {name for name, pid in run.pids().items() if pid == before[name]} == {
        "learner",
        "reverb",
    }
    assert all("ended by signal 9" in run.log(node) for node in ("actor_0", "evaluator"))
    assert "counts as hung" in run.log("actor_0") and "counts as hung" in run.stderr
    assert_restarted(run.out, "evaluator", "actor_0", "actor_0")
    assert_each_step_counts_once(run.out)


@faults
def test_a_kill_during_a_save_or_of_reverb_loses_only_what_was_not_saved(tmp_path):
    def is_saving():
        return any(name.endswith(".partial") for name in os.listdir(run.out / "checkpoints"))

    with LiveRun(tmp_path / "run", *SMALL) as run:
        run.wait_for_checkpoint()
        learner = psutil.Process(run.pid("learner"))
        while True:
            if is_saving():
                learner.suspend()
                time.sleep(0.2)
                if is_saving():
                    break
                learner.resume()
        saved = saved_step(run.out)
        await_recovery(run, "learner", learner.kill)
        later = saved_step(run.out)
        signal_and_await_recovery(run, "reverb")
        run.stop()
    assert step_after("Lost learner, so the run goes on from step", run.stderr) == saved
    assert step_after("Lost reverb, so the run goes on from step", run.stderr) >= later
    assert len(os.listdir(run.out / "checkpoints")) == 2
    assert_restarted(run.out, "learner", "reverb")
    assert_each_step_counts_once(run.out)


@pytest.mark.parametrize(
    "node",
    [
        pytest.param("reward_model", marks=faults),
        *(pytest.param(node, marks=slow) for node in ("rnd", "relabeler")),
    ],
)
def test_a_killed_labeler_is_survived_and_no_node_outlives_a_killed_launcher(tmp_path, node):
    with LiveRun(tmp_path / "run", ENDLESS, "--actors", 1) as run:
        saved = run.wait_for_checkpoint()
        signal_and_await_recovery(run, node)
        assert len(run.live_nodes()) == 7
        run.process.kill()
        for _ in range(100):
            time.sleep(0.1 * bool(run.live_nodes()))
        assert not run.live_nodes()
    assert step_after(f"Lost {node}, so the run goes on from step", run.log("launcher")) >= saved
    assert_resumes(run.out)
    assert_restarted(run.out, node)


@faults
def test_a_simulator_that_raises_now_and_then_does_not_end_the_run(tmp_path):
    settings = "env_kwargs.trouble=raise", "env_kwargs.trouble_at=500", "eval_episodes=1"
    settings += "max_steps=1200", "--actors", 1, "--launch", "local_mt"
    with LiveRun(tmp_path / "run", ONLINE, *settings) as run:
        assert run.finish() == 0
    assert "Restarting actor_0. ZeroDivisionError: the corridor caved in" in run.stderr
    assert_restarted(run.out, "actor_0", "actor_0")
    assert_each_step_counts_once(run.out)


@pytest.mark.parametrize(
    ("launch", "trouble", "limit", "expected"),
    [
        pytest.param("local_mp", "nan", 3, "observation is NaN", marks=faults),
        pytest.param("local_mt", "sleep", 0, "counts as hung", marks=faults),
        pytest.param("local_mp", "raise", 3, "caved in\nIt has used up max_restarts=3", marks=slow),
    ],
)
def test_a_persistent_fault_saves_ends_the_run_and_is_named(
    tmp_path, launch, trouble, limit, expected
):
    trigger = tmp_path / "trigger"
    settings = [*to_words(misbehaving(trouble, file=str(trigger))), ENDLESS, "checkpoint_every=1e6"]
    settings += ["stall_timeout=10", f"max_restarts={limit}", "--launch", launch, "--actors", 1]
    with LiveRun(tmp_path / "run", *settings) as run:
        run.wait_for(lambda: len(rows(run.out, "learner")) >= 3)
        trigger.touch()
        assert run.finish(within=60) == 1
    figures = summary(run.out)
    assert all(
        "Node 'actor_0'" in text and expected in text for text in (run.stderr, figures["error"])
    )
    assert figures["status"] == "failed" and figures["saved_step"] == figures["env_steps"] >= 300
    assert figures["restarts"] == limit * (trouble == "raise")
    assert trouble != "sleep" or "in sleep_for_ever" in run.log("nodes")
    assert_each_step_counts_once(run.out)


@faults
def test_a_nan_loss_ends_the_run_and_is_named(tmp_path):
    trigger = tmp_path / "trigger"
    settings = "env_kwargs.trouble=huge", f"env_kwargs.trouble_file={trigger}", "eval_every=1e6"
    with LiveRun(tmp_path / "run", *settings, *SMALL, "--launch", "local_mt") as run:
        run.wait_for_checkpoint()
        trigger.touch()
        assert run.finish(within=30) == 1
    assert all(text in run.stderr for text in ("Node 'learner'", "Traceback", "loss became NaN"))
    assert summary(run.out)["status"] == "failed"
    trigger.unlink()
    assert_resumes(run.out)


@faults
def test_a_full_disk_is_named_and_the_run_resumes_once_there_is_room(tmp_path):
    require_root_and("mount")
    sh("mount", "-t", "tmpfs", "-o", "size=32m", "none", tmp_path)
    try:
        with LiveRun(tmp_path / "run", *SMALL, "--launch", "local_mt") as run:
            run.wait_for_checkpoint()
            with contextlib.suppress(OSError):
                (tmp_path / "ballast").write_bytes(bytes(2**25))
            assert run.finish(within=60) == 1
        assert "No space left on device" in run.stderr and "--resume" in run.stderr
        with contextlib.suppress(OSError), (tmp_path / "ballast").open("ab") as ballast:
            ballast.write(bytes(2**25))
        with LiveRun(run.out, "--resume") as too_soon:
            assert too_soon.finish(within=60) == 2 and "No space left" in too_soon.stderr
        (tmp_path / "ballast").unlink()
        assert_resumes(run.out)
    finally:
        sh("umount", "--lazy", tmp_path)
