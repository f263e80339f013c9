"""`train` and `finetune`: check a request, launch its nodes, and write the run's summary."""

import contextlib
import signal
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acme_explore.api.run_description import describe_run
from acme_explore.config import sources
from acme_explore.errors import InputError, RunInterrupted
from acme_explore.report.display import Display
from acme_explore.report.recorder import MetricsLogger, Recorder, check_loggers, open_loggers
from acme_explore.report.streams import LibraryOutput
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.prepare import Prepared, Request, prepare
from acme_explore.runtime.storage.best import BestPolicyKeeper
from acme_explore.runtime.storage.restore import Resume, resumes
from acme_explore.runtime.storage.run_folder import RunFolder, classifier_digest
from acme_explore.runtime.storage.stored_task import check_spaces_file, keep_spaces
from acme_explore.runtime.system.checks import check_machine
from acme_explore.runtime.system.exiting import logging_crashes, showing_crashes
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.utils.installation import DEFAULT_LAUNCH, require_launchpad
from acme_explore.utils.seeds import own_global_generators

if TYPE_CHECKING:
    from acme_explore.runtime.status import RunStatus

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


def finetune(
    run: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | Path,
    launch: str = DEFAULT_LAUNCH,
    actors: int | None = None,
    resume: Resume = False,
) -> dict[str, Any]:
    """Trains on a new task, with the settings of `run` as changed by `overrides`.

    The earlier run's experience is added to the prior data, unlabeled, and its pre-trained skills
    are reused. Every model that was trained on its rewards starts afresh. The other arguments and
    the result are as for `train`.
    """
    check_launch_type(launch)
    earlier, folder, overrides = RunFolder(run), RunFolder(out), dict(overrides or {})
    if resumes(resume, folder):
        folder.read_config()
        return train(folder.config, overrides, out=out, launch=launch, actors=actors, resume=True)
    config = resolve(earlier.read_config(), {})
    added: dict[str, Any] = {"from_run": [*config.run.earlier_runs, earlier.path]}
    if weights := config.prior.prior_weights:
        added["prior_weights"] = [*weights, statistics.mean(weights)]
    return train(earlier.config, added | overrides, out=out, launch=launch, actors=actors)


def check_launch_type(launch: str) -> None:
    if launch not in LAUNCH_TYPES:
        raise InputError(f"Unknown launch type '{launch}'. Use one of {', '.join(LAUNCH_TYPES)}.")
    if launch != "single":
        require_launchpad(f"--launch {launch}", "Here, use --launch single.")


def run_request(request: Request) -> dict[str, Any]:
    """Checks a request, locks its folder, trains, and returns the summary."""
    launched_at = time.monotonic()
    with contextlib.ExitStack() as cleanup:
        output = cleanup.enter_context(LibraryOutput())
        display = cleanup.enter_context(Display(output.terminal))
        with showing_crashes(output.terminal):
            prepared = prepare_unclaimed(request, display, cleanup)
        claim(request, prepared, cleanup)
        if is_finished(request, prepared):
            display.say("This run has finished. To train on, raise max_steps.")
            return request.folder.read_summary()
        # Standard output stays on the terminal for a debugger, or for a robot's operator.
        is_here = request.launch == "single" or bool(prepared.experiment.task.only_environment)
        output.move_to(request.folder.log("launcher"), release_stdout=is_here)
        return run_prepared(request, prepared, display, Interrupt(), launched_at)


def prepare_unclaimed(
    request: Request, display: Display, cleanup: contextlib.ExitStack
) -> Prepared:
    """Checks a request without creating anything.

    `cleanup` holds a resumed run's lock, and a robot's environment.
    """
    if request.resume:  # Locks first, since a live run would change the files being read.
        request.folder.read_config()
        cleanup.enter_context(request.folder.claimed())
    prepared = prepare(request, display.show_activity, cleanup)
    check_loggers(prepared.experiment.config.run)
    check_machine(prepared.experiment.config.run, request.launch, request.cluster)
    return prepared


def claim(request: Request, prepared: Prepared, cleanup: contextlib.ExitStack) -> None:
    """Creates and locks the folder of a new run. `cleanup` holds the lock."""
    if request.resume:
        return
    task, path = prepared.experiment.task, request.folder.path
    check_spaces_file(path, task.settings)
    cleanup.enter_context(request.folder.claimed())
    request.folder.check_unused()  # Another run may have used it since the first check.
    keep_spaces(path, task)


def is_finished(request: Request, prepared: Prepared) -> bool:
    at_the_end = prepared.start.step == prepared.experiment.config.run.max_steps
    return at_the_end and request.folder.read_summary().get("status") == "finished"


def run_prepared(
    request: Request,
    prepared: Prepared,
    display: Display,
    interrupt: Interrupt,
    launched_at: float,
    more_loggers: Sequence[MetricsLogger] = (),
) -> dict[str, Any]:
    """Trains in a locked folder, and returns the summary, which a failed run writes too."""
    from acme_explore.api.run_ending import RunEnding
    from acme_explore.runtime.status import RunStatus, describe_disk_error

    folder, config = request.folder, prepared.experiment.config
    loggers = [*open_loggers(config, folder.path, prepared.start.step), *more_loggers]
    # Environments close after the summary is written, since closing can crash or hang too.
    with interrupt.catching(), contextlib.ExitStack() as cleanup:
        try:
            if not prepared.experiment.multi_seed:  # Seeds share one process, and its handler.
                cleanup.enter_context(logging_crashes(folder.log("launcher")))
            folder.write_config(config, prepared.origin)
            loggers.insert(0, BestPolicyKeeper(folder.path, classifier_digest(config)))
            recorder = Recorder(
                folder.metrics, loggers, display, config.run, prepared.start.step, launched_at
            )
        except OSError as error:
            if problem := describe_disk_error(folder, error):
                raise InputError(problem) from error
            raise
        folder.summary.unlink(missing_ok=True)
        run_status = RunStatus(folder, recorder, interrupt)
        ending = RunEnding(prepared.experiment, run_status, recorder)
        for line in describe_run(request, prepared):
            run_status.announce(line)
        run_status.set_aside(prepared.start.skipped)
        display.show_activity("starting nodes")
        try:
            _launch(request, prepared, run_status, cleanup, ending.abandon)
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


def _launch(
    request: Request,
    prepared: Prepared,
    run_status: "RunStatus",
    cleanup: contextlib.ExitStack,
    abandon: Callable[[], None],
) -> None:
    if prepared.experiment.config.task.control_hz:
        from acme_explore.runtime.launchers.robot import supervisor as robot_supervisor

        robot_supervisor.run(prepared, request.robot, run_status, abandon)
    elif request.launch == "single":
        from acme_explore.runtime.launchers import single

        single.run(prepared.experiment, prepared.prior, run_status, cleanup, abandon)
    else:
        from acme_explore.runtime.launchers.launchpad import supervisor

        threaded = request.launch == "local_mt"
        supervisor.run(prepared, request.cluster, run_status, threaded=threaded, key=request.key)
