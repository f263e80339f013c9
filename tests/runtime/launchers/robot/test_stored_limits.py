"""The limits of a robot's stored policies, on a run of a release that stored none."""

import shutil

import pytest
import yaml
from helpers import ROOT

import acme_explore
from acme_explore.runtime import stored_limits
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.storage.restore import ChosenPolicy

RELEASED = ROOT / "tests/released"


def old_run(folder, **changes):
    config = shutil.copytree(RELEASED / "robot", folder / "run") / "config.yaml"
    values = yaml.safe_load(config.read_text()) | {"prior": str(folder / "gone.csv")} | changes
    config.write_text(yaml.safe_dump(values))
    return config.parent


def test_an_old_policy_gets_the_limits_of_its_data(tmp_path):
    (logs := tmp_path / "logs.csv").write_text(
        "episode,obs_0,action_0\n"
        + "".join(f"{n // 10},{n % 10 / 20},{0.02 + n % 2 / 100}\n" for n in range(100))
    )
    run = old_run(tmp_path, prior=str(logs))
    policy = acme_explore.load_policy(acme_explore.export(run, out=tmp_path / "policy.npz"))
    assert policy([0.25]) == pytest.approx([0.02], abs=1e-5)  # Its network gives -0.25.


def test_without_its_data_an_old_policy_keeps_a_stated_limit(tmp_path):
    policy = acme_explore.load_run(old_run(tmp_path, max_action_change=0.1)).policy
    assert [policy([0.25])[0] for _ in range(2)] == pytest.approx([-0.1, -0.2])


def test_a_policy_without_limits_is_exported_but_moves_no_robot(tmp_path, caplog):
    run = old_run(tmp_path)
    with pytest.raises(acme_explore.InputError, match=r"(?s)no limits.*max_action_change"):
        acme_explore.evaluate(run)
    assert "limits" not in acme_explore.load_run(run).policy.weights and "no limits" in caplog.text


def test_an_earlier_policy_gets_the_newest_limits(tmp_path, monkeypatch):
    run, newest = old_run(tmp_path), ChosenPolicy(9, {"limits": {"change": 0.1}}, "")
    monkeypatch.setattr(stored_limits, "open_policy", lambda run, best: newest)
    config, best = resolve(acme_explore.load_run(run).settings, {}), {"limits": {"change": 5}}
    weights = stored_limits.with_current_limits(best, run, config, will_move=True)
    assert weights["limits"] == {"change": 0.1}
