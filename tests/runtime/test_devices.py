"""Which nodes see which devices, and one learner over several."""

import os
import subprocess
import sys

import jax
import numpy as np
import psutil
import pytest
from helpers import CORRIDOR, ENDLESS, SUPPORT, LiveRun, assert_each_step_counts_once, run_python

from acme_explore import InputError


def with_devices(count):
    return f"{os.environ['XLA_FLAGS']} --xla_force_host_platform_device_count={count}"


@pytest.fixture(scope="module")
def on_one_device(tmp_path_factory):
    out = tmp_path_factory.mktemp("update") / "one.npz"
    assert run_python("sharded_update.py", out, 1, cwd=SUPPORT).returncode == 0
    return np.load(out)


def assert_matches(path, expected, shards):
    found = np.load(path)
    print(f"\n{shards} shards: {np.abs(found['after'] - expected['after']).max():.1e}")
    assert found["shards"] == shards
    assert np.mean(np.abs(expected["after"] - expected["before"]) > 1e-4) > 0.2
    np.testing.assert_allclose(found["after"], expected["after"], rtol=0, atol=1e-5)


@pytest.mark.runs
def test_four_devices_make_the_update_of_one(on_one_device, tmp_path, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", f"{with_devices(4)} --xla_dump_to={tmp_path}/code")
    result = run_python("sharded_update.py", tmp_path / "four.npz", 4, cwd=SUPPORT)
    assert result.returncode == 0, result.stderr
    assert_matches(tmp_path / "four.npz", on_one_device, shards=4)
    (code,) = tmp_path.glob("code/*jit_loop*after_optimizations.txt")
    assert "all-reduce" in code.read_text()  # Or each device has done all the work.


@pytest.mark.faults
def test_two_processes_make_the_update_of_one(on_one_device, network, tmp_path):
    script = [*network.on("head"), sys.executable, "sharded_update.py"]
    processes = [
        subprocess.Popen([*script, tmp_path / f"{rank}.npz", "1", "2", rank], cwd=SUPPORT)
        for rank in "01"
    ]
    assert [process.wait(200) for process in processes] == [0, 0]
    for rank in "01":
        assert_matches(tmp_path / f"{rank}.npz", on_one_device, shards=2)


@pytest.mark.skipif("jax.default_backend() != 'cpu'", reason="needs a host without accelerators")
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": "gpu"}, r"device=gpu, but JAX finds 0 .*\[cuda\]"),
        ({"device": "tpu"}, r"\[tpu\]"),
        ({"labeler_device": "gpu", "labelers": "nodes"}, "labeler_device=gpu"),
        ({"learner_devices": 3}, "learner_devices=3, but JAX finds 1"),
    ],
)
def test_an_absent_device_is_refused(train, tmp_path, settings, message):
    assert jax.local_device_count() == 1
    with pytest.raises(InputError, match=message):
        train(**settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.faults
def test_only_the_learner_sees_an_accelerator_and_it_uses_all_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", with_devices(2))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5")
    with LiveRun(tmp_path / "run", ENDLESS, "learner_devices=2", "--actors", 1) as run:
        run.wait_for_checkpoint(after=600)
        seen = {
            n: psutil.Process(p).environ()["CUDA_VISIBLE_DEVICES"] for n, p in run.pids().items()
        }
        run.stop()
    assert {node for node, devices in seen.items() if devices} == {"learner"} and len(seen) == 7
    assert_each_step_counts_once(run.out)


def test_the_launcher_opens_no_device(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "absent")
    code = f"""
from acme_explore.runtime.prepare import Request, RunFolder, prepare
from acme_explore.runtime.launchers.launchpad import launcher
folder = RunFolder({str(tmp_path)!r})
request = Request({str(CORRIDOR)!r}, {{"method": "jsrl"}}, folder, "local_mp", False)
prepare(request, lambda *progress: None).experiment.tables()"""
    result = run_python("-c", code, cwd=SUPPORT)
    assert result.returncode == 0, result.stderr
