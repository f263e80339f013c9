"""Sweeps on this machine."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import CORRIDOR, SUPPORT, LiveRun, rows, run_command, summary, train_alone

import acme_explore
from acme_explore.api.sweeps import pool
from acme_explore.api.sweeps import sweep as sweeping


def folder_names(tmp_path, grid):
    result = acme_explore.sweep(CORRIDOR, grid, out=tmp_path, dry_run=True)
    return [os.path.relpath(folder, tmp_path) for folder in result["runs"]]


def test_folders_are_named_by_what_varies(tmp_path):
    assert folder_names(tmp_path, {"tau": [0.1], "hidden_dims": [[8], [8, 8]], "seed": [0, 1]}) == [
        f"hidden_dims_{sizes}-seed_{seed}" for sizes in ("8", "8_8") for seed in (0, 1)
    ]
    alike = folder_names(tmp_path, {"prior": ["../a/data.h5", "b/data.h5", "c/" + "x" * 300]})
    assert len(set(alike)) == 3 and not any("/" in name or len(name) > 60 for name in alike)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"tau": [0.1, 7]}, "tau=7"),
        ({"tua": [0.1]}, "Did you mean 'tau'"),
        ({"tau": 0.1}, "list of values"),
        ({"seed": [1, 1]}, "same settings"),
        ({"seed": list(range(101)), "utd_ratio": list(range(1, 11))}, "1,010 runs"),
        ({"prior": ["random", "absent.h5"]}, "absent.h5"),
    ],
)
def test_one_bad_value_refuses_the_whole_sweep(tmp_path, grid, message):
    with pytest.raises(acme_explore.InputError, match=message):
        acme_explore.sweep(CORRIDOR, grid, out=tmp_path / "sweep")
    assert not (tmp_path / "sweep").exists()


@pytest.mark.parametrize(
    "changed", [{"max_steps": 400}, {"eval_episodes": 20}, {"eval_every": 50}, {"tau": 0.5}]
)
def test_a_finished_run_with_other_settings_is_refused(finished_run, tmp_path, changed):
    shutil.copytree(finished_run, tmp_path / "seed_0")
    grid = {key: [value] for key, value in changed.items()}
    with pytest.raises(acme_explore.InputError, match="other settings"):
        acme_explore.sweep(CORRIDOR, grid, out=tmp_path, launch="single")


def test_of_two_finished_runs_the_one_with_the_same_settings_is_reported(finished_run, tmp_path):
    same, other = (shutil.copytree(finished_run, tmp_path / name) / "config.yaml" for name in "ab")
    other.write_text(same.read_text().replace("eval_episodes: 5", "eval_episodes: 9"))
    result = run_command("sweep", CORRIDOR, "log_every=7", "--launch=single", "--out", tmp_path)
    assert result.returncode == 0 and result.stdout.startswith("a  finished, ")
    assert "held" in result.stdout and "mean success" in result.stdout


def test_a_resumed_run_is_given_the_values_of_an_edited_file(finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path / "seed_0")
    edited = tmp_path / "edited.yaml"
    edited.write_text(CORRIDOR.read_text().replace("max_steps: 600", "max_steps: 700"))
    result = acme_explore.sweep(edited, {}, out=tmp_path, launch="single", dry_run=True)
    assert " max_steps=700 " in result["text"]


@pytest.mark.parametrize(
    ("settings", "options", "gpus"),
    [
        ({}, ["--gpus=1"], []),
        ({"device": "cpu"}, [], []),
        ({"device": "gpu", "learner_devices": 2}, [], ["2"]),
        ({"device": "cpu", "labeler_device": "gpu", "labelers": "nodes"}, [], ["1"]),
        ({"device": "cpu", "labeler_device": "gpu", "labelers": "learner"}, [], []),
    ],
)
def test_an_array_asks_for_the_gpus_that_it_uses(tmp_path, settings, options, gpus):
    grid = {key: [value] for key, value in settings.items()}
    text = acme_explore.sweep(CORRIDOR, grid, out=tmp_path, sbatch=options, dry_run=True)["text"]
    assert re.findall(r"--gres=gpu:(\d+)", text) == gpus


def test_an_array_refuses_to_leave_the_device_to_chance(tmp_path):
    with pytest.raises(acme_explore.InputError, match="device=auto"):
        acme_explore.sweep(CORRIDOR, {}, out=tmp_path, sbatch=[], dry_run=True)


def test_the_values_of_env_kwargs_show_in_no_command_and_no_name(tmp_path):
    grid = {"env_kwargs.password": ["hunter2", "hunter3"]}
    text = acme_explore.sweep(CORRIDOR, grid, out=tmp_path, dry_run=True)["text"]
    stored = [json.loads(Path(file).read_text()) for file in re.findall(r"-settings=(\S+)", text)]
    assert "hunter" not in text
    assert stored == [{"env_kwargs.password": word} for word in grid["env_kwargs.password"]]


@pytest.mark.runs
def test_other_data_is_refused_and_other_code_is_named(tmp_path, monkeypatch, capfd):
    def write_logs(start):
        steps = np.linspace(start, 0.5, 40)[:, None]
        np.savez(logs, observations=steps, actions=steps, timeouts=np.arange(40) % 10 == 9)

    def sweep():
        grid = {key: [value] for key, value in settings.items()}
        return acme_explore.sweep(CORRIDOR, grid, out=tmp_path / "sweep", launch="single")

    monkeypatch.syspath_prepend(tmp_path)
    (module := tmp_path / "swept_env.py").write_text("from toys import Corridor\n")
    logs = tmp_path / "logs.npz"
    settings = {"env": "swept_env:Corridor", "prior": str(logs), "max_steps": 5, "eval_episodes": 0}
    write_logs(0.0)
    train_alone(CORRIDOR, tmp_path / "sweep/seed_0", **settings)
    write_logs(0.0)  # The same content, at a later time.
    assert len(sweep()["runs"]) == 1 and "has changed" not in capfd.readouterr().err
    module.write_text("from toys import Corridor  # Mended.\n")
    sweep()
    assert "The code of swept_env has changed since seed_0" in capfd.readouterr().err
    write_logs(0.1)
    with pytest.raises(acme_explore.InputError, match=r"logs\.npz has changed"):
        sweep()


def test_one_run_at_a_time_drives_a_robot_and_none_after_a_failure(tmp_path, monkeypatch, capfd):
    grid = {"control_hz": [50], "seed": [0, 1], "device": ["cpu"]}
    for options in {"parallel": 2}, {"sbatch": []}:
        with pytest.raises(acme_explore.InputError, match="one run drives at a time"):
            acme_explore.sweep(CORRIDOR, grid, out=tmp_path, launch="single", **options)
    monkeypatch.setattr(pool, "_PROGRAM", (sys.executable, "-S", "-c", "raise SystemExit(1)"))
    monkeypatch.setattr(sweeping, "_check", lambda *arguments, here: None)
    monkeypatch.setattr(sweeping.loky, "cpu_count", lambda: 8)
    acme_explore.sweep(CORRIDOR, grid, out=tmp_path, launch="single")
    assert "1 at a time" in capfd.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["seed_0"]


def test_every_device_of_a_sweep_is_checked_before_a_run_starts(tmp_path, monkeypatch):
    checked = []
    monkeypatch.setattr(sweeping, "check_machine", lambda run, launch: checked.append(run.device))
    monkeypatch.setattr(sweeping, "visible_gpus", list)
    monkeypatch.setattr(sweeping, "run_all", lambda *arguments: checked.append("started"))
    grid = {"device": ["gpu", "cpu"], "seed": [0, 1], "method": ["online"]}
    acme_explore.sweep(CORRIDOR, grid, out=tmp_path, launch="single")
    assert checked == ["gpu", "cpu", "started"]


# In place of `train`: notes its GPUs, and waits until as many runs have started as fit at once.
NOTE_GPUS = """
import json, os, sys, time
notes, at_once = sys.argv[1:3]
print(json.dumps(os.environ.get("CUDA_VISIBLE_DEVICES")), file=open(notes, "a"), flush=True)
while len(open(notes).readlines()) < int(at_once):
    time.sleep(0.01)
"""


@pytest.mark.parametrize(
    ("settings", "parallel", "expected"),
    [
        ({}, None, ["2", "5", "6", "7"]),
        ({"learner_devices": [2]}, None, ["2,5", "6,7"]),
        ({}, 5, ["2", "2", "5", "6", "7"]),
        ({"device": ["cpu"]}, None, [None] * 5),
    ],
)
def test_runs_are_dealt_the_gpus(tmp_path, monkeypatch, capfd, settings, parallel, expected):
    notes, at_once = tmp_path / "notes", len(expected)
    program = sys.executable, "-S", "-c", NOTE_GPUS, str(notes), str(at_once)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(pool, "_PROGRAM", program)
    monkeypatch.setattr(pool, "_TICK_SECONDS", 0.01)
    monkeypatch.setattr(sweeping, "check_machine", lambda run, launch: None)
    monkeypatch.setattr(sweeping, "visible_gpus", lambda: ["2", "5", "6", "7"])
    monkeypatch.setattr(sweeping.loky, "cpu_count", lambda: 5)
    grid = {"seed": list(range(5)), "method": ["online"], **settings}
    acme_explore.sweep(CORRIDOR, grid, out=tmp_path, launch="single", parallel=parallel)
    assert f"{at_once} at a time" in capfd.readouterr().err
    seen = list(map(json.loads, notes.read_text().splitlines()))
    assert len(seen) == 5 and sorted(seen[:at_once], key=str) == expected


# A sweep on a terminal of its own. Its runs take different times to save, so it has one's end to
# report to the closed terminal while the other is still saving.
SWEEP_ON_TERMINAL = """
import fcntl, signal, sys, termios
from acme_explore.api.sweeps import pool
from acme_explore.cli.main import main
fcntl.ioctl(0, termios.TIOCSCTTY)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under `nohup`.
pool._PROGRAM = sys.executable, "-S", "-c", '''
import signal, sys, time
stops = []
signal.signal(signal.SIGTERM, lambda *arguments: stops.append(1))
print("training", flush=True)
while not stops:
    time.sleep(0.01)
time.sleep("seed=1" in sys.argv)
print("saved")
sys.exit(143)'''
sys.exit(main())
"""


@pytest.mark.runs
def test_every_run_saves_when_the_terminal_closes(tmp_path):
    window, terminal = os.openpty()
    arguments = "sweep", CORRIDOR, "method=online", "seed=0,1,2", "--launch=single", "--parallel=2"
    sweep = subprocess.Popen(
        [sys.executable, "-c", SWEEP_ON_TERMINAL, *arguments, "--out", tmp_path],
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        cwd=SUPPORT,
        start_new_session=True,
    )
    os.close(terminal)
    os.set_blocking(window, False)

    def logs():
        return [path.read_text().split() for path in tmp_path.glob("*/logs/sweep.log")]

    while logs() != [["training"]] * 2:
        with contextlib.suppress(BlockingIOError):
            print(os.read(window, 2**16).decode(errors="replace"))
        assert sweep.poll() is None
        time.sleep(0.1)
    os.close(window)
    assert sweep.wait(60) == 128 + signal.SIGHUP
    assert logs() == [["training", "saved"]] * 2


@pytest.mark.runs
def test_a_sweep_finishes_only_what_is_missing(tmp_path):
    fixed = "method=online", "--launch", "single", "--parallel", 2
    command = ("sweep", CORRIDOR, *fixed)
    with LiveRun(tmp_path, "seed=1,2", "max_steps=1e6", command=command) as sweep:
        sweep.wait_for(lambda: all(list(tmp_path.glob(f"seed_{n}/checkpoints/s*")) for n in "12"))
        sweep.process.send_signal(signal.SIGINT)
        assert sweep.finish(within=30) == 130
    stopped = [summary(tmp_path / f"seed_{seed}") for seed in (1, 2)]
    assert {figures["status"] for figures in stopped} == {"interrupted"}
    budget = f"max_steps={max(figures['env_steps'] for figures in stopped) + 100}"
    begun = rows(tmp_path / "seed_1", "learner")

    # The earlier run is found although another key varies, and a failed run stops no other.
    wider = *command, "env=toys:Corridor", "learning_rate=3e-3,1e30", "seed=1", budget
    result = run_command(*wider, "--out", tmp_path)
    assert result.returncode == 1 and "has failed. The cause is in" in result.stderr
    assert rows(tmp_path / "seed_1", "learner")[: len(begun)] == begun
    assert summary(tmp_path / "seed_1")["status"] == "finished"

    left = run_command(*command, "seed=1,2", budget, "--out", tmp_path, "--dry-run").stdout
    assert left.count("\n") == 1 and "seed=2" in left
    other = run_command(*command, "seed=1", "tau=0.5", "--out", tmp_path)
    assert other.returncode == 2 and "other settings" in other.stderr
