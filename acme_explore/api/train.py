"""`train` and `finetune`: check a request, launch its nodes, and write the run's summary."""

import contextlib
import errno
import signal
import statistics
import time
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acme_explore.config import sources
from acme_explore.data.prior import Prior
from acme_explore.errors import InputError, RunInterrupted
from acme_explore.report.display import Display
from acme_explore.report.loggers import check_loggers, open_loggers
from acme_explore.report.quiet import LibraryOutput
from acme_explore.report.recorder import Recorder
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.prepare import Prepared, Request, prepare, replay_bytes
from acme_explore.runtime.storage.restore import Resume, resumes
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.system.checks import check_machine
from acme_explore.runtime.system.interrupt import Interrupt

if TYPE_CHECKING:
    from acme_explore.runtime.status import RunStatus

LAUNCH_TYPES = ("local_mp", "local_mt", "single")


def train(
    source: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | Path,
    launch: str = "local_mp",
    actors: int | None = None,
    resume: Resume = False,
) -> dict[str, Any]:
    """Trains an agent and returns the contents of `summary.json`.

    Args:
      source: A preset's name, or a YAML file.
      overrides: Settings to change, such as `{"seed": 1}`.
      out: The run folder.
      launch: `local_mp` (a process per node), `local_mt` (a thread per node) or `single`.
      actors: Short for the setting `actors`.
      resume: Continues the run in `out` from its newest checkpoint. `"auto"` does so if `out`
        holds a run, and starts one otherwise.

    Raises:
      InputError: The input was refused. No node was started and no run was changed.
      RunFailed: A node raised, died or hung.
      RunInterrupted: Ctrl-C or SIGTERM stopped the run, after it had saved.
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
    launch: str = "local_mp",
    actors: int | None = None,
    resume: Resume = False,
) -> dict[str, Any]:
    """Trains on a new task, with the settings of `run` as changed by `overrides`.

    The earlier run's experience is added to the prior data, unlabeled, and its pre-trained skills
    are reused. Every model that was trained on its rewards starts afresh. The other arguments and
    the result are as for `train`.
    """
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


def run_request(request: Request) -> dict[str, Any]:
    """Checks a request, locks its folder, trains, and returns the summary."""
    launched_at = time.monotonic()
    with contextlib.ExitStack() as cleanup:
        output = cleanup.enter_context(LibraryOutput())
        display = cleanup.enter_context(Display(output.terminal))
        prepared = prepare_unclaimed(request, display, cleanup)
        claim(request, cleanup)
        if is_finished(request, prepared):
            display.say("This run has finished. To train on, raise max_steps.")
            return request.folder.read_summary()
        # Under `single` standard output stays on the terminal, for a debugger.
        output.move_to(request.folder.log("launcher"), release_stdout=request.launch == "single")
        return run_prepared(request, prepared, display, Interrupt(), launched_at)


def prepare_unclaimed(
    request: Request, display: Display, cleanup: contextlib.ExitStack
) -> Prepared:
    """Checks a request without creating anything. `cleanup` holds a resumed run's lock."""
    if request.resume:  # Locks first, since a live run would change the files being read.
        request.folder.read_config()
        cleanup.enter_context(request.folder.claimed())
    prepared = prepare(request, display.show_activity)
    check_loggers(prepared.experiment.config.run)
    check_machine(prepared.experiment.config.run, request.launch, request.cluster)
    return prepared


def claim(request: Request, cleanup: contextlib.ExitStack) -> None:
    """Creates and locks the folder of a new run. `cleanup` holds the lock."""
    if not request.resume:
        cleanup.enter_context(request.folder.claimed())
        request.folder.check_unused()  # Another run may have used it since the first check.


def is_finished(request: Request, prepared: Prepared) -> bool:
    at_the_end = prepared.start.step == prepared.experiment.config.run.max_steps
    return at_the_end and request.folder.read_summary().get("status") == "finished"


def run_prepared(
    request: Request, prepared: Prepared, display: Display, interrupt: Interrupt, launched_at: float
) -> dict[str, Any]:
    """Trains in a locked folder, and returns the summary, which a failed run writes too."""
    from acme_explore.runtime.status import RunStatus

    folder, config = request.folder, prepared.experiment.config
    loggers = open_loggers(config, folder.path, prepared.start.step)
    with interrupt.catching():
        try:
            folder.write_config(config, prepared.origin)
            recorder = Recorder(
                folder.metrics, loggers, display, config.run, prepared.start.step, launched_at
            )
        except OSError as error:
            raise InputError(_cannot_write(folder, error)) from error
        folder.summary.unlink(missing_ok=True)
        run_status = RunStatus(folder, recorder, interrupt)
        for line in _describe_run(request, prepared):
            run_status.announce(line)
        run_status.set_aside(prepared.start.damaged)
        display.show_activity("starting nodes")
        try:
            _launch(request, prepared, run_status)
        except KeyboardInterrupt:
            interrupt.signal_number = interrupt.signal_number or signal.SIGINT
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                run_status.fail("launcher", _cannot_write(folder, error))
            else:
                advice = "`acme-explore doctor` checks the installation."
                run_status.fail("launcher", traceback.format_exc() + advice)

        summary = recorder.summary(run_status.status, str(run_status.failure or "") or None)
        try:
            with contextlib.closing(recorder):
                folder.write_summary(summary)
        except OSError as error:
            run_status.fail("launcher", _cannot_write(folder, error))
    if run_status.failure:
        raise run_status.failure
    if not run_status.finished:
        raise RunInterrupted(interrupt.signal_number or signal.SIGINT, summary)
    return summary


def _cannot_write(folder: RunFolder, error: OSError) -> str:
    return f"Cannot write to {folder.path}: {error.strerror}. Make room there, or move the folder."


def _launch(request: Request, prepared: Prepared, run_status: "RunStatus") -> None:
    if request.launch == "single":
        from acme_explore.runtime import single

        single.run(prepared.experiment, prepared.prior, run_status)
    else:
        from acme_explore.runtime.distributed import supervisor

        supervisor.run(prepared, request.cluster, run_status, threaded=request.launch == "local_mt")


def _describe_run(request: Request, prepared: Prepared) -> list[str]:
    experiment, prior = prepared.experiment, prepared.prior
    run, names = experiment.config.run, experiment.config.prior.sources
    labelers = f", labelers={run.labelers}" if experiment.agent_spec.labelers else ""
    lines = [
        f"Training {run.method} on {experiment.config.task.env} for {run.max_steps:,} steps "
        f"({request.launch}, seed={run.seed}, actors={run.actors}{labelers}). "
        f"Replay takes {replay_bytes(experiment) / 1e6:,.1f} MB."
    ]
    if prior:
        lines += _describe_prior(prior, prepared)
    elif names:
        lines.append(f"This method uses no prior data, so {', '.join(names)} is not read.")
    if not experiment.checkpoint and run.earlier_runs:
        lines += _describe_stages(prepared)
    if request.resume:
        none_yet = "" if experiment.checkpoint else ": the run stopped before its first checkpoint"
        lines.append(f"Resuming from step {prepared.start.step:,}{none_yet}.")
    return lines


def _describe_stages(prepared: Prepared) -> Iterator[str]:
    from acme_explore.runtime.warm_start import reused_stages

    experiment = prepared.experiment
    run, reused = experiment.config.run.earlier_runs[-1], reused_stages(experiment)
    for name in (stage.model.name for stage in experiment.agent_spec.stages):
        if name in reused:
            yield f"Reusing the {name} of {run}."
        else:
            yield f"Pre-training the {name}, since {run} has none to reuse at these settings."


def _describe_prior(prior: Prior, prepared: Prepared) -> Iterator[str]:
    experiment = prepared.experiment
    labels = "with true labels" if experiment.agent_spec.reads_prior_labels else "unlabeled"
    labels += "" if experiment.agent_spec.prior_spec.reads_actions else " and without actions"
    names = experiment.config.prior_names
    for name, shard, share in zip(names, prior.shards, prior.shares, strict=True):
        portion = f", for {share:.0%} of prior transitions" if len(prior.shards) > 1 else ""
        yield (
            f"Prior data: {shard.transitions:,} transitions in {shard.episodes:,} episodes from "
            f"{name}, {labels}{portion}."
        )
        if shard.clipped:
            yield (
                f"{shard.clipped:,} of its {shard.transitions * shard.action_size:,} action values "
                "are outside the environment's bounds, and are clipped. See prior_action_range."
            )
    if prior.transitions > experiment.prior_capacity:
        is_fixed = experiment.agent_spec.holds_prior_episodes
        held = "some episodes, sampled once" if is_fixed else "a changing window of it"
        yield f"That is more than prior_memory_mb, so the learner holds {held}."
