"""Runs the robot on its own computer, for a learner on another host."""

import contextlib
import functools
import signal

from acme_explore.config.cluster import Cluster
from acme_explore.config.settings import Config
from acme_explore.envs.checks import check_new_run
from acme_explore.envs.task import open_task
from acme_explore.errors import InputError, RunFailed, RunInterrupted
from acme_explore.report.display import Display
from acme_explore.report.streams import LibraryOutput
from acme_explore.runtime.configure import settle
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.launchers.robot.control_loop import ControlLoop
from acme_explore.runtime.launchers.robot.relay import LEARNER, ROBOT
from acme_explore.runtime.launchers.robot.remote import connection_to, with_learners_reduction
from acme_explore.runtime.storage.restore import Resume, check_leave
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.system import exiting
from acme_explore.runtime.system.interrupt import Interrupt


def run(
    config: Config, cluster: Cluster, folder: RunFolder, resume: Resume, key: str
) -> dict[str, str]:
    """Runs the control loop until the run ends, and returns its `status`. Raises as `train` does.

    On this host, `folder` gets only the robot's log and its unsaved steps.
    """
    interrupt = Interrupt()
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(folder.claimed_for_robot())
        check_leave(folder, resume)
        output = cleanup.enter_context(LibraryOutput())
        output.move_to(folder.log(ROBOT), release_stdout=True)  # A reset may ask for a person.
        display = cleanup.enter_context(Display(output.terminal))
        check = functools.partial(check_new_run, settings=config.task, seconds=0)
        task = open_task(config.task, cleanup, None if resume else check)
        head = cluster.address(cluster.head), cluster.ports[0]
        exchange = connection_to(*head, config, task, folder.path.name, key)
        if task.spec.cameras:
            display.show_activity("waiting for the learner to encode its data")
            task = with_learners_reduction(task, exchange, config.run.node_timeout)
        experiment = Experiment(settle(config, "single", task), task, folder.path)

        def exit_while_stuck() -> None:
            display.say(f"error: {loop.failure or 'The environment hangs.'}")
            if exiting.is_command():
                display.__exit__()
                exiting.exit_now(1)

        with interrupt.catching():
            loop = ControlLoop(experiment, exchange, interrupt)
            display.show_activity(f"running the robot for the learner at {cluster.endpoint()}")
            loop.run(exit_while_stuck)
    if loop.failure:
        raise InputError(loop.failure) if loop.uplink.is_refused else RunFailed(ROBOT, loop.failure)
    if loop.uplink.status == "failed":
        raise RunFailed(LEARNER, f"The run folder on '{cluster.head}' has the cause.")
    if loop.uplink.status != "finished":
        raise RunInterrupted(interrupt.signal_number or signal.SIGTERM, {})
    return {"status": "finished"}
