"""Jobs and arrays on a real SLURM."""

import json
import os
import sys
import time

import pytest
from helpers import (
    CORRIDOR,
    HOSTILE,
    ROOT,
    SUPPORT,
    assert_each_step_counts_once,
    saved_step,
    summary,
    write_cluster,
)
from hosts import sh, start_slurm

import acme_explore
from acme_explore.runtime.launchers.launchpad.cluster import slurm as engine

pytestmark = pytest.mark.faults
LEARNER = {"nodes": ["learner"], "device": "cpu"}


@pytest.fixture
def slurm(network, monkeypatch):
    """Returns `start(*nodes)`, which starts SLURM and returns a runner of commands on its head."""
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT))

    def start(*nodes):
        start_slurm(network, monkeypatch, nodes)
        return lambda *command, **more: sh(
            *network.on("head"), *command, cwd=network.folder, **more
        )

    return start


def program(*arguments):
    return sys.executable, "-m", "acme_explore", *arguments


def wait_for(condition, folder, within=240):
    deadline = time.monotonic() + within
    while not condition():
        assert time.monotonic() < deadline, [log.read_text() for log in folder.glob("slurm-*.out")]
        time.sleep(0.5)


def test_a_job_is_preempted_runs_out_of_time_and_still_ends(slurm, tmp_path):
    shell, out = slurm("only"), tmp_path / HOSTILE
    cluster = write_cluster(tmp_path, {"main": LEARNER, "cpu": {"actors": 1}})
    (slow_down := tmp_path / "slow_down").touch()
    settings = "method=online", "env_kwargs.trouble=slow", f"env_kwargs.trouble_file={slow_down}"
    settings += "max_steps=3000", "--cluster", cluster, "--out", out
    job = shell(*program("launch", "slurm", CORRIDOR, *settings)).split()[-1]

    def is_interrupted():
        return (out / "summary.json").exists() and summary(out)["status"] == "interrupted"

    for interruption in (
        ("sbatch", "--partition=urgent", "--exclusive", "--wrap=true"),
        ("scancel", "--batch", "--signal=USR1", job),  # What SLURM sends near the time limit.
    ):
        before = saved_step(out)
        wait_for(lambda before=before: saved_step(out) > before, tmp_path)
        shell(*interruption)
        wait_for(is_interrupted, tmp_path)
    slow_down.unlink()
    wait_for(lambda: not shell("squeue", "--noheader"), tmp_path)

    assert (summary(out)["status"], summary(out)["env_steps"]) == ("finished", 3000)
    assert (tmp_path / f"slurm-{job}.out").read_text().count("Resuming from step") == 2
    assert_each_step_counts_once(out)
    assert not list(tmp_path.rglob("pwned"))


def test_a_job_of_two_components_runs_to_the_end(slurm, tmp_path):
    shell, out = slurm("first", "second"), tmp_path / "run"
    hosts = {"cpu": {"actors": 2}, "main": LEARNER | {"memory_gb": 4}}
    arguments = "--cluster", write_cluster(tmp_path, hosts), "--out", out
    shell(*program("launch", "slurm", CORRIDOR, "method=online", *arguments))
    wait_for(lambda: not shell("squeue", "--noheader"), tmp_path)
    assert summary(out)["status"] == "finished"
    assert "host_cpu has joined, with 2 actors" in (out / "logs/launcher.log").read_text()

    example = "--cluster", ROOT / "launch/clusters/slurm.yaml", "--out", "gpu", "--dry-run"
    shell("scontrol", "update", "PartitionName=gpu", "State=DOWN")  # Its GPU is not a real one.
    shell("bash", input=shell(*program("launch", "slurm", "pendulum", *example)))
    pending = shell("squeue", "--noheader", "--sort=i", "--format=%P %b %C").splitlines()
    assert [line.replace("gres:", "").split() for line in pending] == [
        ["gpu", "gpu:1", "5"],
        ["cpu", "N/A", "9"],
    ]


def test_a_task_that_runs_out_of_time_requeues_no_other(slurm, tmp_path, monkeypatch):
    shell, starts = slurm("only"), tmp_path / "starts"
    # The last task, which has the array's own ID, works until it is told to save, the first time.
    (stand_in := tmp_path / "program").write_text(
        f"""trap 'exit 143' TERM
echo $SLURM_ARRAY_TASK_ID >> {starts}
while [[ $SLURM_JOB_ID == $SLURM_ARRAY_JOB_ID && -z $SLURM_RESTART_COUNT ]]; do sleep 0.1; done
"""
    )
    monkeypatch.setattr(engine, "THIS_PROGRAM", f"bash {stand_in}")
    monkeypatch.chdir(tmp_path)
    array = acme_explore.sweep(
        CORRIDOR, {"seed": [0, 1], "device": ["cpu"]}, out="a", sbatch=[], dry_run=True
    )
    job, last = shell("bash", input=array["text"]).split()[-1], ["1"]
    tasks = "squeue", "--noheader", "--array", "--format=%K"
    wait_for(lambda: shell(*tasks).split() == last and "1" in starts.read_text(), tmp_path)
    shell("scancel", "--batch", "--signal=USR1", f"{job}_1")
    wait_for(lambda: starts.read_text().count("1") == 2 and not shell(*tasks), tmp_path)
    assert sorted(starts.read_text().split()) == ["0", "1", "1"]


def test_an_array_runs_what_is_missing(slurm, tmp_path):
    shell, out = slurm("only"), tmp_path / HOSTILE
    counts = tmp_path / f"counts {HOSTILE}"
    settings = "method=online", "device=cpu", f"env_kwargs.step_counts={json.dumps(str(counts))}"
    sweep = program("sweep", CORRIDOR, *settings, "--launch=single", "--slurm", "--out", out)
    for seeds in "0,1", "0,1,2":
        assert "Submitted" in shell(*sweep, "--seeds", seeds)
        wait_for(lambda: not shell("squeue", "--noheader"), tmp_path)
    assert [summary(out / name)["status"] for name in os.listdir(out)] == ["finished"] * 3
    assert len(list(tmp_path.glob("slurm-*.out"))) == 3
    assert shell(*sweep, "--seeds", "0,1,2").count("finished") == 3
    assert counts.exists() and not list(tmp_path.rglob("pwned"))
