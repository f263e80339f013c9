"""The GPU study keeps the paper's settings, goes on after a cut, and adds to earlier curves."""

import os
import subprocess
import sys
import time

import gpu_study
import pytest
from curves import Point, RunKey, read_curves, write_curves
from helpers import ROOT, run_python

from acme_explore.config import sources
from acme_explore.runtime.configure import resolve
from acme_explore.utils.installation import has_extra

SCRIPT = ROOT / "launch/experiments/gpu_study.py"
METHODS = "explore", "naive", "oracle"
EARLIER = {RunKey("antmaze-medium-generated", "naive", "single", 12): [Point(10_000, 0.5, 0.25)]}
TINY = """
    prior_steps=500 hidden_dims=[8] num_qs=2 utd_ratio=1 batch_size=8 start_training=64 threads=1
    max_episode_steps=32 eval_episodes=1 eval_every=128 log_every=128
"""


@pytest.mark.parametrize(
    ("method", "labels", "bonus"),
    [("explore", "pred", True), ("naive", "pred", False), ("oracle", "gt", False)],
)
def test_it_has_the_settings_of_the_papers_scripts(method, labels, bonus):
    changes = sources.parse_overrides([*gpu_study.GENERATED, f"method={method}"])
    settings = resolve(sources.read_source(gpu_study.PRESET), changes).flat()
    paper = {"offline_relabel_type": labels, "use_rnd_offline": bonus, "use_rnd_online": False}
    paper |= {"num_qs": 10, "num_min_qs": 1, "utd_ratio": 20, "batch_size": 256, "tau": 0.005}
    paper |= {"hidden_dims": (256, 256, 256), "learning_rate": 3e-4, "discount": 0.99, "coeff": 1}
    paper |= {"offline_ratio": 0.5, "backup_entropy": False, "bc_coeff": 0, "reward_shift": -1}
    paper |= {"start_training": 5000, "max_steps": 300_000, "init_temperature": 1}
    paper |= {"policy_tau": 1, "best_rows": 0, "standardize_observations": False}
    assert {key: settings[key] for key in paper} == paper


def test_runs_keep_their_seeds_and_new_ones_take_the_next(tmp_path):
    runs, curves = tmp_path / "runs", tmp_path / "curves.csv"
    assert gpu_study.choose_seeds(runs, curves, 3) == [11, 12, 13]
    write_curves(curves, EARLIER)
    assert gpu_study.choose_seeds(runs, curves, 3) == [11, 13, 14]
    (runs / "naive/seed_12").mkdir(parents=True)
    assert gpu_study.choose_seeds(runs, curves, 3) == [12]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["num_qs=2"], "is for the paper's settings"),
        (["--curves", "a.csv"], "not a file of curves"),
    ],
)
def test_it_protects_other_results(tmp_path, arguments, message):
    (tmp_path / "a.csv").write_text("x\n1\n")
    result = run_python(SCRIPT, "--installed", "--cpu", *arguments, cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr
    assert (tmp_path / "a.csv").read_text() == "x\n1\n"


def test_it_refuses_without_a_gpu_before_it_makes_anything(tmp_path):
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    result = run_python(SCRIPT, "--installed", "--curves", "a.csv", cwd=tmp_path, env=variables)
    assert result.returncode == 2 and "add --cpu" in result.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(not has_extra("ogbench"), reason="needs the ant")
def test_a_rehearsal_goes_on_after_a_cut(tmp_path):
    write_curves(curves := tmp_path / "curves.csv", EARLIER)
    words = SCRIPT, "--installed", "--cpu", "--seeds", "2", "--curves", curves, *TINY.split()
    metrics = [tmp_path / f"runs/gpu-study/{m}/seed_13/metrics.jsonl" for m in METHODS]
    with subprocess.Popen([sys.executable, *words], cwd=tmp_path) as first:
        while first.poll() is None and not all(map(has_evaluation, metrics)):
            time.sleep(0.2)
        first.terminate()
    before = read_curves(curves)
    assert first.returncode == 0 and len(before) == 7

    steps = 256 + max(points[-1].env_steps for key, points in before.items() if key.seed != 12)
    second = run_python(*words, f"max_steps={steps}", cwd=tmp_path)
    assert second.returncode == 0 and second.stdout.endswith("Finished.\n"), second.stderr
    after = read_curves(curves)
    assert after.keys() == before.keys() and after | EARLIER == after
    for key in after.keys() - EARLIER.keys():
        assert after[key][: len(before[key])] == before[key]
        assert [point.env_steps for point in after[key]] == [*range(128, steps + 1, 128)]


def has_evaluation(metrics):
    return metrics.exists() and '"evaluation"' in metrics.read_text()
