"""What the validator refuses, for training and the `data` commands alike, and what it lets pass."""

import dataclasses

import numpy as np
import pydantic
import pytest
import stating as toys
from data_helpers import open_source
from stating import source_of, stating, task_of, valid

import acme_explore
from acme_explore import InputError
from acme_explore.config.settings import PriorSettings
from acme_explore.data.loading import load_valid_prior
from acme_explore.utils import given

STILL = np.zeros(2)
DAMAGE = "`reward` lacks a chunk. Copy it again."


def slid(actions, scale=1.0, **stated):
    """Returns an episode of a slider that has no limit, with observations in units of `scale`."""
    places = np.cumsum([STILL, *actions], axis=0) / 50
    return stating([{"observations": scale * places, "actions": actions}], **stated)


def command(function, source, overrides=None, **options):
    with given.providing({"object:logs": source}):
        return function("object:logs", overrides, **options)


WANDERING = np.random.default_rng(0).uniform(-1, 1, (200, 2))
REFUSED = {
    "lacks a chunk": (source_of(STILL, damage=(DAMAGE,)), {}),
    "prior_action_range": (source_of(STILL, [5.0, 0.0]), {}),
    "beyond the bounds of stating:Slider: `observation": (slid(WANDERING, 1000), {}),
    "30 steps a second.*Set control_hz=30": (source_of(STILL, rate_hz=30), {"control_hz": 10}),
    "takes 15 with .* Set control_hz=60": (
        source_of(STILL, rate_hz=30),
        {"control_hz": 30, "action_repeat": 2},
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_training_and_the_commands_refuse_alike_and_a_resumed_run_goes_on(tmp_path, cause):
    source, settings = REFUSED[cause]
    task = task_of(settings=settings)
    with pytest.raises(InputError, match=cause) as refusal:
        valid(task, source, step_seconds=60)
    report = command(acme_explore.inspect_data, source, settings, env="stating:Slider")
    assert not report["fits"] and str(refusal.value).partition(": ")[2] in report["misfit"]
    with pytest.raises(InputError, match=cause):
        command(acme_explore.import_data, source, settings, env="stating:Slider", out=tmp_path)
    resumed = valid(task, source, resumed=True, step_seconds=60)
    assert "A new run would be refused" in resumed.warnings[0]


def test_damage_needs_no_environment_to_show(tmp_path):
    source = source_of(STILL, damage=(DAMAGE,))
    report = command(acme_explore.inspect_data, source)
    assert report["warnings"] == [f"`train` refuses this: {DAMAGE}"]
    with pytest.raises(InputError, match="lacks a chunk"):
        command(acme_explore.import_data, source, out=tmp_path)


def test_a_refusal_stays_in_the_cache_that_a_resumed_run_filled(tmp_path):
    arrays = {"observations": np.zeros((9, 2)), "actions": np.full((9, 2), 3.0)}
    np.savez(tmp_path / "a.npz", **arrays, timeouts=np.arange(9) == 8, notes=np.zeros(2))
    settings = PriorSettings(str(tmp_path / "a.npz"))
    resumed = load_valid_prior(settings, task_of(), labeled=False, resumed=True)
    assert any("Left out" in warning for warning in resumed.warnings)
    with pytest.raises(InputError, match="100% of the action values"):
        load_valid_prior(settings, task_of(), labeled=False)


def test_an_unmarked_reset_is_a_warning_with_its_row():
    time = np.arange(300) % 100
    states = np.stack([time / 100, np.sin(time / 10)], axis=1)
    source = stating([{"observations": states, "actions": WANDERING.repeat(2, 0)[:299]}])
    (warning,) = valid(task_of(), source).warnings
    assert "unmarked reset: episode 0, step 99 (row 99); episode 0, step 199" in warning


def test_a_few_actions_may_overshoot_and_many_only_with_a_stated_range():
    assert valid(task_of(), slid(1.1 * WANDERING)).shards[0].clipped > 20
    with pytest.raises(InputError, match="To clip the actions"):
        valid(task_of(), slid(1.3 * WANDERING))
    assert valid(task_of(), slid(1.3 * WANDERING), prior_action_range=(-1, 1)).shards[0].clipped
    hand = task_of(actions=toys.box(40))
    with pytest.raises(InputError, match=r"`action\[39\]` is 255"):
        valid(hand, source_of(STILL, np.append(np.zeros(39), 255)))


def test_bounds_that_the_environment_leaves_too_refuse_nothing():
    far = slid(np.ones((200, 2)))  # Random steps stay within the bounds.
    assert not valid(task_of(clips=False), far, step_seconds=60).warnings
    with pytest.raises(InputError, match="widen the environment's observation_space"):
        valid(task_of(clips=True), far, step_seconds=60)


def test_one_wild_reading_is_a_warning():
    states = np.zeros((201, 2))
    states[7, 1] = 1e6
    source = stating([{"observations": states, "actions": WANDERING}])
    (warning,) = valid(task_of(), source).warnings
    assert "A few observations lie beyond the bounds" in warning


def test_rates_agree_within_what_a_file_can_state():
    def at(*rates):
        return (source_of(STILL, rate_hz=rate) for rate in rates)

    assert not valid(task_of(settings={"control_hz": 30}), *at(29.4, 30, None)).warnings
    assert not valid(task_of(settings={"control_hz": 7, "action_repeat": 3}), *at(2)).warnings
    with pytest.raises(InputError, match="object:a has 30 steps a second and object:b has 10"):
        valid(task_of(), *at(30, 10))


def test_a_robot_on_another_host_is_compared_by_what_it_declares():
    own = task_of(settings={"control_hz": 10}, action_names=["x", "y"])
    adapter = pydantic.TypeAdapter(type(own.declared))
    sent = adapter.validate_json(adapter.dump_json(own.declared))
    task = dataclasses.replace(own, settings=dataclasses.replace(own.settings, env="absent:Arm"))
    task = dataclasses.replace(task, declared=sent)
    named = source_of(STILL, [0.25, 0.5], value_names={"action": ("y", "x")})
    assert valid(task, named, step_seconds=60).shards[0].actions[0].tolist() == [0.5, 0.25]
    with pytest.raises(InputError, match="beyond the bounds of absent:Arm"):
        valid(task, slid(WANDERING, 1000), step_seconds=60)


@pytest.mark.parametrize("settings", [{}, {"first_visit_done": True}])
def test_no_command_moves_a_users_environment(tmp_path, settings):
    toys.CALLS.clear()
    env = "stating:GoalSlider"
    assert command(acme_explore.inspect_data, slid(WANDERING), settings, env=env)["fits"]
    assert not command(acme_explore.inspect_data, slid(WANDERING, 1000), settings, env=env)["fits"]
    with pytest.raises(InputError, match="may be a robot"):
        acme_explore.inspect_data("random", settings, env=env)
    with pytest.raises(InputError, match="may be a robot"):
        acme_explore.import_data("random", settings, env=env, out=tmp_path)
    assert not toys.CALLS


def test_an_import_keeps_the_rate_and_the_names_in_their_new_order(tmp_path):
    named = source_of(STILL, [0.25, 0.5], rate_hz=30, value_names={"action": ("y", "x")})
    changes = {"prior_flatten": True, "env_kwargs": {"action_names": ["x", "y"]}}
    command(acme_explore.import_data, named, changes, env="stating:Slider", out=tmp_path)
    copy = open_source(tmp_path)
    assert (copy.rate_hz, tuple(copy.value_names["action"])) == (30, ("x", "y"))
    assert next(copy.episodes()).columns["action"][0].tolist() == [0.5, 0.25]
