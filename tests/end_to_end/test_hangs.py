"""Environments that hang, crash or never end, and terminals that close or suspend the run."""

import contextlib
import os
import pty
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent import futures

import psutil
import pytest
from helpers import (
    CORRIDOR,
    ENDLESS,
    ONLINE,
    SUPPORT,
    LiveRun,
    assert_each_step_counts_once,
    newest_checkpoint,
    rows,
    saved_step,
    summary,
)
from misbehaving import misbehaving

import acme_explore
from acme_explore import RunFailed, RunInterrupted
from acme_explore.config.sources import to_words
from acme_explore.report.metrics import MetricsFile
from acme_explore.runtime import supervisor
from acme_explore.runtime.launchers import single
from acme_explore.runtime.storage.restore import open_run

faults, runs, slow = pytest.mark.faults, pytest.mark.runs, pytest.mark.slow
QUICK = {"stall_timeout": 5, "node_timeout": 10}


@pytest.fixture
def fast_clock(monkeypatch):
    """Makes a stall's seconds pass twice as fast."""
    monkeypatch.setattr(supervisor, "TICK_SECONDS", 2 * supervisor.TICK_SECONDS)


def launcher_log(run):
    path = run / "logs/launcher.log"
    return path.read_text() if path.exists() else ""


def assert_saved(run, status, at_least):
    figures, saved = summary(run), newest_checkpoint(run).trained_steps["policy"]
    assert (figures["status"], figures["saved_step"]) == (status, saved)
    assert figures["env_steps"] == saved >= at_least


@pytest.mark.parametrize(
    ("place", "at", "node", "step"),
    [
        ("step", 450, "actor_0", 430),
        pytest.param("reset", 450, "actor_0", 450, marks=slow),
        pytest.param("evaluation", 101, "evaluator", 400, marks=runs),
    ],
)
def test_a_hang_is_located_and_sigterm_saves(train, tmp_path, fast_clock, place, at, node, step):
    run, ended = tmp_path / "run", threading.Event()

    def terminate_once_told():
        while not ended.wait(0.1):
            if f"{node} has been silent" in launcher_log(run):
                return os.kill(os.getpid(), signal.SIGTERM)

    with futures.ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as cleanup:
        cleanup.callback(ended.set)
        pool.submit(terminate_once_told)
        with pytest.raises(RunInterrupted) as interruption:
            train(**misbehaving("sleep", place, at=at), stall_timeout=5)
    assert interruption.value.signal_number == signal.SIGTERM
    assert "in sleep_for_ever" in launcher_log(run)
    assert_saved(run, "interrupted", step)
    assert_each_step_counts_once(run)


@runs
def test_a_hung_seed_fails_by_itself_and_the_others_finish(tmp_path, fast_clock):
    settings = misbehaving("ignore", at=250, run_seed=1) | QUICK | {"max_steps": 300}
    with pytest.raises(RunFailed, match=r"(?s)'actor_0'.*counts as hung.*in ignore_exceptions"):
        acme_explore.train_seeds(CORRIDOR, settings, seeds=[1, 2], out=tmp_path)
    assert_saved(tmp_path / "seed_1", "failed", 230)
    assert_saved(tmp_path / "seed_2", "finished", 300)
    assert "silent" not in launcher_log(tmp_path / "seed_2")


@runs
def test_a_constructor_that_hangs_fails_a_run_in_another_thread(train, tmp_path, fast_clock):
    settings = misbehaving("sleep", "make", file=str(tmp_path / "run/config.yaml"))
    with futures.ThreadPoolExecutor(1) as pool, pytest.raises(RunFailed, match="in __init__"):
        pool.submit(train, **settings, **QUICK).result()
    assert summary(tmp_path / "run")["saved_step"] is None


@pytest.mark.parametrize(("trouble", "text"), [("raise", "caved in"), ("sleep", "sleep_for_ever")])
@pytest.mark.runs
def test_trouble_in_close_is_only_a_warning(train, monkeypatch, capfd, trouble, text):
    monkeypatch.setattr(single, "CLOSE_SECONDS", 1)
    run = train(**misbehaving(trouble, "close", at=2), max_steps=100)
    assert_saved(run, "finished", 100)
    shown = capfd.readouterr().err
    assert text in shown and "warning: Closing actor_0" in shown and "Closing evaluator" in shown


def test_a_nan_observation_saves_and_stops(train, tmp_path):
    with pytest.raises(RunFailed, match="observation is NaN"):
        train(**misbehaving("nan", at=150))
    assert_saved(tmp_path / "run", "failed", 130)


def test_a_task_that_never_ends_is_saved_and_evaluated(train, tmp_path, monkeypatch):
    stored_before, commit = [], MetricsFile.commit

    def commit_and_look(self):
        commit(self)
        stored_before.append(saved_step(tmp_path / "run"))

    monkeypatch.setattr(MetricsFile, "commit", commit_and_look)
    endless = {"env": "toys:Awkward", "max_episode_steps": 1e9, "chunk_length": 10}
    sparse = {"eval_every": 1000, "eval_episodes": 1, "checkpoint_every": 100}
    run = train(**endless, **sparse, method="online", max_steps=250)
    assert stored_before == [0, 110, 210] and saved_step(run) == 250
    assert [row["episode_length"] for row in rows(run, "evaluation")] == [10_000]
    assert "evaluation cuts each at 10,000" in launcher_log(run)


def test_the_device_is_recorded(finished_run):
    assert summary(finished_run)["device_kind"] == "cpu"
    assert "The learner runs on cpu." in launcher_log(finished_run)


def test_a_log_that_is_cut_short_gives_way_to_an_earlier_checkpoint(train, finished_run, tmp_path):
    log = shutil.copytree(finished_run, tmp_path / "run") / "experience.chunks"
    whole = log.read_bytes()
    log.write_bytes(whole[:-100])
    assert open_run(log.parent)[1].env_steps == 600  # A policy needs no experience.
    assert 300 <= open_run(log.parent, with_experience=True)[1].env_steps < 600
    run = train(resume=True)
    assert "experience.chunks is damaged or cut short" in launcher_log(run)
    assert log.read_bytes() == whole
    assert_each_step_counts_once(run)


def test_eval_and_export_pass_over_a_damaged_checkpoint(finished_run, tmp_path, caplog):
    (path,) = shutil.copytree(finished_run, tmp_path / "run").glob("checkpoints/*600*")
    path.write_bytes(path.read_bytes()[:-100])
    assert 300 <= acme_explore.evaluate(tmp_path / "run", episodes=1)["env_steps"] < 600
    assert acme_explore.export(tmp_path / "run", out=tmp_path / "policy.npz").exists()
    assert caplog.text.count(f"{path.name} is damaged") == 2 and path.exists()


@faults
def test_sigterm_saves_and_ends_a_deadlock_in_native_code(tmp_path):
    settings = to_words(misbehaving("deadlock", at=150))
    with LiveRun(tmp_path / "run", *settings, "stall_timeout=5", "--launch", "single") as run:
        run.wait_for(lambda: "has been silent" in run.log("actor_0"))
        run.stop()
    assert_saved(run.out, "interrupted", 130)
    assert "in deadlock_in_native_code" in run.stderr
    assert f"saved at step {saved_step(run.out)}" in run.stderr


@pytest.mark.parametrize(
    ("place", "status"),
    [pytest.param("step", None, marks=faults), pytest.param("close", "finished", marks=slow)],
)
def test_a_crash_leaves_its_stack(tmp_path, place, status):
    settings = to_words(misbehaving("abort", place, at=50))
    with LiveRun(tmp_path / "run", *settings, "max_steps=100", "--launch", "single") as run:
        assert run.finish() == -signal.SIGABRT
    assert "Aborted" in run.log("launcher") and "in misbehave" in run.log("launcher")
    assert not status or summary(run.out)["status"] == status


@pytest.mark.parametrize(
    ("launch", "trouble", "text"),
    [
        pytest.param("single", "join", "in join_an_endless_thread", marks=faults),
        pytest.param("local_mt", "deadlock", "in deadlock_in_native_code", marks=faults),
        pytest.param("single", "deadlock", "in deadlock_in_native_code", marks=slow),
        pytest.param("local_mp", "raise", "caved in", marks=slow),
        pytest.param("local_mp", "abort", "crashed while it closed", marks=slow),
    ],
)
def test_the_command_finishes_whatever_close_does(tmp_path, launch, trouble, text):
    settings = [*to_words(misbehaving(trouble, "close", at=101)), "max_steps=150", "--actors", 1]
    settings += ["stall_timeout=5"] if launch == "single" else []
    with LiveRun(tmp_path / "run", *settings, "--launch", launch) as run:
        assert run.finish() == 0, run.stderr
    assert_saved(run.out, "finished", 150)
    assert "warning: " in run.stderr and text in run.stderr


class TerminalRun(LiveRun):
    """A run with a terminal of its own, on which the test types."""

    def __init__(self, out, *arguments, on=(), command="train"):
        self.out, (self.keyboard, terminal) = out, pty.openpty()
        prefix = "setsid", "--ctty", "env", "--default-signal=HUP,TSTP", "TERM=xterm", *on
        program = sys.executable, "-m", "acme_explore", command, CORRIDOR, *arguments, "--out", out
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        self.process = subprocess.Popen(list(map(str, prefix + program)), cwd=SUPPORT, **streams)
        os.close(terminal)
        os.set_blocking(self.keyboard, False)

    def wait_for(self, condition, within=300):
        def read_the_screen_and_check():
            with contextlib.suppress(OSError):
                while self.keyboard and os.read(self.keyboard, 2**16):
                    pass
            return condition()

        super().wait_for(read_the_screen_and_check, within)

    def close_terminal(self):
        os.close(self.keyboard)
        self.keyboard = None


@pytest.mark.parametrize(
    ("command", "launch"),
    [
        pytest.param("train", "local_mp", marks=faults),
        pytest.param("sweep", "single", marks=faults),
        pytest.param("train", "single", marks=slow),
        pytest.param("train", "local_mt", marks=slow),
    ],
)
def test_ctrl_z_pauses_every_process_and_a_closed_terminal_saves(tmp_path, command, launch):
    settings = ENDLESS, ONLINE, "actors=1", "--launch", launch
    with TerminalRun(tmp_path / "run", *settings, command=command) as run:
        run.wait_for(lambda: list(tmp_path.rglob("checkpoints/step_*")))
        out, own = next(tmp_path.rglob("checkpoints")).parent, psutil.Process(run.process.pid)
        if children := own.children(recursive=True):
            os.write(run.keyboard, b"\x1a")
            run.wait_for(lambda: {p.status() for p in (own, *children)} == {"stopped"}, within=60)
            own.resume()
        paused_at = saved_step(out)
        run.wait_for(lambda: saved_step(out) > paused_at)
        run.close_terminal()
        assert run.finish(within=60) == 128 + signal.SIGHUP
    assert_saved(out, "interrupted", paused_at + 1)
    assert not summary(out)["restarts"] and not any(child.is_running() for child in children)


@faults
def test_a_run_under_nohup_outlives_its_terminal(tmp_path):
    # nohup would move the output to a file. With only the signal ignored, every write fails too.
    ignoring = "env", "--ignore-signal=HUP"
    with TerminalRun(tmp_path / "run", ENDLESS, ONLINE, "--launch=single", on=ignoring) as run:
        run.wait_for_checkpoint()
        run.close_terminal()
        time.sleep(1)
        run.wait_for_checkpoint(after=saved_step(run.out) + 600)
        run.stop()
    assert_saved(run.out, "interrupted", 900)
