"""The benchmarks run, and refuse bad requests. No speed is asserted."""

import json

import pytest
from helpers import run_command, run_python

import acme_explore


@pytest.mark.runs
def test_a_learner_benchmark_needs_only_jax_haiku_optax_and_numpy():
    absent = ["tensorflow", "reverb", "acme", "dm_env", "gymnasium", "pydantic", "tree", "rich"]
    absent += ["psutil", "h5py", "wrapt", "safetensors", "ruamel"]
    code = f"""import sys; sys.modules.update(dict.fromkeys({absent}))
from acme_explore.cli.main import main
main("bench growth --repeats 1 --seconds 0.01 --json".split())"""
    result = json.loads(run_python("-c", code).stdout)
    assert result["ratio"] == pytest.approx(result["ours"] / result["baseline"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["goals", "sunrise-small", "scaling", "pipeline-small"])
def test_the_other_families_benchmarks_run(name):
    result = acme_explore.bench(name, repeats=1, seconds=0.01)
    assert result["ratio"] == pytest.approx(result["ours"] / result["baseline"])


@pytest.mark.runs
def test_the_replay_benchmark_runs_and_exits():
    result = run_command("bench", "replay", "--repeats", 1, "--seconds", 0.01)
    assert result.returncode == 0 and "transitions/s against" in result.stdout


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("sac-papr", {}, "Did you mean 'sac-paper'"),
        ("sac-small", {}, "--install-sbx"),
        ("sac-small", {"sbx_python": "/no/python"}, "not a program"),
        ("sac-small", {"sbx_python": "false"}, "SBX failed"),
        ("rltools", {}, "--install-rltools"),
        ("rltools-plain", {"rltools_python": "false"}, "RLtools failed"),
        ("actor", {"repeats": 0}, "--repeats"),
        ("actor", {"precision": "high"}, "does not apply"),
    ],
)
def test_bad_requests_are_refused(name, options, message):
    with pytest.raises(acme_explore.InputError, match=message):
        acme_explore.bench(name, **options)
