"""`fit`: trains on an environment and data that may be Python objects."""

import contextlib
import functools
import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from acme_explore.api.fit.callbacks import Callback, Callbacks, Logger, adapt_loggers
from acme_explore.api.fit.defaults import default_settings
from acme_explore.api.fit.environments import NamedEnvironment, name_environment, name_robot
from acme_explore.api.fit.run import Run
from acme_explore.api.train import Training, check_launch_type
from acme_explore.config import sources
from acme_explore.config.keys import make_groups
from acme_explore.config.settings import TaskSettings
from acme_explore.data.formats.objects import name_sources
from acme_explore.data.source import Source
from acme_explore.errors import InputError, RunFailed, RunInterrupted
from acme_explore.runtime.prepare import Request
from acme_explore.runtime.storage.best import keep_as_stopped
from acme_explore.runtime.storage.restore import Resume, resumes
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils import given
from acme_explore.utils.seeds import own_global_generators

_NO_FILE = "fit"  # The `source` of a run whose settings came from no preset or file.


@own_global_generators()
def fit(
    env: Any = None,
    prior: Any = None,
    *,
    settings: str | Path | Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    logger: Logger | Mapping[str, Logger] | None = None,
    launch: Literal["single", "local_mp", "local_mt"] = "single",
    resume: Resume = False,
    **overrides: Any,
) -> Run:
    """Trains an agent, and returns the run.

        run = fit(make_env, {"observations": o, "actions": a, "timeouts": t}, max_steps=20_000)
        action = run.policy(observation)

    Args:
      env: A Gymnasium environment, which is copied; a function or class that makes one; or an id.
        With `control_hz`, an environment is not copied, and is closed when the run ends.
      prior: Prior data, which needs no rewards: a dict of arrays with a row for each step, a list
        of episode dicts, a path or a dataset's name, or a list of several of these.
      settings: A mapping, a YAML file or a preset's name. Without a file or a preset, `auto`
        chooses the method, and the networks are small enough for a CPU.
      out: The run folder. By default a new one in `runs/`, named after the time.
      callbacks: Functions that take each evaluation, a dict with `env_steps`, `success` and
        `return`. If one returns True, the run saves and stops, with the policy that it saw.
      logger: An Acme `Logger`, which gets each evaluation with the learner's newest metrics. A dict
        gives a logger each to the rows of `evaluation`, `episode` and `learner`.
      launch: `single` trains in this process. The others need an `env` that can be imported.
      resume: Continues the run in `out`. `"auto"` does so if `out` holds a run.
      **overrides: Settings, such as `max_steps=20_000` or `seed=1`. They outrank `settings`.

    Raises:
      InputError: The input was refused. Nothing was started, and no run was changed.
      RunFailed: The environment or a node raised, died or hung.
      RunInterrupted: Ctrl-C or a kernel's interrupt stopped the run, after it had saved.
      Exception: Whatever a callback raised, after the run has saved.
    """
    check_launch_type(launch)
    if resume is True and out is None:
        raise InputError("resume needs out, the folder of the run to continue.")

    with Training() as training:
        display, interrupt = training.display, training.interrupt
        listener = Callbacks(callbacks, interrupt)
        loggers = [*adapt_loggers(logger, interrupt), listener]
        folder = RunFolder(_new_folder(training) if out is None else out)
        stored = folder.read_config() if resumes(resume, folder) else None
        request, environment, data = _request(
            env, prior, settings, overrides, folder, launch, stored
        )
        training.enter_context(given.providing({**environment.factories, **data}))
        unfinished = training.prepare([request], keep_stdout=True)  # Callbacks may print.
        run = Run(folder, environment if environment.can_be_made_again else None)
        if not unfinished:
            return run
        display.say(f"The run is in {folder.path}")
        listener.on_stop = functools.partial(keep_as_stopped, folder.path)
        try:
            summary = training.run(unfinished[0], loggers)
        except RunFailed:
            if (step := folder.read_summary().get("saved_step")) is not None:
                display.say(
                    f"The run is saved at step {step:,}. Once the cause is mended, call fit again "
                    f"with out={str(folder.path)!r} and resume=True."
                )
            raise
        except RunInterrupted as interruption:
            if not listener.stopped or interrupt.ends_process:
                display.say(
                    f"Interrupted. To go on, call fit again with out={str(folder.path)!r} and "
                    "resume=True. load_run opens what was saved."
                )
                raise
            folder.write_summary(summary := interruption.summary | {"status": "stopped"})
        display.say(_describe_end(summary))
    if listener.error:
        raise listener.error
    return run


def _new_folder(cleanup: contextlib.ExitStack) -> Path:
    """Returns a new folder in `runs/`, which `cleanup` removes only if no run has started in it."""
    runs, name = Path("runs").absolute(), time.strftime("fit-%Y%m%d-%H%M%S")
    if not runs.exists():
        cleanup.callback(_remove_if_empty, runs)
    path, number = runs / name, 1
    try:
        runs.mkdir(exist_ok=True)
        while not _is_made(path):
            number += 1
            path = runs / f"{name}-{number}"
    except OSError as error:
        raise InputError(
            f"Cannot make a run folder in {runs}: {error.strerror}. Give another as out=."
        ) from error
    cleanup.callback(_remove_if_empty, path)
    return path


def _is_made(path: Path) -> bool:
    with contextlib.suppress(FileExistsError):  # Another `fit` began in the same second.
        path.mkdir()
        return True
    return False


def _remove_if_empty(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.rmdir(path)


def _request(
    env: Any,
    prior: Any,
    settings: str | Path | Mapping[str, Any] | None,
    keywords: Mapping[str, Any],
    folder: RunFolder,
    launch: str,
    stored: Mapping[str, Any] | None,
) -> tuple[Request, NamedEnvironment, dict[str, Source]]:
    """Returns the request, with the environment and the data in memory that its settings name."""
    is_file = isinstance(settings, str | os.PathLike)
    if not (is_file or settings is None or isinstance(settings, Mapping)):
        raise InputError("settings must be a mapping, a YAML file or a preset's name.")
    changes = {**(settings if isinstance(settings, Mapping) else {}), **keywords}
    env_in_settings, prior_in_settings = changes.pop("env", None), changes.get("prior")
    env = env_in_settings if env is None else env
    prior = prior_in_settings if prior is None else prior
    data: dict[str, Source] = {}
    if prior is not None:
        changes["prior"], data = name_sources(prior)
    changes = sources.plain(changes)

    if isinstance(settings, str | os.PathLike):
        source = os.fspath(settings)
        values = sources.read_source(source, changes)
    elif stored:
        source, values = stored["origin"]["source"], dict(stored)
    else:
        source, values = _NO_FILE, default_settings(changes)

    environment = NamedEnvironment("")
    if env is not None:
        merged = sources.overridden({**values, **(stored or {})}, changes)
        stated = {key: merged[key] for key in merged if key in ("env_kwargs", "control_hz")}
        (task,), name = make_groups(stated, [TaskSettings]), stored["env"] if stored else ""
        if task.control_hz:
            environment = name_robot(env, task.env_kwargs, name)
        else:
            environment = name_environment(env, task.env_kwargs, launch, name)
        changes["env"] = environment.name
    request = Request(source, changes, folder, launch, bool(stored), values=values)
    return request, environment, data


def _describe_end(summary: Mapping[str, Any]) -> str:
    ended = "Finished" if summary["status"] == "finished" else "A callback stopped the run"
    figures = ("success", "final_success", ".0%"), ("return", "final_return", ",.1f")
    last = [
        f"{name} {summary[key]:{form}}" for name, key, form in figures if summary[key] is not None
    ]
    line = f"{ended} at step {summary['env_steps']:,}, after {summary['wall_seconds']:,.0f} s."
    lines = [f"{line} Last evaluation: {', '.join(last)}." if last else line]
    lines += ["{finding} {evidence} {advice}".format(**each) for each in summary["verdicts"]]
    return "\n".join(lines)
