"""`prior_labels` and `prior_successes`: which rewards and masks the learner gets."""

import dataclasses

import numpy as np
import pytest

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.loading import load_prior
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError

NAN = np.nan
UNKNOWN, FAILED, ENDS_WELL = [NAN] * 3, [-1] * 3, [-1, -1, 5]


@pytest.fixture(scope="module")
def task():
    return load_task(TaskSettings("toys:Corridor"))


def episodes_file(folder, *extras, name="logs.npy"):
    """Writes an episode of three steps for each dict of further entries."""
    steps = {"observations": np.zeros((4, 1)), "actions": np.zeros((3, 1))}
    np.save(folder / name, np.array([steps | each for each in extras], object))
    return str(folder / name)


def labels(task, prior, **settings):
    settings = {"prior_success_rewards": (-1.0, 5.0)} | settings
    shards = load_prior(PriorSettings(prior, **settings), task, labeled=False).shards
    batches = [shard.transitions_at(np.arange(shard.transitions)) for shard in shards]
    return [np.concatenate([getattr(b, name) for b in batches]) for name in ("reward", "mask")]


def assert_rewards(found, *episodes):
    np.testing.assert_array_equal(found[0], np.concatenate(episodes))
    np.testing.assert_array_equal(np.isnan(found[1]), np.isnan(found[0]))


def test_labels_are_read_only_when_asked_for(tmp_path, task):
    path = episodes_file(tmp_path, {"rewards": [1, 2, 3], "success": True})
    assert_rewards(labels(task, path), UNKNOWN)
    assert_rewards(labels(task, path, prior_labels="flags"), ENDS_WELL)
    assert_rewards(labels(task, path), UNKNOWN)  # The cache keeps the two apart.


def test_rewards_on_some_episodes(tmp_path, task):
    ends = {"terminals": [False, False, True]}
    path = episodes_file(
        tmp_path, ends, ends | {"rewards": [1, 2, 3]}, ends | {"rewards": [NAN, 7, NAN]}
    )
    found = labels(task, path, prior_labels="rewards")
    assert_rewards(found, UNKNOWN, [1, 2, 3], [NAN, 7, NAN])
    assert found[1][3:6].tolist() == [1, 1, 0]


def test_a_flag_for_each_episode_may_be_missing(tmp_path, task):
    path = episodes_file(tmp_path, {}, {"success": True}, {"success": False}, {"success": None})
    found = labels(task, path, prior_labels="flags")
    assert_rewards(found, UNKNOWN, ENDS_WELL, FAILED, UNKNOWN)
    assert found[1][5:9].tolist() == [0, 1, 1, 1]


def test_flags_for_each_step(tmp_path, task):
    flags = [0, 1, 0], [0, 1, 1], [1, 1, 1]
    path = episodes_file(
        tmp_path, *({"infos": [{"is_success": f} for f in each]} for each in flags)
    )
    found = labels(task, path, prior_labels="flags")
    assert_rewards(found, [-1, 5, -1], [-1, 5, 5], ENDS_WELL)
    assert found[1][:6].tolist() == [1, 1, 1, 1, 1, 0]


def test_a_success_on_the_step_after_the_last_action_counts(tmp_path, task):
    path = episodes_file(tmp_path, {"success": [0, 0, 0, 1]}, {"success": [0, 0, 0, 0]})
    assert_rewards(labels(task, path, prior_labels="flags"), ENDS_WELL, FAILED)


def test_a_piece_before_a_gap_has_no_outcome_and_no_number_of_its_own(tmp_path, task):
    cuts = ({"cut_at_gap": is_cut} for is_cut in (False, True, False, False))
    found = labels(task, episodes_file(tmp_path, *cuts), prior_successes=(1,))
    assert_rewards(found, UNKNOWN, FAILED, ENDS_WELL, UNKNOWN)
    assert found[1][3:9].tolist() == [1, 1, 1, 1, 1, 0]


def test_the_operators_button_is_a_success_too(tmp_path, task):
    infos = [{"succeed": False, "next.success": step == 2} for step in range(3)]
    path = episodes_file(tmp_path, {"infos": infos})
    assert_rewards(labels(task, path, prior_labels="flags"), ENDS_WELL)


def test_flat_arrays_with_a_flag_for_each_episode(tmp_path, task):
    rows = {name: np.zeros((6, 1)) for name in ("observations", "next_observations", "actions")}
    np.savez(tmp_path / "a.npz", **rows, timeouts=[0, 0, 1] * 2, success=[False, True])
    assert_rewards(labels(task, str(tmp_path / "a.npz"), prior_labels="flags"), FAILED, ENDS_WELL)


def test_a_spreadsheet_with_the_flag_in_one_row_keeps_the_last_action(tmp_path, task):
    rows = [f"{e};0,5;0,1;{'TRUE' if (e, t) == (1, 0) else ''}" for e in (0, 1) for t in range(3)]
    (tmp_path / "a.csv").write_text("\n".join(["Episode;obs_0;action_0;Success", *rows]))
    assert_rewards(
        labels(task, str(tmp_path / "a.csv"), prior_labels="flags"), [NAN] * 2, ENDS_WELL
    )


def test_each_source_has_its_own_kind(tmp_path, task):
    paths = tuple(episodes_file(tmp_path, {}, name=f"{index}.npy") for index in range(4))
    found = labels(task, paths, prior_labels=("none", "ends_in_success", "successes", "failures"))
    assert_rewards(found, UNKNOWN, ENDS_WELL, [5] * 3, FAILED)


def test_listed_successes_are_counted_before_any_subset(tmp_path, task):
    path = episodes_file(tmp_path, {}, {}, {}, {})
    assert_rewards(labels(task, path, prior_successes=(1, 3), prior_first=0.5), UNKNOWN, ENDS_WELL)


def test_a_task_that_states_its_lowest_reward_needs_no_setting(tmp_path, task):
    task = dataclasses.replace(task, task_info=dataclasses.replace(task.task_info, min_reward=-1.0))
    found = labels(
        task, episodes_file(tmp_path, {}), prior_successes=(0,), prior_success_rewards=None
    )
    assert_rewards(found, [-1, -1, 0])


def test_successes_get_a_classifiers_rewards_if_the_environment_does(tmp_path, task):
    settings = dataclasses.replace(task.settings, reward_classifier="success.npz")
    task = dataclasses.replace(task, settings=settings)
    assert_rewards(labels(task, episodes_file(tmp_path, {}), prior_successes=(0,)), [0, 0, 1])


@pytest.mark.parametrize(
    ("stored", "settings", "message"),
    [
        ({}, {"prior_labels": "flags"}, "has no `success`"),
        ({}, {"prior_labels": "rewards"}, "has none"),
        ({"rewards": UNKNOWN}, {"prior_labels": "rewards"}, "all of those are empty"),
        ({"rewards": [0, np.inf, 0]}, {"prior_labels": "rewards"}, "infinite at step 1"),
        ({"success": "yes"}, {"prior_labels": "flags"}, "must be true or false"),
        ({}, {"prior_successes": (0, 1)}, "names episode 1"),
        ({}, {"prior_successes": (-1,)}, "names episode -1"),
        ({}, {"prior_labels": ("none", "flags")}, "one for each"),
        ({}, {"prior_labels": "successes", "prior_success_rewards": None}, "prior_success_rewards"),
        ({}, {"prior_labels": "successes", "prior_rewards": False}, "drops every label"),
    ],
)
def test_refusals(tmp_path, task, stored, settings, message):
    with pytest.raises(InputError, match=message):
        labels(task, episodes_file(tmp_path, stored), **settings)
