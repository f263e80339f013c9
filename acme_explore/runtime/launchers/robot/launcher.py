"""Runs the learner beside a robot, which is here or on another host."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.launchers.robot.control_loop import ControlLoop
from acme_explore.runtime.launchers.robot.learner_process import LearnerProcess
from acme_explore.runtime.launchers.robot.relay import LEARNER, ROBOT, Relay
from acme_explore.runtime.launchers.robot.warm_up import clone_of
from acme_explore.runtime.prepare import Prepared, RobotConnection
from acme_explore.runtime.status import is_well_formed
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.storage.checkpoints import env_steps_of, list_checkpoints
from acme_explore.runtime.supervisor import Supervisor
from acme_explore.runtime.transport.client import Command, NodeEvent
from acme_explore.runtime.transport.interface import COMMITTED, CONTROL, REPORTS
from acme_explore.utils.deadlines import TICK_SECONDS

_LAST_STEPS_SECONDS = 8.0  # How long the last checkpoint waits for the robot's last chunk.
_TELLING_SECONDS = 3.0  # For a robot on another host to hear that the run is over.


def run(
    supervisor: Supervisor,
    prepared: Prepared,
    remote: RobotConnection | None,
    abandon: Callable[[], None],
) -> None:
    """Trains until the run ends. Unless the robot is `remote`, it runs in this thread.

    Another thread calls `abandon` if the environment hangs where no signal can unwind it.
    """
    launcher = _RobotLauncher(supervisor, prepared)
    if remote:
        remote.connect(launcher.relay.answer_robot, prepared.experiment.task.reduction)
        launcher.supervise()
        launcher.await_robot(_TELLING_SECONDS)
        return

    thread = threading.Thread(target=launcher.supervise, name="supervisor", daemon=True)

    def abandon_once_saved() -> None:
        thread.join()
        abandon()

    interrupt = supervisor.run_status.interrupt
    loop = ControlLoop(prepared.experiment, launcher.relay.answer_robot, interrupt)
    thread.start()
    try:
        loop.run(abandon_once_saved)
        if loop.failure and not loop.uplink.is_working:
            report = {"kind": NodeEvent.FAILED, "node": ROBOT, "traceback": loop.failure}
            launcher.relay.put(REPORTS, Bundle(report))
        thread.join()
    finally:  # A second Ctrl-C does not wait for the checkpoint.
        supervisor.cancel()
        thread.join(_LAST_STEPS_SECONDS)
    launcher.read_reports()


class _RobotLauncher:
    """The `Launcher` whose only process is the learner. The robot outlasts every generation.

    Nothing ever restarts the robot: whatever happens to it, the run saves and ends.
    """

    def __init__(self, supervisor: Supervisor, prepared: Prepared) -> None:
        clone = clone_of(prepared.recorded, prepared.experiment) if prepared.recorded else None
        self.relay = Relay(prepared.experiment, prepared.origin["id"], clone)
        self._supervisor, self._run_status = supervisor, supervisor.run_status
        self._prior, self._settings = prepared.prior, prepared.experiment.config.run
        self._robot_has_stopped, self._seconds_stopping = False, 0.0

    def supervise(self) -> None:
        """Runs the supervisor. However that ends, the robot learns that the run is over."""
        try:
            self._supervisor.run(self)
        except Exception as error:
            self._run_status.fail_launcher(error)
        finally:
            self.relay.status = self.relay.status or self._run_status.status
            self._release_saved_steps()

    @contextlib.contextmanager
    def start(self, experiment: Experiment) -> Iterator[None]:
        # The robot never reports that it is ready, so only `node_timeout` applies to it.
        self._supervisor.heartbeats.expect([ROBOT, LEARNER])
        self._supervisor.on_loss[ROBOT] = self._lose_robot
        self.relay.begin_generation(experiment)
        with LearnerProcess(experiment, self._prior, self.relay.answer_learner) as self._learner:
            yield

    def poll(self) -> None:
        has_ended = not self._learner.process.running  # Its last report has then arrived.
        self.read_reports()
        for node in self.relay.take_heartbeats():
            self._supervisor.heartbeats.record(node)
        if has_ended:
            self._supervisor.lose(LEARNER, self._learner.process.describe_exit())

    def tell(self, command: Command | None) -> bool:
        """Tells the robot first, and the learner once it has the robot's last steps."""
        self.relay.put(COMMITTED, Bundle({"number": self._run_status.committed}))
        self._release_saved_steps()
        if not command:
            return True
        self.relay.status = self.relay.status or self._run_status.status
        self._seconds_stopping += TICK_SECONDS
        if may_stop := self._robot_has_stopped or self._seconds_stopping > _LAST_STEPS_SECONDS:
            self.relay.put(CONTROL, Bundle({"command": command}))
        return may_stop

    def log_stacks(self, node: str) -> str:
        if node != LEARNER:
            return ""
        self._learner.process.log_stacks()
        return f" Unless it is frozen, its stack is in logs/{LEARNER}.log."

    def await_robot(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._robot_has_stopped and time.monotonic() < deadline:
            time.sleep(TICK_SECONDS)
            self.read_reports()

    def read_reports(self) -> None:
        for report in filter(is_well_formed, self.relay.take_reports()):
            kind = NodeEvent(report["kind"])
            if report["node"] != ROBOT or kind not in (NodeEvent.FAILED, NodeEvent.EXITED):
                self._supervisor.handle(report)
                continue
            self._robot_has_stopped = True
            if kind is NodeEvent.FAILED:
                self._run_status.fail(ROBOT, report["traceback"], can_save=True)
            elif not self._run_status.command() and not self.relay.status:
                self._run_status.interrupt.stop()  # Its own host got the signal.

    def _lose_robot(self, details: str) -> None:
        if not self._run_status.command():
            patience = self._settings.node_timeout
            details = f"It has not been heard for {patience:.0f} s. Check its host and the network."
            self._run_status.fail(ROBOT, details, can_save=True)
            self._robot_has_stopped = True

    def _release_saved_steps(self) -> None:
        """The oldest checkpoint counts, since a run falls back on it if a newer one is damaged."""
        if self._run_status.finished:
            self.relay.saved_steps = self._settings.max_steps
        elif checkpoints := list_checkpoints(self._run_status.folder.path):
            self.relay.saved_steps = env_steps_of(checkpoints[0])
