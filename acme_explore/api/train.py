"""`train`, and the whole course of a run, which `fit` and `train_seeds` share.

1. `Training.prepare` checks the request, loads its task and data, and locks the run folder.
2. `Training.run` opens the run's records, and has a launcher run the nodes under the supervisor.
3. `_Ending` writes the summary, however the run has ended.
"""

import contextlib
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from acme_explore.api.report import read_verdicts
from acme_explore.api.run_description import describe_run
from acme_explore.config import sources
from acme_explore.errors import InputError, RunInterrupted
from acme_explore.report.display import Display
from acme_explore.report.recorder import MetricsLogger, Recorder, check_loggers, open_loggers
from acme_explore.report.streams import LibraryOutput
from acme_explore.runtime.prepare import Prepared, Request, prepare
from acme_explore.runtime.storage.best import BestPolicyKeeper
from acme_explore.runtime.storage.restore import Resume, resumes, saved_step
from acme_explore.runtime.storage.run_folder import RunFolder, classifier_digest
from acme_explore.runtime.storage.stored_base import keep_base
from acme_explore.runtime.storage.stored_task import check_spaces_file, keep_spaces
from acme_explore.runtime.system import exiting
from acme_explore.runtime.system.checks import check_machine
from acme_explore.runtime.system.exiting import logging_crashes, showing_crashes
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.utils.installation import DEFAULT_LAUNCH, require_launchpad
from acme_explore.utils.seeds import own_global_generators

if TYPE_CHECKING:
    from acme_explore.runtime.experiment import Experiment
    from acme_explore.runtime.status import RunStatus
    from acme_explore.runtime.supervisor import Supervisor

LAUNCH_TYPES = ("local_mp", "local_mt", "single")


@own_global_generators()
def train(
    source: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | Path,
    launch: str = DEFAULT_LAUNCH,
    actors: int | None = None,
    resume: Resume = False,
) -> dict[str, Any]:
    """Trains an agent and returns the contents of `summary.json`.

    Args:
      source: A preset's name, or a YAML file.
      overrides: Settings to change, such as `{"seed": 1}`.
      out: The run folder.
      launch: `local_mp` (a process per node), `local_mt` (a thread per node) or `single`.
        The default is `local_mp` where Launchpad is installed, and `single` elsewhere.
        With `control_hz` it has no effect.
      actors: Short for the setting `actors`.
      resume: Continues the run in `out` from its newest checkpoint. `"auto"` does so if `out`
        holds a run, and starts one otherwise.

    Raises:
      InputError: The input was refused. No node was started and no run was changed.
      RunFailed: A node raised, died or hung.
      RunInterrupted: Ctrl-C, SIGTERM or SIGHUP stopped the run, after it had saved.
    """
    check_launch_type(launch)
    changes = sources.plain({**(overrides or {}), **({} if actors is None else {"actors": actors})})
    folder = RunFolder(out)
    return run_request(Request(str(source), changes, folder, launch, resumes(resume, folder)))


def check_launch_type(launch: str) -> None:
    if launch not in LAUNCH_TYPES:
        raise InputError(f"Unknown launch type '{launch}'. Use one of {', '.join(LAUNCH_TYPES)}.")
    if launch != "single":
        require_launchpad(f"--launch {launch}", "Here, use --launch single.")


def run_request(request: Request) -> dict[str, Any]:
    """Trains, unless the run has finished already, and returns the summary."""
    with Training() as training:
        if unfinished := training.prepare([request]):
            return training.run(unfinished[0])
    return request.folder.read_summary()


class ReadyRun(NamedTuple):
    """A run that has passed every check, and whose folder is locked."""

    request: Request
    prepared: Prepared


class Training(contextlib.ExitStack):
    """The context of a call that trains. It holds the terminal, the folders' locks and a robot.

    Attributes:
      interrupt: Stops every run of the call.
    """

    def __enter__(self) -> "Training":
        self._began, self.interrupt = time.monotonic(), Interrupt()
        with contextlib.ExitStack() as opening:
            self._output = opening.enter_context(LibraryOutput())
            self.display = opening.enter_context(Display(self._output.terminal))
            self.push(opening.pop_all())
        return self

    def prepare(
        self,
        requests: Sequence[Request],
        check_together: Callable[[Sequence[Prepared]], None] = lambda runs: None,
        keep_stdout: bool = False,
    ) -> list[ReadyRun]:
        """Returns the runs that have steps left. No folder is made until every check has passed.

        Libraries' output then goes to the first run's log. With `keep_stdout`, what the user's own
        code prints does not.
        """
        with showing_crashes(self._output.terminal):
            runs = [ReadyRun(request, self._check(request)) for request in requests]
        check_together([run.prepared for run in runs])
        for run in runs:
            self._claim(*run)
        if not (unfinished := [run for run in runs if not _is_finished(*run)]):
            self.display.say("This run has finished. To train on, raise max_steps.")
            return []
        request, prepared = unfinished[0]
        # Standard output stays on the terminal for a debugger, or for a robot's operator.
        is_here = request.launch == "single" or bool(prepared.experiment.task.only_environment)
        self._output.move_to(request.folder.log("launcher"), release_stdout=keep_stdout or is_here)
        return unfinished

    def run(
        self,
        run: ReadyRun,
        more_loggers: Sequence[MetricsLogger] = (),
        display: Display | None = None,
    ) -> dict[str, Any]:
        """Trains, and returns the summary. Raises as `train` does, once that is written."""
        # These load JAX, which a request that is refused early does not need.
        from acme_explore.runtime.status import RunStatus, describe_disk_error
        from acme_explore.runtime.supervisor import Supervisor

        (request, prepared), display = run, display or self.display
        experiment, folder, start = prepared.experiment, request.folder, prepared.start
        config, interrupt = experiment.config, self.interrupt
        loggers = [*open_loggers(config, folder.path, start.step), *more_loggers]
        # Environments close after the summary is written, since closing can crash or hang too.
        with interrupt.catching(), contextlib.ExitStack() as cleanup:
            try:
                if not experiment.multi_seed:  # Seeds share one process, and its handler.
                    cleanup.enter_context(logging_crashes(folder.log("launcher")))
                folder.write_config(config, prepared.origin)
                if prepared.continuation:
                    prepared.continuation.copy_to(folder.path)
                loggers.insert(0, BestPolicyKeeper(folder.path, classifier_digest(config)))
                recorder = Recorder(
                    folder.metrics, loggers, display, config.run, start.step, self._began
                )
            except OSError as error:
                if problem := describe_disk_error(folder, error):
                    raise InputError(problem) from error
                raise
            folder.summary.unlink(missing_ok=True)
            run_status = RunStatus(folder, recorder, interrupt)
            ending = _Ending(experiment, run_status, recorder)
            for line in describe_run(request, prepared):
                run_status.announce(line)
            run_status.set_aside(start.skipped)
            display.show_activity("starting nodes")
            try:
                _launch(run, Supervisor(experiment, run_status), cleanup, ending.abandon)
            except KeyboardInterrupt:
                interrupt.stop()
            except Exception as error:
                run_status.fail_launcher(error)
            summary = ending.write_summary()
        if run_status.failure:
            raise run_status.failure
        if not run_status.finished:
            raise RunInterrupted(interrupt.signal_number or signal.SIGINT, summary)
        return summary

    def _check(self, request: Request) -> Prepared:
        if request.resume:  # Locks first, since a live run would change the files being read.
            request.folder.read_config()
            self.enter_context(request.folder.claimed())
        prepared = prepare(request, self.display.show_activity, self)
        check_loggers(prepared.experiment.config.run)
        check_machine(prepared.experiment.config.run, request.launch, request.cluster)
        return prepared

    def _claim(self, request: Request, prepared: Prepared) -> None:
        """Creates and locks the folder of a new run."""
        if request.resume:
            return
        task, path = prepared.experiment.task, request.folder.path
        check_spaces_file(path, task.settings)
        self.enter_context(request.folder.claimed())
        request.folder.check_unused()  # Another run may have used it since the first check.
        keep_spaces(path, task)
        keep_base(prepared.experiment.config, path)


def _is_finished(request: Request, prepared: Prepared) -> bool:
    at_the_end = prepared.start.step == prepared.experiment.config.run.max_steps
    return at_the_end and request.folder.read_summary().get("status") == "finished"


def _launch(
    run: ReadyRun,
    supervisor: "Supervisor",
    cleanup: contextlib.ExitStack,
    abandon: Callable[[], None],
) -> None:
    """Returns when the run has ended. Only the launcher that it needs is imported."""
    request, prepared = run
    if prepared.experiment.config.task.control_hz:
        from acme_explore.runtime.launchers.robot import launcher as robot

        robot.run(supervisor, prepared, request.robot, abandon)
    elif request.launch == "single":
        from acme_explore.runtime.launchers import single

        single.run(supervisor, prepared.prior, cleanup, abandon)
    else:
        from acme_explore.runtime.launchers.launchpad import launcher as launchpad

        threaded = request.launch == "local_mt"
        launchpad.run(
            supervisor, prepared.prior, request.cluster, threaded=threaded, key=request.key
        )


class _Ending:
    """Ends a launch once, from whichever thread gets there first."""

    def __init__(
        self, experiment: "Experiment", run_status: "RunStatus", recorder: Recorder
    ) -> None:
        self._experiment, self._run_status, self._recorder = experiment, run_status, recorder
        self._summary: dict[str, Any] = {}
        self._is_abandoned = False

    def write_summary(self) -> dict[str, Any]:
        """Writes the summary and closes the records, on the first call. Returns the summary."""
        if self._summary:
            return self._summary
        status, config = self._run_status, self._experiment.config
        self._summary = self._recorder.summary(status.status, str(status.failure or "") or None)
        self._summary |= {
            "saved_step": saved_step(self._experiment),
            "method": config.run.method,
            "auto_reason": config.choice.reason if config.choice else None,
            "device_kind": status.device_kind,
            "verdicts": read_verdicts(status.folder) if status.status == "finished" else [],
        }
        for write in lambda: status.folder.write_summary(self._summary), self._recorder.close:
            try:
                write()
            except OSError as error:
                status.fail_launcher(error)
        return self._summary

    def abandon(self) -> None:
        """Ends the run while its own thread is stuck in native code, and the process if it may.

        A user's program or notebook is ended only by a signal that would have killed it anyway.
        """
        status, step = self._run_status, self.write_summary()["saved_step"]
        status.interrupt.poll()
        may_exit = exiting.is_command() or status.interrupt.ends_process
        if not self._is_abandoned:
            self._is_abandoned = True
            saved = "has no checkpoint" if step is None else f"is saved at step {step:,}"
            then = "the process ends here" if may_exit else "only SIGTERM can end this process"
            if status.failure:
                status.announce(f"error: {status.failure}")
            status.announce(
                f"The run {saved}, and its status is {status.status}. The call that hangs "
                f"cannot be interrupted, so {then}."
            )
        if may_exit:
            self._recorder.display.__exit__()  # It gives the terminal its cursor back.
            exiting.exit_now(self._exit_code())

    def _exit_code(self) -> int:
        status = self._run_status
        if status.failure:
            return 1
        if status.finished and exiting.is_command():
            return 0
        return 128 + (status.interrupt.signal_number or signal.SIGINT)
