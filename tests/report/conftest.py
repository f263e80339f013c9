"""The runs that the tests of the report and of videos read."""

import os
import shutil

import pytest
from helpers import HOSTILE, HOSTILE_SCRIPT

import acme_explore


@pytest.fixture(scope="session")
def report_runs(tmp_path_factory, finished_run):
    """A maze run under a hostile name, one that is live, one just begun, and the corridor."""
    folder = tmp_path_factory.mktemp("runs")
    short = {"max_steps": 300, "start_training": 100, "labeler_start": 100, "prior_steps": 2000}
    short |= {"eval_every": 100, "log_every": 50, "eval_episodes": 1, "max_episode_steps": 40}
    acme_explore.train(
        "carmaze", short | {"hidden_dims": [8]}, out=folder / "<b>x</b>", launch="single"
    )
    live, begun = (shutil.copytree(folder / "<b>x</b>", folder / n) for n in (HOSTILE, "begun"))
    for run in live, begun:
        (run / "summary.json").unlink()
    for name in "metrics.jsonl", "experience.chunks":
        os.truncate(live / name, (live / name).stat().st_size // 2)
        os.truncate(begun / name, 0)
    shutil.rmtree(begun / "labels")
    config = (live / "config.yaml").read_text()
    (live / "config.yaml").write_text(
        config.replace("prior: waypoints", f"prior: '{HOSTILE_SCRIPT}'")
    )
    shutil.copytree(finished_run, folder / "corridor")
    return folder
