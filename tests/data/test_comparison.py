"""Data that has the environment's sizes and another meaning, in `data inspect` and in `train`."""

import pickle
import re

import numpy as np
import pytest
from helpers import CORRIDOR, shared_file
from unusual import Arm

import acme_explore
from acme_explore.data.source import no_progress
from acme_explore.data.validate.inspection import describe_ranges
from acme_explore.report.data_picture import is_ours
from acme_explore.runtime.prepare import Request, prepare
from acme_explore.runtime.storage.run_folder import RunFolder


def arm_file(path, observe=lambda values: values, act=lambda values: values):
    """Records an arm that drifts one way, and so goes much further than random steps do."""
    env, rng, episodes = Arm(), np.random.default_rng(0), []
    for _ in range(10):
        actions = rng.normal(10, 15, (50, 2)).clip(-20, 20)
        observations = [env.reset()[0], *(env.step(action)[0] for action in actions)]
        episodes.append({"observations": observe(np.array(observations)), "actions": act(actions)})
    path.write_bytes(pickle.dumps(episodes))
    return path


def findings(path, env, **settings):
    """Returns the warnings of `train`, which are the same once the data is in the cache."""
    overrides = {"env": env, "prior": str(path), **settings}
    request = Request(str(CORRIDOR), overrides, RunFolder(path.parent / "run"), "single", False)
    converted, cached = (prepare(request, no_progress).warnings for _ in range(2))
    assert converted == cached
    return [w.removeprefix(f"{path}: ") for w in cached if w.startswith(str(path))]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, None),
        ({"observe": lambda x: x * [180 / np.pi, 1]}, "another scale .*`observation.0.`"),
        ({"observe": lambda x: x * [1e-3, 1]}, "another scale .*`observation.0.`"),
        ({"observe": lambda x: x * [1, 1000]}, "far from .*`observation.1.`"),
        ({"observe": lambda x: x[:, ::-1] * [1, 0.3]}, "far from .*`observation.0.`"),
        ({"act": lambda a: a / 20}, r"scaled to \[-1, 1\].*`action.0.`.*`action.1.`"),
        ({"act": lambda a: a * [1, 1e-3]}, "within a tenth .*: `action.1.` is -0.02 to 0.02"),
    ],
)
def test_other_units_and_swapped_columns_are_named(tmp_path, change, expected):
    found = findings(arm_file(tmp_path / "arm.pkl", **change), "unusual:Arm")
    assert len(found) == bool(expected) and all(re.search(expected, each) for each in found), found


def test_the_setting_that_a_warning_names_ends_it(tmp_path):
    path = arm_file(tmp_path / "arm.pkl", act=lambda actions: actions / 20)
    assert not findings(path, "unusual:Arm", prior_action_range=[-1, 1])


def test_columns_in_another_order_leave_the_declared_bounds(tmp_path):
    stored = np.load(shared_file("classic_control/expert_pendulum.npz"))
    arrays = {key: stored[key][:1000] for key in ("obs", "actions", "episode_starts")}
    np.savez(tmp_path / "swapped.npz", **arrays | {"obs": arrays["obs"][:, ::-1]})
    cause = r"beyond the bounds of Pendulum-v1: `observation\[0\]`.* -1 to 1"
    with pytest.raises(acme_explore.InputError, match=cause):
        findings(tmp_path / "swapped.npz", "Pendulum-v1")
    report = acme_explore.inspect_data(tmp_path / "swapped.npz", env="Pendulum-v1")
    assert re.search(cause, report["misfit"]) and -1 <= report["ranges"][0]["seen"][0] < 0


def test_each_range_is_printed_beside_the_environments(tmp_path):
    path = arm_file(tmp_path / "arm.pkl")
    rows = acme_explore.inspect_data(path, env="unusual:Arm")["ranges"]
    assert rows[2] == {"name": "action[0]", "data": [-20, 20], "bounds": [-20, 20]}
    assert rows[1]["bounds"] == [None, None] and "seen" not in rows[1]
    assert describe_ranges(rows)[-1].split() == ["action[1]", *["-20", "to", "20"] * 2]
    alone = acme_explore.inspect_data(path)["ranges"]
    assert alone == [{key: row[key] for key in ("name", "data")} for row in rows]


@pytest.mark.parametrize(
    ("name", "env"),
    [
        ("classic_control/expert_pendulum.npz", "pendulum"),
        ("d4rl/antmaze-large-play-v0.hdf5", "antmaze-large-play"),
        ("d4rl/antmaze-medium-diverse-v0.hdf5", "antmaze-medium-diverse"),
        ("d4rl/door-human-v1.hdf5", "adroit-door"),
        ("d4rl/pen-human-v0.hdf5", "adroit-pen"),
        ("d4rl/relocate-human-v1.hdf5", "adroit-relocate"),
        ("her_npz/data_fetch_random_10.npz", "dex-fetch-pickplace"),
        ("her_npz/data_fetch_random_100.npz", "dex-fetch-pickplace"),
        ("dapg/door-v0_demos.pickle", "adroit-door"),
        ("waypoints", "carmaze"),
        ("scripted", "chain/latch"),
    ],
)
def test_the_presets_own_data_raises_no_alarm(name, env):
    source, settings = (shared_file(name), {}) if "/" in name else (name, {"prior_steps": 600})
    report = acme_explore.inspect_data(source, settings, env=env)
    assert report["fits"] and not [w for w in report["warnings"] if "against" in w or "order" in w]


def test_the_gripper_of_real_demonstrations_is_found_to_be_in_metres():
    path = shared_file("her_npz/data_fetch_random_10.npz")
    warnings = acme_explore.inspect_data(path, env="FetchPickAndPlace-v4")["warnings"]
    assert any("`action[3]` is -0.005 to 0.05, against -1 to 1" in each for each in warnings)


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_a_plot_replaces_only_an_earlier_plot(tmp_path, suffix):
    path, picture = arm_file(tmp_path / "arm.pkl"), tmp_path / f"arm.{suffix}"
    acme_explore.inspect_data(path, plot=picture)
    assert is_ours(picture)
    picture.write_bytes(b"drawn by hand")
    with pytest.raises(acme_explore.InputError, match="not a picture from `data inspect`"):
        acme_explore.inspect_data(path, plot=picture)
    assert picture.read_bytes() == b"drawn by hand"
