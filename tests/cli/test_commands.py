import importlib.metadata
import json
import re
import shutil

import gymnasium
import numpy as np
import pytest
from helpers import CORRIDOR, run_command, run_python, summary, write_hdf5
from toys import Corridor

import acme_explore
from acme_explore.api import doctor
from acme_explore.runtime.system import native


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pendulm"], "Did you mean 'pendulum'?"),
        (["missing.yaml"], "neither a preset nor a file"),
        (["pendulum", "--actors", "1", "max_step=5"], "Did you mean 'max_steps'?"),
        (["pendulum", "--actors", "0"], "actors=0 is not valid"),
        (["pendulum", "env=Nope-v0"], "Unknown environment 'Nope-v0'"),
        (["pendulum", "prior=missing.hdf5"], "missing.hdf5 does not exist"),
        (["pendulum", "prior=null"], "needs prior data"),
        (["pendulum", "method=min_reward", "min_reward=null"], "needs the lowest reward"),
        (["pointmaze-umaze", "prior={data}"], "does not fit the environment"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, arguments, message):
    columns = {"observations": np.zeros((2, 7)), "actions": np.zeros((2, 1)), "timeouts": [0, 1]}
    data = write_hdf5(tmp_path / "data.h5", **columns)
    words = [word.format(data=data) for word in arguments]
    result = run_command("train", *words, "--out", tmp_path / "run")
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ") and message in line
    assert not (tmp_path / "run").exists()


def test_an_out_that_cannot_be_a_folder_is_refused(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(acme_explore.InputError, match="another --out"):
        acme_explore.train(CORRIDOR, out=tmp_path / "file")
    assert (tmp_path / "file").read_text() == "mine"


def test_help_loads_no_heavy_library():
    result = run_python("-X", "importtime", "-m", "acme_explore", "--help")
    assert "train" in result.stdout
    assert not re.search(r"\| +(numpy|jax|tensorflow|pydantic)$", result.stderr, re.MULTILINE)


def test_presets_are_listed():
    listed = [line.split()[0] for line in run_command("presets").stdout.splitlines()]
    assert {"pendulum", "pointmaze-large", "pointmaze-umaze"} <= set(listed)
    assert "paper-antmaze " in run_command("presets", "--studies").stdout


def test_eval_repeats_the_runs_last_evaluation(finished_run, tmp_path):
    result = json.loads(run_command("eval", finished_run, "--json").stdout)
    assert (result["env_steps"], result["return"]) == (600, summary(finished_run)["final_return"])
    assert acme_explore.evaluate(finished_run, episodes=2)["episodes"] == 2
    assert run_command("eval", tmp_path).returncode == 2


def test_an_exported_policy_does_the_task(finished_run, tmp_path):
    path = tmp_path / "policy.npz"
    assert run_command("export", finished_run, "--out", path).returncode == 0
    assert run_command("export", finished_run, "--out", path).returncode == 2
    policy, env = acme_explore.load_policy(path), Corridor()
    observation, _ = env.reset(seed=0)
    for _ in range(5):
        observation, _, reached, *_ = env.step(policy(observation))
    assert reached


def test_a_maze_policy_takes_gymnasiums_own_observation(tmp_path):
    settings = {"method": "online", "max_steps": 10, "eval_episodes": 1}
    result = acme_explore.train("pointmaze-umaze", settings, out=tmp_path / "run", launch="single")
    assert 0 < result["coverage"] < 0.2
    policy = acme_explore.load_policy(acme_explore.export(tmp_path / "run", out=tmp_path / "p.npz"))
    observation, _ = gymnasium.make("PointMaze_UMaze-v3").reset(seed=0)
    assert policy(observation).tolist() == policy(observation["observation"]).tolist()


def test_files_from_a_later_release_or_with_pickles_are_refused(finished_run, tmp_path):
    np.savez(tmp_path / "later.npz", format_version=5)
    np.savez(tmp_path / "empty.npz", format_version=2)
    np.savez(tmp_path / "pickled.npz", format_version=np.array([{}]))
    for name, message in (
        ("later.npz", "has format version 5"),
        ("empty.npz", "lacks"),
        ("pickled.npz", "allow_pickle"),
    ):
        with pytest.raises(acme_explore.InputError, match=message):
            acme_explore.load_policy(tmp_path / name)
    config = shutil.copytree(finished_run, tmp_path / "run") / "config.yaml"
    config.write_text(config.read_text().replace("format_version: 1", "format_version: 2"))
    with pytest.raises(acme_explore.InputError, match="format version 2"):
        acme_explore.evaluate(tmp_path / "run")


@pytest.mark.runs
def test_doctor_passes_this_installation():
    result = run_command("doctor")
    assert result.returncode == 0, result.stdout
    assert "a server starts and answers" in result.stdout


def test_doctor_names_each_fix(monkeypatch):
    version = importlib.metadata.version
    monkeypatch.setattr(
        importlib.metadata,
        "version",
        lambda name: "2.15.0" if name == "tensorflow" else version(name),
    )
    monkeypatch.setattr(native, "LIBPYTHON", "libmissing.so")
    monkeypatch.setattr(doctor, "_PROBES", {"JAX": "import no_such_library"})
    problems = {check.name: check for check in acme_explore.doctor() if check.fix}
    assert problems.keys() == {"tensorflow", "libpython", "JAX"}
    assert "pip install 'tensorflow==2.8.4'" in problems["tensorflow"].fix
    assert "apt install libpython3.10" in problems["libpython"].fix
    assert "no_such_library" in problems["JAX"].found
