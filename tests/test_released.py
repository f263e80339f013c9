"""What version 0.1.0 stored must always open. Never write the files in released/ anew."""

import shutil

import pytest
import toys
from data_helpers import read
from helpers import TESTS, rows
from pytest import approx

import acme_explore
from acme_explore.cli.commands import describe_run
from acme_explore.files import digest_of
from acme_explore.runtime.bundle import Bundle
from acme_explore.runtime.datasets.request import data_settings
from acme_explore.runtime.storage.run_folder import RunFolder

RELEASED = TESTS / "released"


def test_a_policy_gives_the_same_action(tmp_path):
    exported_now = acme_explore.export(RELEASED / "run", out=tmp_path / "policy.npz")
    for path in RELEASED / "policy.npz", exported_now:
        assert acme_explore.load_policy(path)([0.25]) == approx([-0.42604846])


@pytest.mark.parametrize(
    ("version", "env", "action"),
    [
        (2, toys.Studio, [-0.556122]),
        (3, toys.Reach, [-0.056328, -0.021358]),
        (4, toys.Corridor, [-0.005127]),
    ],
)
def test_each_later_policy_format_gives_the_same_action(version, env, action):
    policy = acme_explore.load_policy(RELEASED / f"policy_{version}.npz")
    assert policy(env().reset(seed=0)[0]) == approx(action, abs=1e-5)


def test_a_dataset_gives_the_same_episodes():
    first, second = (episode.columns for episode in read(RELEASED / "dataset"))
    assert first["observation"].ravel().tolist() == [0, 0.25, 0.5, 0.75]
    assert first["action"].ravel().tolist()[:-1] == [1, 0.5, -1]
    assert second["observation"].ravel().tolist() == [-0.25, 0]


def test_a_run_is_reported_and_resumes(tmp_path):
    run = shutil.copytree(RELEASED / "run", tmp_path / "run")
    figures = acme_explore.write_report(run, out=tmp_path / "report.html")["figures"]
    assert len(list(figures.glob("*.png"))) == 2
    summary = acme_explore.train(
        run / "config.yaml", {"max_steps": 260}, out=run, launch="single", resume=True
    )
    assert summary["critic_updates"] == 120
    assert [row["env_steps"] for row in rows(run, "evaluation")] == [200, 240, 260]


def test_a_summary_gets_the_newer_figures_from_the_metrics():
    summary = RunFolder(RELEASED / "run").read_summary()
    rates = [row["success"] for row in rows(RELEASED / "run", "evaluation")]
    assert (summary["held_step"], summary["mean_success"]) == (None, sum(rates) / len(rates))
    assert "held at step           never" in describe_run(summary)


def test_settings_keep_the_name_by_which_an_imported_dataset_is_known():
    assert digest_of(data_settings("pointmaze-large", {"prior_share": 0.5})) == "b93bbdb26780678d"
    changed = {"prior_share": 0.5, "prior_first": 0.5}
    assert digest_of(data_settings("pointmaze-large", changed)) != "b93bbdb26780678d"


def test_a_checkpoint_of_a_later_format_is_refused_and_left_alone(tmp_path):
    run = shutil.copytree(RELEASED / "run", tmp_path / "run")
    later = run / "checkpoints/step_0000000250.safetensors"
    later.write_bytes(Bundle({"format_version": 2, "sha256": "another checksum"}).encode())
    with pytest.raises(acme_explore.InputError, match="format version 2"):
        acme_explore.train(run / "config.yaml", out=run, launch="single", resume=True)
    assert later.exists()
