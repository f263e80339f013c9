"""Sweeps on this machine."""

import os
import shutil
import signal

import pytest
from helpers import CORRIDOR, LiveRun, rows, run_command, summary

import acme_explore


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
