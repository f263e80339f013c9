"""The GPU check passes what is right, fails what is wrong, and refuses without a GPU."""

import contextlib
import importlib.metadata
import json
import os
import shutil
import time

import gpu_check
import jax
import numpy as np
import pytest
from gpu import check, work
from gpu.families import FAMILIES, largest_difference
from gpu.worker import Worker, WorkFailed
from helpers import ROOT, run_python

from acme_explore.agents.registry import METHODS
from acme_explore.config import sources
from acme_explore.networks.critics import CriticEnsemble
from acme_explore.runtime.configure import resolve
from acme_explore.utils.installation import HAS_LAUNCHPAD

SCRIPT = ROOT / "launch/experiments/gpu_check.py"
JAX = ["jax", "jaxlib", "ml-dtypes", "numpy", "opt-einsum", "scipy"]
STATE = {
    "policy/actor/params/layer_0/w": np.array([3.0, 0.0]),
    "policy/actor/params/layer_0/b": np.array([4.0]),
    "policy/actor/optimizer_state/0/mu/layer_0/w": np.array([1e-6, 0.0]),
    "policy/updates": np.array(4),
    "visits/lowest_reward": np.array(np.inf),
}


def test_every_family_of_methods_is_checked():
    def family(method):
        return METHODS[method].settings.__module__

    configs = [
        resolve(sources.read_source(preset), dict(rest)) for preset, rest in FAMILIES.values()
    ]
    trained = METHODS.keys() - {"auto"}  # It only chooses among the others.
    assert {family(config.run.method) for config in configs} == set(map(family, trained))


@pytest.mark.parametrize(
    ("path", "values", "expected"),
    [
        ("policy/updates", 4, (0, "visits/lowest_reward")),
        ("policy/updates", 3, (0.25, "policy/updates")),
        ("policy/actor/params/layer_0/b", [3.0], (0.2, "policy/actor/params")),
        ("policy/actor/params/layer_0/b", [np.nan], (np.inf, "policy/actor/params")),
        ("policy/actor/params/layer_0/b", [4.0, 4.0], (np.inf, "policy/actor/params/layer_0/b")),
        ("policy/extra", 0, (np.inf, "policy/extra")),
        ("visits/lowest_reward", -1.0, (np.inf, "visits/lowest_reward")),
        (  # A small gradient of the wrong sign does not hide behind the large weights.
            "policy/actor/optimizer_state/0/mu/layer_0/w",
            [-1e-6, 0.0],
            (2, "policy/actor/optimizer_state/0/mu"),
        ),
    ],
)
def test_the_distance_between_states(path, values, expected):
    assert largest_difference(STATE, STATE | {path: np.array(values)}) == expected


def test_a_run_that_did_not_learn_fails_the_check():
    figures = {"env_steps": 10_000, "final_return": -1100.0}
    result = check.learned(lambda: figures)
    assert (
        not result["passed"] and check.learned(lambda: figures | {"final_return": -200})["passed"]
    )
    report = {"parts": {"learning": result}, "seconds": 5, "platform": "gpu"}
    assert check.verdict(report) == "FAILED in 5 s: learning."


@pytest.mark.runs
def test_a_gradient_that_is_five_percent_off_fails_the_comparison(tmp_path, monkeypatch):
    reference, plain = work.updated_states("explore", tmp_path / "cpu", False), CriticEnsemble.plain

    def faulty(*arguments):
        values = plain(*arguments)
        return values + 0.05 * (values - jax.lax.stop_gradient(values))  # The values are the same.

    monkeypatch.setattr(CriticEnsemble, "plain", faulty)
    wrong = work.updated_states("explore", tmp_path / "device", True)
    result = check.compared(lambda: reference, lambda: wrong)
    assert not result["passed"] and "optimizer_state" in result["text"]


@pytest.mark.parametrize(
    ("call", "seconds", "message"),
    [((int, "x"), 60, "ValueError"), ((os._exit, 1), 60, "died"), ((time.sleep, 600), 0, "time")],
)
def test_a_worker_that_raises_dies_or_hangs_is_a_failure(tmp_path, call, seconds, message):
    worker = Worker(tmp_path / "worker", {}, time.monotonic() + seconds)
    with contextlib.closing(worker), pytest.raises(WorkFailed, match=message):
        worker.start(*call)()


def test_it_refuses_without_a_gpu():
    result = run_python(SCRIPT, "--installed", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert (result.returncode, result.stdout) == (2, "")
    assert "no GPU" in result.stderr and "--cpu" in result.stderr


def test_it_refuses_wheels_for_another_python(tmp_path):
    (tmp_path / ".wheels").mkdir()
    for requirement in gpu_check.REQUIREMENTS.split():
        tags = "cp39-cp39" if requirement.startswith("pillow") else "py3-none"
        name = requirement.replace("-", "_").replace("==", "-")
        (tmp_path / f".wheels/{name}-{tags}-any.whl").touch()
    (folder := tmp_path / "launch/experiments").mkdir(parents=True)
    result = run_python(shutil.copy(SCRIPT, folder), "--cpu")
    assert (
        result.returncode == 2
        and "such as pillow" in result.stderr
        and "--download" in result.stderr
    )


def only_jax_and_the_wheels(folder):
    """Returns the arguments and variables for a Python that can import no other package."""
    if HAS_LAUNCHPAD:  # A run then imports Acme. The check's wheels are for the core.
        return [], os.environ
    wheels = [each.split("==")[0] for each in gpu_check.REQUIREMENTS.split()]
    folder.mkdir()
    for package in map(importlib.metadata.distribution, JAX + wheels):
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (folder / name).symlink_to(package.locate_file(name))
    return ["-S"], os.environ | {"PYTHONPATH": str(folder)}


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param(["explore"], marks=pytest.mark.runs, id="explore"),
        pytest.param([*list(FAMILIES)[1:5]], marks=pytest.mark.slow, id="sac"),
        pytest.param([*list(FAMILIES)[5:]], marks=pytest.mark.slow, id="others"),
        pytest.param(["learning", "speed", "seeds"], marks=pytest.mark.slow, id="learning"),
    ],
)
def test_a_rehearsal_passes_and_says_that_it_checked_no_gpu(tmp_path, parts):
    flags, variables = only_jax_and_the_wheels(tmp_path / "packages")
    options = "--cpu", "--installed", "--out", tmp_path / "results.json", "--only", *parts
    result = run_python(*flags, SCRIPT, *options, env=variables, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.endswith("No GPU was checked.\n")
    results = json.loads((tmp_path / "results.json").read_text())["parts"]
    assert list(results) == parts
    if "explore" in parts:  # The two sides did not run the same code.
        assert results["explore"]["difference"] > 0
