"""`evaluate` and `export`."""

import json
import shutil

import gymnasium
import numpy as np
import pytest
from helpers import run_command, summary
from toys import Corridor

import acme_explore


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
    np.savez(tmp_path / "later.npz", format_version=99)
    np.savez(tmp_path / "empty.npz", format_version=2)
    np.savez(tmp_path / "pickled.npz", format_version=np.array([{}]))
    for name, message in (
        ("later.npz", "has format version 99"),
        ("empty.npz", "lacks"),
        ("pickled.npz", "allow_pickle"),
    ):
        with pytest.raises(acme_explore.InputError, match=message):
            acme_explore.load_policy(tmp_path / name)
    config = shutil.copytree(finished_run, tmp_path / "run") / "config.yaml"
    config.write_text(config.read_text().replace("format_version: 2", "format_version: 3"))
    with pytest.raises(acme_explore.InputError, match="format version 3"):
        acme_explore.evaluate(tmp_path / "run")
