"""Entries, axes and named values of the data come out in the environment's order."""

import numpy as np
import pytest
from data_helpers import all_rows
from gymnasium import spaces
from pytest import approx
from stating import box, image, source_of, task_of, valid

from acme_explore import InputError

PARTS = {"speed": np.float32([7, 8]), "place": np.float32([1, 2, 3])}
SPACE = spaces.Dict([("speed", box(2)), ("place", box(3))])
JOINTS = "hip", "knee", "toe"
PICTURE = np.arange(5 * 6 * 3, dtype=np.uint8).reshape(5, 6, 3)


def first(prior, field="observation"):
    return getattr(all_rows(prior), field)[0].tolist()


@pytest.mark.parametrize("keys", [None, ("place", "speed"), ("speed", "place")])
def test_entries_are_joined_as_the_environment_joins_them(keys):
    source = source_of(PARTS | ({} if keys else {"observation": np.zeros(5)}))
    flat, nested = task_of("flattened", observations=SPACE), task_of(observations=SPACE)
    assert first(valid(flat, source, prior_observation_keys=keys)) == [7, 8, 1, 2, 3]
    assert first(valid(nested, source, prior_observation_keys=keys)) == [1, 2, 3, 7, 8]


@pytest.mark.parametrize("key", ["{}", "_index_{}"], ids=["d3rlpy", "minari"])
def test_the_parts_of_a_tuple_are_joined_by_their_numbers(key):
    parts = {key.format(index): np.float32([index]) for index in range(12)}
    space = spaces.Tuple([box(1)] * 12)
    for task in task_of("flattened", observations=space), task_of(observations=box(12)):
        prior = valid(task, source_of(parts))
        assert first(prior) == list(range(12)) and not prior.warnings

    task = task_of("flattened", observations=spaces.Dict([("z", space), ("a", box(1))]))
    assert first(valid(task, source_of({"a": np.float32([12]), "z": parts}))) == list(range(13))
    prior = valid(task_of(actions=box(12)), source_of(np.zeros(2), parts))
    assert first(prior, "action") == approx(np.arange(12) / 100, abs=1e-6)


def test_an_order_that_is_only_guessed_is_a_warning():
    (warning,) = valid(task_of(observations=box(5)), source_of(PARTS)).warnings
    assert "sorted order (place, speed)" in warning and "prior_observation_keys" in warning
    (warning,) = valid(task_of(observations=SPACE), source_of(np.zeros(5))).warnings
    assert "sorted order (place, speed)" in warning and "with observation_keys" in warning
    stated = task_of(settings={"observation_keys": ("speed", "place")}, observations=SPACE)
    assert not valid(stated, source_of(np.zeros(5))).warnings


def test_an_images_channels_are_put_where_the_environment_has_them():
    channels_first, pixels = PICTURE.transpose(2, 0, 1), {"pixels": True}
    for task, stored, expected in [
        (task_of(observations=image(5, 6, 3)), channels_first, PICTURE / 255),
        (task_of(observations=image(3, 5, 6)), PICTURE, channels_first / 255),
        (task_of(observations=image(5, 6, 3)), channels_first[None], PICTURE / 255),
        (task_of(settings=pixels, observations=image(5, 6, 3)), channels_first, PICTURE),
        (task_of("flattened", observations=image(5, 6, 3)), channels_first, PICTURE),
    ]:
        prior = valid(task, source_of(stored))
        assert first(prior) == approx(expected.ravel()) and "are moved" in prior.warnings[0]


def test_a_transposed_entry_is_refused():
    task = task_of(observations=box(2, 3), actions=box(2, 3))
    assert not valid(task, source_of(np.zeros((1, 2, 3)), np.zeros(6))).warnings
    with pytest.raises(InputError, match=r"`observation` has shape \(3, 2\)"):
        valid(task, source_of(np.zeros((3, 2)), np.zeros(6)))
    with pytest.raises(InputError, match=r"`action` has shape \(3, 2\)"):
        valid(task, source_of(np.zeros(6), np.zeros((3, 2))))
    with pytest.raises(InputError, match=r"`observation/place` has shape \(2,\)"):
        valid(task_of(observations=SPACE), source_of({"place": np.zeros(2), "speed": np.zeros(3)}))


def joints(*names):
    """Returns data in which the hip is 1, the knee 2 and the toe 3."""
    values = np.float32([JOINTS.index(name) + 1 if name in JOINTS else 0 for name in names])
    return source_of(values, values, value_names={"observation": names, "action": names})


def test_named_values_are_taken_in_the_environments_order():
    sizes = {"observations": box(3), "actions": box(3)}
    task = task_of(**sizes, observation_names=JOINTS, action_names=list(JOINTS))
    for source in joints("toe", "hip", "knee"), joints("toe", "tail", "hip", "knee"):
        prior = valid(task, source)
        assert first(prior) == [1, 2, 3]
        assert first(prior, "action") == approx([0.01, 0.02, 0.03], abs=1e-6)
    assert len(valid(task, joints(*JOINTS), joints("toe", "hip", "knee")).shards) == 2
    with pytest.raises(InputError, match="are named knee, hip, tail, and those of"):
        valid(task, joints("knee", "hip", "tail"))
    assert "matched by position" in valid(task, joints("x", "y", "z")).warnings[0]

    by_key = {"toe": np.float32([3]), "hip": np.float32([1]), "knee": np.float32([2])}
    task = task_of(observations=box(3), observation_names=JOINTS[::-1])
    assert first(valid(task, source_of(by_key))) == [3, 2, 1]
    task = task_of(observations=spaces.Dict(dict.fromkeys(JOINTS, box(1))), actions=box(3))
    assert first(valid(task, joints("toe", "hip", "knee"))) == [1, 2, 3]


@pytest.mark.parametrize("names", [{0: "left", 1: "right"}, ["left", "right"], len])
def test_an_attribute_that_does_not_name_the_values_is_left_alone(names):
    assert task_of(actions=spaces.Discrete(2), action_names=names).declared.action_names == ()


def test_a_flattened_choice_is_one_hot():
    space = spaces.Dict([("speed", box(2)), ("gear", spaces.Discrete(3))])
    source = source_of({"gear": np.float32([0, 1, 0]), "speed": PARTS["speed"]})
    assert first(valid(task_of("flattened", observations=space), source)) == [7, 8, 0, 1, 0]


def test_sources_in_different_orders_are_refused_if_the_environment_states_none():
    task = task_of(observations=box(3), actions=box(3))
    assert not valid(task, joints(*JOINTS), joints(*JOINTS)).warnings
    with pytest.raises(InputError, match="has hip, knee, that of object:b has knee, hip"):
        valid(task, joints(*JOINTS), joints("knee", "hip", "toe"))
