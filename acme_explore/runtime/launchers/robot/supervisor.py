"""Runs the learner beside a robot, restarts it if it is lost, and decides when the run ends."""

import dataclasses
import threading
import time
from collections.abc import Callable

from acme_explore.runtime.launchers.robot.control_loop import ControlLoop
from acme_explore.runtime.launchers.robot.learner_process import LearnerProcess
from acme_explore.runtime.launchers.robot.relay import LEARNER, ROBOT, Relay
from acme_explore.runtime.launchers.robot.remote import RemoteRobot
from acme_explore.runtime.launchers.robot.warm_up import clone_of, recorded_shards
from acme_explore.runtime.prepare import Prepared
from acme_explore.runtime.silence import describe_hang
from acme_explore.runtime.status import SAVE_SECONDS, RunStatus, is_well_formed
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.storage.checkpoints import env_steps_of, list_checkpoints
from acme_explore.runtime.storage.restore import find_resume_point
from acme_explore.runtime.transport.client import Command, NodeEvent
from acme_explore.runtime.transport.interface import COMMITTED, CONTROL, REPORTS
from acme_explore.utils.deadlines import TICK_SECONDS

_LAST_STEPS_SECONDS = 8.0  # How long the last checkpoint waits for the robot's last chunk.
_TELLING_SECONDS = 3.0  # For a robot on another host to hear that the run is over.


def run(
    prepared: Prepared,
    remote: RemoteRobot | None,
    run_status: RunStatus,
    abandon: Callable[[], None],
) -> None:
    """Trains until `run_status` ends the run. Unless the robot is `remote`, it runs here.

    Another thread calls `abandon` if the environment hangs where no signal can unwind it.
    """
    supervisor = _Supervisor(prepared, run_status)
    if remote:
        remote.connect(supervisor.relay.answer_robot)
        supervisor.run()
        supervisor.await_robot(_TELLING_SECONDS)
        return

    thread = threading.Thread(target=supervisor.run, name="supervisor", daemon=True)

    def abandon_once_saved() -> None:
        thread.join()
        abandon()

    loop = ControlLoop(prepared.experiment, supervisor.relay.answer_robot, run_status.interrupt)
    thread.start()
    try:
        loop.run(abandon_once_saved)
        if loop.failure and not loop.uplink.is_working:
            report = {"kind": NodeEvent.FAILED, "node": ROBOT, "traceback": loop.failure}
            supervisor.relay.put(REPORTS, Bundle(report))
        thread.join()
    finally:  # A second Ctrl-C does not wait for the checkpoint.
        supervisor.is_cancelled = True
        thread.join(_LAST_STEPS_SECONDS)
    supervisor.read_reports()


class _Silence:
    """Counts in ticks, so that no time passes while this process is suspended."""

    def __init__(self) -> None:
        self._seconds, self._requests = 0.0, 0

    def tick(self, requests: int) -> float:
        """Returns the seconds for which a node's count of requests has not changed."""
        self._seconds = (self._seconds + TICK_SECONDS) * (requests == self._requests)
        self._requests = requests
        return self._seconds


class _Supervisor:
    def __init__(self, prepared: Prepared, run_status: RunStatus) -> None:
        shards = recorded_shards(prepared.experiment, prepared.recorded)
        clone = clone_of(shards, prepared.experiment.task.spec) if shards else None
        self.relay = Relay(prepared.experiment, prepared.origin["id"], clone)
        self.is_cancelled = False
        self._experiment, self._prior = prepared.experiment, prepared.prior
        self._settings, self._run_status = prepared.experiment.config.run, run_status
        self._robot_has_stopped = False
        self._robots_silence, self._seconds_stopping = _Silence(), 0.0

    def run(self) -> None:
        """Runs one learner after another, each from the newest checkpoint, until the run ends."""
        run_status, restarts = self._run_status, 0
        try:
            while details := self._run_learner():
                if is_used_up := restarts == self._settings.max_restarts:
                    details += f"\nIt has used up max_restarts={restarts}."
                if is_used_up or run_status.command():
                    return run_status.fail(LEARNER, details)
                restarts += 1
                run_status.log(LEARNER, details)
                start = find_resume_point(self._experiment, run_status.folder)
                run_status.begin_again(LEARNER, start)
                self._experiment = dataclasses.replace(
                    self._experiment, checkpoint=start.checkpoint
                )
                self.relay.begin_generation(self._experiment)
        except Exception as error:
            run_status.fail_launcher(error)
        finally:
            self.relay.status = self.relay.status or run_status.status
            self._release_saved_steps()

    def await_robot(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._robot_has_stopped and time.monotonic() < deadline:
            time.sleep(TICK_SECONDS)
            self.read_reports()

    def read_reports(self) -> None:
        for report in filter(is_well_formed, self.relay.take_reports()):
            if report["kind"] == NodeEvent.FAILED:
                is_robot = report["node"] == ROBOT
                self._run_status.fail(report["node"], report["traceback"], can_save=is_robot)
                self._robot_has_stopped |= is_robot
            elif report["kind"] == NodeEvent.EXITED:
                self._robot_has_stopped = True
                if not self._run_status.command() and not self.relay.status:
                    self._run_status.interrupt.stop()  # Its own host got the signal.
            else:
                self._run_status.handle(report)

    def _run_learner(self) -> str | None:
        """Returns what happened to the learner if it was lost, or None once the run is over."""
        run_status, silence = self._run_status, _Silence()
        with LearnerProcess(self._experiment, self._prior, self.relay.answer_learner) as learner:
            while not self.is_cancelled:
                time.sleep(TICK_SECONDS)
                has_ended = not learner.process.running  # Its last report has then arrived.
                self.read_reports()
                if self._direct() is Command.EXIT:
                    break
                if has_ended:
                    return learner.process.describe_exit()
                seconds = silence.tick(learner.requests)
                if message := describe_hang(self._settings, run_status.started, seconds):
                    learner.process.log_stacks()
                    return message
        return None

    def _direct(self) -> Command | None:
        """Tells the robot and the learner what the run's status asks of them, and returns that."""
        run_status, relay = self._run_status, self.relay
        patience = self._settings.node_timeout
        if self._robots_silence.tick(relay.robots_requests) > patience and not run_status.command():
            details = f"It has not been heard for {patience:.0f} s. Check its host and the network."
            run_status.fail(ROBOT, details, can_save=True)
            self._robot_has_stopped = True
        relay.put(COMMITTED, Bundle({"number": run_status.committed}))
        self._release_saved_steps()
        if not (command := run_status.command()):
            return None
        relay.status = relay.status or run_status.status
        self._seconds_stopping += TICK_SECONDS
        if self._robot_has_stopped or self._seconds_stopping > _LAST_STEPS_SECONDS:
            relay.put(CONTROL, Bundle({"command": command}))
        if self._seconds_stopping > _LAST_STEPS_SECONDS + SAVE_SECONDS:
            run_status.fail(LEARNER, f"It did not save within {SAVE_SECONDS:.0f} s.")
        return command

    def _release_saved_steps(self) -> None:
        """The oldest checkpoint counts, since a run falls back on it if a newer one is damaged."""
        if self._run_status.finished:
            self.relay.saved_steps = self._settings.max_steps
        elif checkpoints := list_checkpoints(self._experiment.folder):
            self.relay.saved_steps = env_steps_of(checkpoints[0])
