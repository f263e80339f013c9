"""That the benchmarks run and count rightly. No speed is asserted."""

import json

import pytest
from helpers import run_command, run_python

import acme_explore
from acme_explore.benchmarks import learner
from acme_explore.benchmarks.measuring import Effort, compare
from acme_explore.replay.buffer import TransitionLayout


def test_sides_take_turns_and_ratios_are_paired():
    order, ours, baseline = [], iter([2, 9, 40]), iter([1, 3, 10])
    result = compare(
        lambda seconds: order.append("ours") or next(ours),
        lambda seconds: order.append("base") or next(baseline),
        Effort(repeats=3),
    )
    assert order == ["base", "ours", "ours", "base", "base", "ours"]
    assert result == {"ours": 9, "baseline": 3, "ratio": 3, "ratio_range": [2, 4], "repeats": 3}


def test_useful_flop_against_a_worked_count():
    size = learner.PAPER._replace(layout=TransitionLayout(1, 1)).changed(
        hidden_dims=(3,), num_qs=2, num_min_qs=1, utd_ratio=1, batch_size=2, offline_ratio=0.5,
        rnd_features=1,
    )  # fmt: skip
    # Forward, every network is 18. Trained, the policy is 48 and the others are 42.
    critics, actor = 2 * (18 + 18 + 2 * 42), 2 * (48 + 2 * 2 * 18)
    assert learner.useful_flop(size) == critics + actor + 4 * 18 + 2 * 2 * 42 + (18 + 42)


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
@pytest.mark.parametrize("name", ["goals", "sunrise-small"])
def test_the_other_families_benchmarks_run(name):
    result = acme_explore.bench(name, repeats=1, seconds=0.01)
    assert result["ratio"] == pytest.approx(result["ours"] / result["baseline"])


@pytest.mark.runs
def test_the_replay_benchmark_runs_and_exits():
    result = run_command("bench", "replay", "--repeats", 1, "--seconds", 0.01)
    assert result.returncode == 0 and "rows/s against" in result.stdout


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("sac-papr", {}, "Did you mean 'sac-paper'"),
        ("sac-small", {}, "--install-sbx"),
        ("sac-small", {"sbx_python": "/no/python"}, "not a program"),
        ("sac-small", {"sbx_python": "false"}, "SBX failed"),
        ("actor", {"repeats": 0}, "--repeats"),
        ("actor", {"precision": "high"}, "does not apply"),
    ],
)
def test_bad_requests_are_refused(name, options, message):
    with pytest.raises(acme_explore.InputError, match=message):
        acme_explore.bench(name, **options)
