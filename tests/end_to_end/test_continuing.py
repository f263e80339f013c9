"""Runs that go on from an earlier one: `finetune` and `continue_from`."""

import shutil

import numpy as np
import pytest
import robots
import toys
from helpers import (
    CORRIDOR,
    IMITATE,
    REACH,
    newest_checkpoint,
    rows,
    run_command,
    same_bits,
    summary,
    train_alone,
)

import acme_explore
from acme_explore.errors import InputError


def walks(path, drift, count=20):
    return robots.write_episodes(path, robots.corridor_episodes(count, drift=drift))


def go_on(run, out, afresh=None, resume=False, **changes):
    acme_explore.finetune(run, changes, out=out, launch="single", afresh=afresh, resume=resume)
    return out


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.runs
def test_it_keeps_the_policy_with_new_data_and_needs_the_earlier_run_no_more(
    finished_run, tmp_path
):
    earlier = shutil.copytree(finished_run, tmp_path / "earlier")
    before, prior = contents(earlier), ["random", walks(tmp_path / "new.npy", 0.5)]
    run = go_on(earlier, tmp_path / "run", prior=prior, learning_rate=1e-3, max_steps=50)
    assert contents(earlier) == before
    first, last = rows(run, "evaluation")
    assert (first["env_steps"], last["env_steps"]) == (600, 650)
    assert first["return"] == summary(earlier)["final_return"] and last["success"] == 1
    assert summary(run)["critic_updates"] == summary(earlier)["critic_updates"] + 100
    assert summary(run)["first_success_step"] == summary(earlier)["first_success_step"]
    assert acme_explore.write_report(run, out=tmp_path / "report.html")["page"].exists()

    shutil.rmtree(earlier)
    assert summary(go_on(earlier, run, resume=True, max_steps=60))["env_steps"] == 660


@pytest.mark.slow
def test_with_no_change_it_equals_a_resumed_run(finished_run, tmp_path):
    resumed = shutil.copytree(finished_run, tmp_path / "resumed")
    train_alone(CORRIDOR, resumed, resume=True, max_steps=700)
    run = go_on(finished_run, tmp_path / "run", max_steps=100)
    assert same_bits(*(newest_checkpoint(each).states for each in (resumed, run)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_dims": [8]}, "no policy that fits after a change of hidden_dims from .*--afresh"),
        ({"method": "supe"}, "method=supe trains other networks than method=explore"),
        ({"action_repeat": 2}, "mean something else after a change of action_repeat"),
        ({"labelers": "nodes"}, "window of relabeled data"),
        ({"env": "Pendulum-v1"}, "other observations or actions"),
        ({"max_steps": 0}, "max_steps=0 is not valid"),
    ],
)
def test_what_would_not_fit_is_refused(finished_run, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        go_on(finished_run, tmp_path / "run", afresh=False, **changes)
    assert not (tmp_path / "run").exists()


def test_the_setting_counts_the_earlier_steps(finished_run, tmp_path):
    with pytest.raises(InputError, match="leaves no step, since it includes the 600"):
        train_alone(CORRIDOR, tmp_path / "run", continue_from=str(finished_run))


@pytest.mark.slow
def test_new_networks_are_asked_for_or_follow_from_a_new_task(finished_run, tmp_path):
    short = "max_steps=5", "--launch=single"
    for name, word in ("asked", "--afresh"), ("new_task", "env=toys:Leftwards"):
        stderr = run_command(
            "finetune", finished_run, word, *short, "--out", tmp_path / name
        ).stderr
        assert "Prior data: 600 transitions" in stderr, stderr
        assert summary(tmp_path / name)["env_steps"] == 5
    assert "The task has another env, so the networks start afresh" in stderr


@pytest.mark.slow
def test_fit_goes_on_with_objects_and_with_the_earlier_method(tmp_path):
    first = acme_explore.fit(toys.Corridor(), method="online", max_steps=300, out=tmp_path / "a")
    more = acme_explore.fit(
        toys.Corridor(), continue_from=first.path, max_steps=320, out=tmp_path / "b"
    )
    assert more.summary["method"] == "online"
    assert [row["env_steps"] for row in rows(more.path, "evaluation")] == [300, 320]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "settings", "entry"),
    [
        (CORRIDOR, {"method": "planner", "hidden_dims": [8], "clone_steps": 50}, "scales"),
        (IMITATE, {"method": "bc", "bc_state_norm": True}, "filter"),
    ],
)
def test_new_data_does_not_shift_a_networks_inputs(tmp_path, source, settings, entry):
    left, right = walks(tmp_path / "left.npy", -0.5, 40), walks(tmp_path / "right.npy", 0.5)
    first = train_alone(source, tmp_path / "first", **settings, prior=left, max_steps=40)
    run = go_on(first, tmp_path / "run", method=settings["method"], prior=[left, right])
    before, after = (newest_checkpoint(each).policy for each in (first, run))
    assert same_bits(before[entry], after[entry]) and summary(run)["env_steps"] == 80
    assert not np.array_equal(before["layer_0"]["w"], after["layer_0"]["w"])


@pytest.mark.slow
def test_new_data_is_refused_where_it_would_shift_them(tmp_path):
    settings = {"method": "mega_prior", "max_steps": 30, "eval_episodes": 0}
    first = train_alone(REACH, tmp_path / "first", **settings)
    with pytest.raises(InputError, match="would shift the normalizer"):
        go_on(first, tmp_path / "run", prior_steps=600)


@pytest.mark.slow
def test_a_guide_is_cloned_again_from_the_new_data(tmp_path):
    first = train_alone(CORRIDOR, tmp_path / "first", method="jsrl", max_steps=20)
    run = go_on(first, tmp_path / "run", prior=walks(tmp_path / "new.npy", 0.5))
    before, after = (newest_checkpoint(each).stage_weights for each in (first, run))
    assert before.keys() == after.keys() and not same_bits(before, after)


@pytest.mark.slow
@pytest.mark.launchpad
def test_labeler_nodes_go_on_with_new_data(tmp_path):
    acme_explore.train(CORRIDOR, {"max_steps": 300}, out=tmp_path / "first", actors=1)
    changes = {"prior": walks(tmp_path / "new.npy", 0.5), "max_steps": 100}
    result = acme_explore.finetune(tmp_path / "first", changes, out=tmp_path / "run")
    assert (result["env_steps"], result["critic_updates"]) == (400, 400)
