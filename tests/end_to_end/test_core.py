"""The core as its user meets it. These tests need no extra, and `make test-core` runs them."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest
import safetensors.numpy
from helpers import (
    CORRIDOR,
    ROOT,
    SUPPORT,
    assert_each_step_counts_once,
    skip_outside_ci,
    summary,
    write_cluster,
)

import acme_explore
from acme_explore.api.video import record_video
from acme_explore.cli.main import main
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils import installation

pytestmark = pytest.mark.skipif(installation.HAS_LAUNCHPAD, reason="needs the core alone")
LAUNCHPAD_PYTHON = ROOT / ".venv/bin/python"


def command(*words):
    return main(list(map(str, words)))


def test_there_is_no_tensorflow_and_doctor_is_content(capfd):
    assert not any(map(importlib.util.find_spec, ("tensorflow", "acme", "launchpad", "reverb")))
    if os.environ.get("FROM_WHEEL"):
        assert acme_explore.__file__.startswith(sys.prefix)
    assert command("doctor") == 0
    assert "the core" in capfd.readouterr().out


def test_launchpad_and_clusters_are_refused_with_the_command_that_sets_them_up(tmp_path, capfd):
    cluster = write_cluster(tmp_path, {"localhost": {"nodes": ["learner"], "actors": 1}})
    for words in (
        ["train", CORRIDOR, "--launch", "local_mp"],
        ["train", CORRIDOR, "--launch", "local_mt"],
        ["finetune", ROOT / "tests/released/run", "--launch", "local_mp"],
        ["sweep", CORRIDOR, "--seeds", "0,1", "--launch", "local_mp"],
        ["launch", "ssh", CORRIDOR, "--cluster", cluster, "--dry-run"],
        ["node", CORRIDOR, "--cluster", cluster, "--host", "localhost"],
    ):
        assert command(*words, "--out", tmp_path / "run") == 2
        assert "`make install`" in capfd.readouterr().err, words
    assert command("bench", "replay") == 2
    assert "`make install`" in capfd.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("env", "extra"),
    [
        ("PointMaze_Large-v3", "simulators"),
        ("Hopper-v5", "simulators"),
        ("adroit/door", "simulators"),
        ("chain/fetch", "simulators"),
        ("MiniGrid-Empty-5x5-v0", "simulators"),
        ("d4rl/antmaze-large", "ogbench"),
        ("gym:Pendulum-v1", "gym"),
    ],
)
def test_a_missing_simulator_names_its_extra(tmp_path, capfd, env, extra):
    if installation.has_extra(extra):
        pytest.skip(f"{extra} is installed")
    assert command("train", CORRIDOR, f"env={env}", "--out", tmp_path / "run") == 2
    assert f'pip install ".[{extra}]"' in capfd.readouterr().err


@pytest.mark.skipif(installation.has_extra("hdf5"), reason="h5py is installed")
def test_an_hdf5_file_names_its_extra(tmp_path, capfd):
    (tmp_path / "a.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(100))
    assert command("data", "inspect", tmp_path / "a.h5") == 2
    assert 'pip install ".[hdf5]"' in capfd.readouterr().err


@pytest.mark.skipif(installation.has_extra("video"), reason="pygame is installed")
def test_a_video_of_a_classic_task_names_its_extra(tmp_path):
    task = load_task(TaskSettings("Pendulum-v1"))
    with pytest.raises(acme_explore.InputError, match=r'pip install "\.\[video\]"'):
        record_video(task, tmp_path / "a.mp4", captions=False).__enter__()


def test_every_command_with_its_default_launch(tmp_path, capfd):
    data, run = tmp_path / "data", tmp_path / "seeds/seed_1"
    short = f"prior={data}", "max_steps=400"
    for words in (
        ["presets"],
        ["data", "generate", CORRIDOR, "--steps", "1000", "--out", tmp_path / "generated"],
        ["data", "import", tmp_path / "generated", "--out", data],
        ["data", "inspect", data, "--plot", tmp_path / "data.png"],
        ["train", CORRIDOR, *short, "--seeds", "0,1", "--out", tmp_path / "seeds"],
        ["finetune", run, "--out", tmp_path / "finetuned"],
        ["sweep", CORRIDOR, *short, "method=online", "--seeds", "2", "--out", tmp_path / "sweep"],
        ["data", "export", run, "--out", tmp_path / "experience"],
        ["data", "relabel", run, data, "--out", tmp_path / "relabeled"],
        ["export", run, "--out", tmp_path / "policy.npz"],
        ["report", tmp_path / "seeds", tmp_path / "sweep", "--out", tmp_path / "report.html"],
    ):
        assert command(*words) == 0, (words, capfd.readouterr())
    capfd.readouterr()
    assert command("eval", run, "--json") == 0
    assert json.loads(capfd.readouterr().out)["return"] == summary(run)["final_return"]
    assert RunFolder(tmp_path / "finetuned").read_config()["origin"]["launch"] == "single"
    for name, transitions in ("experience", 400), ("relabeled", 1000):
        assert acme_explore.inspect_data(tmp_path / name)["transitions"] == transitions


def test_a_run_goes_to_launchpad_and_comes_back(tmp_path):
    """Each tier has its own cache, so each reads the RLDS and generates the random set itself."""
    if not LAUNCHPAD_PYTHON.exists():
        skip_outside_ci("needs `make install`")
    run = tmp_path / "run"
    acme_explore.generate_data("Pendulum-v1", out=tmp_path / "data", steps=400)
    changes = {"env": "Pendulum-v1", "prior": [tmp_path / "data", "random"], "prior_steps": 400}

    def saved():
        stored = RunFolder(run).read_config()
        arrays = safetensors.numpy.load_file(max(run.glob("checkpoints/step_*")))
        states = {key: (a.shape, a.dtype) for key, a in arrays.items() if "|states|" in key}
        return stored["origin"]["launch"], stored["versions"]["tensorflow"], states

    acme_explore.train(CORRIDOR, changes | {"max_steps": 300, "eval_episodes": 1}, out=run)
    _, _, states = saved()
    assert states
    words = "-m", "acme_explore", "train", CORRIDOR, "max_steps=500", "--out", run, "--resume"
    result = subprocess.run(
        [LAUNCHPAD_PYTHON, *words],
        cwd=SUPPORT,
        env=os.environ | {"ACME_EXPLORE_CACHE": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert saved() == ("local_mp", "2.8.4", states)
    acme_explore.train(CORRIDOR, {"max_steps": 700}, out=run, resume=True)
    assert saved() == ("single", None, states)
    assert summary(run)["env_steps"] == 700
    assert_each_step_counts_once(run, complete=False)
    log = RunFolder(run).log("launcher").read_text()
    assert "Resuming from step 300." in log and "Resuming from step 500." in log
