"""What a new run refuses, and a stored run does not: an unknown time limit, and a flat image."""

import functools

import numpy as np
import pytest
import unusual
from gymnasium import spaces

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.checks import check_new_run
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError


class Ending(unusual.Still):
    """Ends at step `length`, and has the attributes that it is given."""

    def __init__(self, length=None, terminates=False, observations=None, **attributes):
        super().__init__(observations, info={}, length=length)
        vars(self).update(attributes, terminates=terminates)

    def step(self, action):
        observation, reward, _, ends, info = super().step(action)
        return observation, reward, ends and self.terminates, ends and not self.terminates, info


class Parked(Ending):
    def reset(self, **arguments):
        pytest.fail("A robot must not be tried out.")


def settings_of(kwargs, **settings):
    name = "Parked" if "control_hz" in settings else "Ending"
    return TaskSettings(f"{__name__}:{name}", kwargs, **settings)


def checked(settings):
    return load_task(settings, functools.partial(check_new_run, settings=settings, seconds=60))


def image(*shape, high=255):
    return {"length": 4, "observations": spaces.Box(0, high, shape, np.uint8)}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (settings_of({}), "did not end within 1,000 steps. Set max_episode_steps"),
        (settings_of({"horizon": 50}), "horizon=50.*max_episode_steps=50"),
        (settings_of({"max_steps": 50, "length": 9, "terminates": True}), "max_episode_steps=50"),
        (settings_of({"length": 4}, control_hz=10), "no time limit. Set max_episode_steps"),
        (settings_of(image(8, 8, 3)), "pixels=true"),
        (settings_of(image(8, 8)), "pixels=true"),
    ],
)
def test_only_a_new_run_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        checked(settings)
    assert load_task(settings).episode_steps == 1000


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        (settings_of({"horizon": 50}, max_episode_steps=70), 70),
        (settings_of({"length": 9}), 1000),
        (settings_of({"length": 9, "terminates": True}), 1000),
        (settings_of({"length": 9, "terminates": True, "max_episode_length": 9}), 1000),
        (settings_of({"length": 9, "horizon": 3}), 1000),  # The horizon of something else.
        (settings_of({"max_episode_length": 100}, control_hz=10), 1000),
        (settings_of(image(3, 3, high=2)), 1000),  # A board.
    ],
)
def test_an_environment_that_ends_its_own_episodes_is_accepted(settings, steps):
    assert checked(settings).episode_steps == steps
