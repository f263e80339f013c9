"""The last check of a robot's actions, its readings, and who may drive it."""

import contextlib
import os
import signal

import numpy as np
import pytest
import robots

from acme_explore import InputError, RunFailed
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task, open_task
from acme_explore.errors import NonFiniteError

FULL = np.ones(3, np.float32)


@pytest.fixture
def arm(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with contextlib.ExitStack() as cleanup:

        def make(readings=(), **settings):
            kwargs = {"readings": readings}
            settings = TaskSettings("robots:Arm", kwargs, control_hz=10_000, **settings)
            environment = open_task(settings, cleanup).make_environment()
            environment.reset()
            return environment

        yield make


def test_actions_change_no_faster_than_stated_and_the_one_sent_is_reported(arm):
    environment = arm(max_action_change=(5.0, 10.0, 0.5))
    for action in FULL, FULL, -FULL:
        environment.step(action)
    assert np.array(environment.raw.sent).tolist() == [[5, 10, 0.5], [10, 20, 1], [5, 10, 0.5]]
    assert environment.limited == pytest.approx([5 / 180, 10 / 180, 0])


def test_after_an_operator_the_change_is_measured_from_the_operators_action(arm):
    environment = arm(max_action_change=5.0)
    environment.raw.operators_action = np.float32([-90, 90, 0])
    environment.step(FULL)
    environment.step(FULL)
    assert environment.raw.sent[1] == pytest.approx([-85, 95, 1])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_action_that_is_not_finite_is_never_sent(arm, value):
    environment = arm()
    with pytest.raises(NonFiniteError, match="not sent"):
        environment.step(np.float32([0, value, 0]))
    assert not environment.raw.sent


@pytest.mark.parametrize("reading", [3.4e38, -(2**31), 999_999])
def test_a_wild_reading_gives_no_step(arm, reading):
    environment = arm([[0, 0, 900], [0, 0, reading]])
    environment.step(FULL)  # Beyond the bounds, as real sensors are.
    with pytest.raises(NonFiniteError, match="observation"):
        environment.step(FULL)


@pytest.mark.parametrize("change", [-1.0, (1.0, 2.0), float("nan")])
def test_a_limit_that_cannot_be_is_refused(arm, change):
    with pytest.raises(InputError, match="each of the action's 3 values"):
        arm(max_action_change=change)


def test_a_robot_in_use_is_not_even_made_again_until_it_is_free(tmp_path):
    settings = TaskSettings("robots:Robot", {"diary": str(tmp_path / "diary")}, control_hz=10)
    with contextlib.ExitStack() as cleanup:
        open_task(settings, cleanup)
        with pytest.raises(InputError, match="in use by another command"):
            load_task(settings)
    load_task(settings)
    assert robots.calls(tmp_path / "diary") == ["made", "closed"] * 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP])
def test_a_signal_closes_a_robot_that_a_users_program_holds(tmp_path, number):
    settings = TaskSettings("robots:Robot", {"diary": str(tmp_path / "diary")}, control_hz=10)
    before = signal.signal(number, signal.SIG_DFL)
    with pytest.raises((SystemExit, KeyboardInterrupt)), contextlib.ExitStack() as cleanup:
        open_task(settings, cleanup)
        os.kill(os.getpid(), number)
    assert signal.signal(number, before) == signal.SIG_DFL
    assert robots.calls(tmp_path / "diary") == ["made", "closed"]


def test_a_close_that_raises_is_a_failure(tmp_path):
    kwargs = {"diary": str(tmp_path / "diary"), "parks": False}
    with pytest.raises(RunFailed, match=r"(?s)may not be parked.*brake is stuck"):
        load_task(TaskSettings("robots:Robot", kwargs, control_hz=10))
