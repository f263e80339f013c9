"""The order of a robot's calls as a run ends, beside a learner that never answers."""

import contextlib
import os
import signal
import threading
import time
import types

import numpy as np
import pytest
import robots
from helpers import CORRIDOR

from acme_explore.config import sources
from acme_explore.envs import robot
from acme_explore.envs.task import open_task
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.launchers.robot.control_loop import ControlLoop
from acme_explore.runtime.launchers.robot.relay import Relay
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.interface import EVALUATIONS, weights_table

POLICY = {"layer_0": {"w": np.zeros((1, 2), np.float32), "b": np.zeros(2, np.float32)}}


class Lab:
    """A control loop. `after(call, count, event)` runs `event` as that call of the robot ends."""

    def __init__(self, folder, cleanup, parks=True, **settings):
        self.diary, self.in_use = folder / "diary", folder / "robot/in_use"
        own = {"env": "robots:Robot", "env_kwargs": {"diary": str(self.diary), "parks": parks}}
        own |= {"method": "online", "control_hz": 200, "max_steps": 25, "eval_episodes": 0}
        config = resolve(sources.read_source(str(CORRIDOR)), own | settings)
        experiment = Experiment(config, open_task(config.task, cleanup), folder)
        self.relay, self.interrupt = Relay(experiment, "1"), Interrupt()
        self.relay.put(weights_table("policy"), Bundle({"step": 0}, POLICY))
        self.loop = ControlLoop(experiment, self.relay.answer_robot, self.interrupt)
        self._robot = experiment.task.only_environment.raw.unwrapped

    def after(self, call, count, event):
        write = self._robot._write

        def write_and_act(name, **details):
            write(name, **details)
            if name == call and robots.calls(self.diary).count(call) == count:
                event()

        self._robot._write = write_and_act

    def finish(self):
        self.relay.status = "finished"

    def run(self):
        with self.interrupt.catching():
            self.loop.run(lambda: None)
        return robots.calls(self.diary)[1:]


@pytest.fixture
def lab(tmp_path):
    with contextlib.ExitStack() as cleanup:
        yield lambda **settings: Lab(tmp_path, cleanup, **settings)


EPISODE = ["reset", *["step"] * 20]
TRAINING = [*EPISODE, *EPISODE[:6]]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGTSTP, signal.SIGQUIT])
@pytest.mark.parametrize(
    ("call", "before"), [("step", EPISODE[:3]), ("reset", [*EPISODE, "reset"])]
)
def test_only_close_follows_a_signal(lab, request, number, call, before):
    handler = signal.signal(number, signal.SIG_DFL)  # A background job inherits SIGQUIT ignored.
    request.addfinalizer(lambda: signal.signal(number, handler))
    run = lab()
    run.after(call, 2, lambda: os.kill(os.getpid(), number))
    assert run.run() == [*before, "closed"]
    assert not run.loop.failure and not run.in_use.exists()


def test_the_robot_is_closed_after_its_last_step_without_waiting_for_the_learner(lab):
    run = lab()
    run.after("closed", 1, run.finish)
    assert run.run() == [*TRAINING, "closed"]


def test_the_robot_waits_at_rest_for_the_last_evaluation(lab):
    run = lab(eval_episodes=1)
    run.after("reset", 3, lambda: run.relay.put(EVALUATIONS, Bundle({"step": 25}, POLICY)))
    run.after("closed", 1, run.finish)
    assert run.run() == [*TRAINING, "reset", *EPISODE, "closed"]


def test_a_stale_action_ends_the_episode(lab, monkeypatch):
    class SuspendedTime:
        monotonic, sleep, lost = time.monotonic, time.sleep, 0

        @classmethod
        def time(cls):
            now = time.time() + cls.lost
            cls.lost = 60 * (robots.calls(run.diary).count("step") >= 3)
            return now

    run = lab(max_steps=5)
    monkeypatch.setattr(robot, "time", SuspendedTime)
    run.after("closed", 1, run.finish)
    assert run.run() == [*EPISODE[:4], *EPISODE[:3], "closed"]


def test_a_step_during_which_the_process_was_suspended_gives_a_stale_action(lab, monkeypatch):
    lost = []
    later = types.SimpleNamespace(**vars(time) | {"time": lambda: time.time() + sum(lost)})
    monkeypatch.setattr(robot, "time", later)
    run = lab(max_steps=5)
    run.after("step", 3, lambda: (lost.append(60), signal.raise_signal(signal.SIGCONT)))
    run.after("closed", 1, run.finish)
    assert run.run() == [*EPISODE[:4], *EPISODE[:3], "closed"]


def test_a_robot_that_could_not_be_parked_fails_the_run_even_after_a_signal(lab):
    run = lab(parks=False)
    run.after("step", 2, run.interrupt.stop)
    run.run()
    assert "may not be parked" in run.loop.failure and run.in_use.exists()


def test_the_robot_is_closed_before_a_failure_is_handed_over(lab):
    run, threads = lab(), []
    run.after("step", 2, lambda: 1 / 0)
    run.after("closed", 1, lambda: threads.extend(each.name for each in threading.enumerate()))
    assert run.run() == [*EPISODE[:3], "closed"]
    assert "uplink" in threads and "ZeroDivisionError" in run.loop.failure
