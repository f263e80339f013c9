"""A run keeps its spaces, and refuses an environment in which they have changed."""

import json

import gymnasium
import numpy as np
import pytest
import unusual
from gymnasium import spaces

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.runtime.storage.stored_task import (
    SPACES_FILE,
    as_stored,
    check_spaces_file,
    keep_spaces,
    reopened_task,
    stored_task,
)

SETTINGS = TaskSettings(f"{__name__}:edited", max_episode_steps=7)
CODE = {}  # Stands for the environment's source, which a user edits between two commands.


def edited():
    return CODE["make"]()


def box(*shape, limit=1, dtype=np.float32):
    return spaces.Box(0, limit, shape, dtype)


def with_spaces(observations=None, actions=None, **attributes):
    def make():
        env = unusual.Still(observations, actions, info={})
        vars(env).update(attributes)
        return env

    return make


def flattened(*keys):
    make = with_spaces(spaces.Dict([(key, box(2)) for key in keys]))
    return lambda: gymnasium.wrappers.FlattenObservation(make())


def task_of(make):
    CODE["make"] = make
    return load_task(SETTINGS)


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        (with_spaces(actions=box(2)), with_spaces(actions=box(2, limit=50)), r"\(50.0, 50.0\)"),
        (with_spaces(box(2)), with_spaces(box(2, limit=1000)), "bounds of the observations"),
        (with_spaces(box(2, 3)), with_spaces(box(3, 2)), "shapes"),
        (with_spaces(box(1, 1, 3)), with_spaces(box(1, 1, 3, limit=255, dtype="u1")), "images"),
        (
            with_spaces(spaces.Dict(a=box(1), b=box(2))),
            with_spaces(spaces.Dict(a=box(2), b=box(1))),
            "shapes",
        ),
        (flattened("speed", "place"), flattened("place", "speed"), "FlattenObservation"),
        (with_spaces(action_names=["x", "y"]), with_spaces(action_names=["y", "x"]), "names"),
    ],
)
def test_a_change_is_refused_and_the_stored_spaces_stay(tmp_path, before, after, change):
    keep_spaces(tmp_path, trained := task_of(before))
    assert reopened_task(tmp_path, SETTINGS).episode_steps == 7
    with pytest.raises(InputError, match=change):
        as_stored(tmp_path, task_of(after))
    with pytest.raises(InputError, match=change):
        reopened_task(tmp_path, SETTINGS)
    assert repr(stored_task(tmp_path, SETTINGS).spec) == repr(trained.spec)


def test_an_environment_may_not_change_while_a_run_goes_on():
    task = task_of(with_spaces(actions=box(2)))
    CODE["make"] = with_spaces(actions=box(2, limit=50))
    with pytest.raises(InputError, match="than when it was first made"):
        task.make_environment()


def test_a_run_that_kept_less_or_nothing_still_opens(tmp_path):
    task = task_of(with_spaces(box(2)))
    as_stored(tmp_path, task)
    assert stored_task(tmp_path, SETTINGS).spec == task.spec
    keep_spaces(tmp_path, task)
    record = json.loads((tmp_path / SPACES_FILE).read_text())
    del record["declared"]
    (tmp_path / SPACES_FILE).write_text(json.dumps(record))
    as_stored(tmp_path, task)


def test_a_new_run_overwrites_only_a_runs_spaces_file(tmp_path):
    keep_spaces(tmp_path, task_of(with_spaces()))
    check_spaces_file(tmp_path, SETTINGS)
    (tmp_path / SPACES_FILE).write_text('{"parking": 3}')
    with pytest.raises(InputError, match="already holds"):
        check_spaces_file(tmp_path, SETTINGS)
