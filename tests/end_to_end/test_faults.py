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

pytestmark = pytest.mark.faults


def assert_recovers(run, node, complete=True):
    """Waits for `node`'s restart and for more work to be saved, then stops the run."""
    run.wait_for(lambda: rows(run.out, "restart"), within=60)
    run.wait_for(lambda: run.log(node).count("Started.") > 1 or node == "reverb")
    run.wait_for_checkpoint(after=saved_step(run.out) + 600)
    run.stop()
    assert [row["node"] for row in rows(run.out, "restart")] == [node]
    assert summary(run.out)["restarts"] == 1
    assert_each_step_counts_once(run.out, complete)


def assert_resumes(out, *arguments, complete=True):
    saved = saved_step(out)
    with LiveRun(out, f"max_steps={saved + 300}", "--resume", *arguments) as run:
        assert run.finish() == 0, run.stderr
    assert saved - 64 <= step_after("Resuming from step", run.stderr) <= saved
    assert_each_step_counts_once(out, complete)


def step_after(words, text):
    return int(re.search(rf"{words} ([\d,]*\d)", text)[1].replace(",", ""))


@pytest.mark.parametrize("node", ["actor_0", "evaluator"])
def test_a_killed_actor_or_evaluator_is_replaced(tmp_path, node):
    with LiveRun(tmp_path / "run", ENDLESS, ONLINE) as run:
        run.wait_for_checkpoint()
        before = run.pids()
        os.kill(before[node], signal.SIGKILL)
        assert_recovers(run, node)
    assert [name for name, pid in run.pids().items() if pid != before[name]] == [node]
    assert "ended by signal 9" in run.log(node)


@pytest.mark.parametrize("node", ["learner", "reward_model", "rnd", "relabeler", "reverb"])
def test_a_killed_vital_node_loses_only_what_was_not_saved(tmp_path, node):
    with LiveRun(tmp_path / "run", ENDLESS, "--actors", 1) as run:
        saved = run.wait_for_checkpoint()
        os.kill(run.pids()[node], signal.SIGKILL)
        assert_recovers(run, node, complete=node != "reverb")
    assert step_after(f"Lost {node}, so the run goes on from step", run.stderr) >= saved


def test_a_frozen_actor_is_replaced(tmp_path):
    with LiveRun(tmp_path / "run", ENDLESS, ONLINE, "--actors", 1) as run:
        run.wait_for_checkpoint()
        os.kill(run.pids()["actor_0"], signal.SIGSTOP)
        assert_recovers(run, "actor_0")
    assert "counts as hung" in run.log("actor_0")


def test_a_simulator_that_raises_now_and_then_does_not_end_the_run(tmp_path):
    settings = "env_kwargs.trouble=raise", "env_kwargs.trouble_at=500", "eval_episodes=1"
    with LiveRun(tmp_path / "run", ONLINE, "max_steps=1200", *settings, "--actors", 1) as run:
        assert run.finish() == 0
    assert [row["node"] for row in rows(run.out, "restart")] == ["actor_0"] * 2
    assert "the corridor caved in" in run.log("actor_0")
    assert_each_step_counts_once(run.out)


@pytest.mark.parametrize(
    ("launch", "trouble", "limit", "expected"),
    [
        ("local_mp", "raise", 3, ["Node 'actor_0'", "the corridor caved in", "max_restarts=3"]),
        ("local_mt", "huge", 3, ["Node 'learner'", "Traceback", "loss became NaN"]),
        ("local_mt", "hang", 0, ["Node 'actor_0'", "counts as hung"]),
    ],
)
def test_a_persistent_fault_ends_the_run_and_is_named(tmp_path, launch, trouble, limit, expected):
    trigger = tmp_path / "trigger"
    settings = [f"env_kwargs.trouble={trouble}", f"env_kwargs.trouble_file={trigger}"]
    settings += ["eval_every=1e6", "stall_timeout=10", f"max_restarts={limit}", "--launch", launch]
    with LiveRun(tmp_path / "run", ENDLESS, ONLINE, *settings, "--actors", 1) as run:
        run.wait_for_checkpoint()
        trigger.touch()
        assert run.finish(within=30) == 1
    assert all(text in run.stderr for text in expected), run.stderr
    assert summary(run.out)["status"] == "failed" and expected[0] in summary(run.out)["error"]
    trigger.unlink()
    assert_resumes(run.out, "--launch", "single", complete=False)


def test_no_node_outlives_a_killed_launcher(tmp_path):
    with LiveRun(tmp_path / "run", ENDLESS) as run:
        run.wait_for_checkpoint()
        assert len(run.live_nodes()) == 8
        run.process.kill()
        for _ in range(100):
            time.sleep(0.1 * bool(run.live_nodes()))
        assert not run.live_nodes()
    assert_resumes(run.out, complete=False)


def test_a_kill_during_a_save_leaves_the_previous_checkpoint(tmp_path):
    with LiveRun(tmp_path / "run", ENDLESS, ONLINE, "--actors", 1) as run:
        run.wait_for_checkpoint()
        learner = psutil.Process(run.pids()["learner"])

        def is_saving():
            return any(name.endswith(".partial") for name in os.listdir(run.out / "checkpoints"))

        while True:
            if is_saving():
                learner.suspend()
                time.sleep(0.2)
                if is_saving():
                    break
                learner.resume()
        saved = saved_step(run.out)
        learner.kill()
        assert_recovers(run, "learner")
    assert step_after("goes on from step", run.stderr) == saved
    assert len(os.listdir(run.out / "checkpoints")) == 2


def test_a_full_disk_is_named_and_the_run_resumes_once_there_is_room(tmp_path):
    require_root_and("mount")
    sh("mount", "-t", "tmpfs", "-o", "size=32m", "none", tmp_path)
    try:
        with LiveRun(tmp_path / "run", ENDLESS, ONLINE) as run:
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
        assert_resumes(run.out, complete=False)
    finally:
        sh("umount", "--lazy", tmp_path)
