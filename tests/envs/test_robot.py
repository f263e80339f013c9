"""The last check of a robot's actions, its readings, and who may drive it."""

import contextlib
import os
import signal
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import robots

from acme_explore import InputError, RunFailed
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.robot import Stopped
from acme_explore.envs.task import load_task, open_task, read_task
from acme_explore.errors import NonFiniteError

FULL = np.ones(3, np.float32)


@pytest.fixture
def arm():
    with contextlib.ExitStack() as cleanup:

        def make(readings=(), env="robots:Arm", **settings):
            settings = TaskSettings(env, {"readings": readings}, control_hz=10_000, **settings)
            environment = open_task(settings, cleanup).make_environment()
            environment.reset()
            return environment

        yield make


class Restarting(robots.Arm):
    """Ends at its second step, and resets itself. `gives` is where the final observation goes."""

    gives = None

    def step(self, action):
        final, *rest = super().step(action)
        if len(self.sent) < 2:
            return final, *rest
        first, info = self.reset()
        info |= {"final_obs": final} if self.gives == "info" else {}
        return final if self.gives == "observation" else first, 1.0, True, False, info


def wrapped(**kwargs):
    return gymnasium.Wrapper(robots.Robot(**kwargs))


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


@pytest.mark.parametrize("reading", [3.4e38, -(2**31), 999_999, 32_767])
def test_a_wild_reading_gives_no_step(arm, reading):
    environment = arm([[0, 0, 200], [0, 0, reading]])
    environment.step(FULL)  # Beyond the bounds, as real sensors are.
    with pytest.raises(NonFiniteError, match="observation"):
        environment.step(FULL)


@pytest.mark.parametrize(("scale", "recorded"), [(1e7, None), (1e3, 90.0)])
def test_a_wild_first_reading_is_judged_by_the_bounds_and_the_data(scale, recorded):
    settings = TaskSettings("robots:Arm", {"scale": 0, "offset": 90 * scale}, control_hz=10)
    with contextlib.ExitStack() as cleanup, pytest.raises(NonFiniteError, match="observation"):
        environment = open_task(settings, cleanup).make_environment()
        environment.guard.limits = recorded and {"largest_reading": np.array(recorded)}
        environment.reset()


def test_a_wild_reward_gives_no_step_but_a_prize_does(arm):
    environment = arm()
    environment.step(FULL)
    environment.raw.reward = 1000.0
    assert environment.step(FULL).reward == 1000
    environment.raw.reward = -(2.0**31)
    with pytest.raises(NonFiniteError, match="reward"):
        environment.step(FULL)


@pytest.mark.parametrize("gives", [None, "info", "observation"])
def test_a_robot_that_resets_itself_must_give_its_final_observation(arm, gives):
    environment = arm(env=f"{__name__}:Restarting")
    environment.raw.gives = gives
    halfway = environment.step(FULL).observation[1:]
    if gives:
        assert environment.step(FULL).observation[1:] == pytest.approx((halfway + 180) / 2)
    else:
        with pytest.raises(InputError, match="resets itself"):
            environment.step(FULL)
    assert "reset" not in vars(environment.raw)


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


@pytest.mark.parametrize(
    ("use", "env", "hz", "calls"),
    [
        (load_task, "robots:Robot", 10, []),
        (read_task, "robots:Robot", 10, []),
        (read_task, "robots:Robot", None, []),
        (load_task, f"{__name__}:wrapped", 10, ["made"]),
    ],
)
def test_a_robot_in_use_is_not_parked_under_other_settings(tmp_path, use, env, hz, calls):
    other = TaskSettings(env, {"diary": str(tmp_path / "diary")}, control_hz=hz)
    with contextlib.ExitStack() as cleanup:
        open_task(TaskSettings("robots:Arm", control_hz=10), cleanup)
        with pytest.raises(InputError, match="in use by another command"):
            use(other)
    assert robots.calls(tmp_path / "diary") == calls


def test_robots_are_told_apart_by_their_names(arm):
    arm(robot_name="left"), arm(robot_name="right")
    with pytest.raises(InputError, match="robot_name=left"):
        arm(env=f"{__name__}:Restarting", robot_name="left")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_until_the_robot_is_parked(number, request):
    # A shell's background job starts with SIGINT ignored.
    done, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with pytest.raises((SystemExit, KeyboardInterrupt)), contextlib.ExitStack() as cleanup:
        task = open_task(TaskSettings("robots:Arm", control_hz=10), cleanup)
        task.only_environment.raw.close = lambda: done.append(signal.raise_signal(number))
    assert done


def test_no_step_starts_once_another_thread_has_parked_the_robot():
    with contextlib.ExitStack() as cleanup:
        task = open_task(TaskSettings("robots:Arm", control_hz=10), cleanup)
        (environment := task.make_environment()).reset()
        task.only_environment.park()
        with pytest.raises(Stopped):
            environment.step(FULL)


def test_a_robot_in_a_daemon_thread_is_closed_when_python_exits(tmp_path):
    code = f"""
import contextlib, sys, threading
sys.path.append({os.path.dirname(robots.__file__)!r})
from acme_explore.envs.task import TaskSettings, open_task
def drive():
    with contextlib.ExitStack() as cleanup:
        open_task(TaskSettings("robots:Robot", {{"diary": "diary"}}, control_hz=10), cleanup)
        is_open.set()
        threading.Event().wait()
is_open = threading.Event()
threading.Thread(target=drive, daemon=True).start()
is_open.wait(60)
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, timeout=120)
    assert robots.calls(tmp_path / "diary") == ["made", "closed"]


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
