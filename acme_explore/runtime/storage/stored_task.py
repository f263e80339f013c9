"""spaces.json: the spaces in which a run was trained, whatever its environment says today."""

import json
from pathlib import Path

import numpy as np
import pydantic

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.spaces import Declared
from acme_explore.envs.task import Task, load_task, read_task
from acme_explore.errors import InputError, check_format_version
from acme_explore.specs.task_spec import TaskSpec, is_image
from acme_explore.utils import given
from acme_explore.utils.files import write_atomically

SPACES_FILE = "spaces.json"
FORMAT_VERSION = 1
_SPEC, _DECLARED = pydantic.TypeAdapter(TaskSpec), pydantic.TypeAdapter(Declared)


def check_spaces_file(run: Path, settings: TaskSettings) -> None:
    """Refuses a folder in which a new run would overwrite a spaces.json that is not a run's."""
    if (run / SPACES_FILE).exists():
        try:
            _read(run, settings)
        except InputError:
            raise InputError(f"{run} already holds a {SPACES_FILE}. Choose another out.") from None


def keep_spaces(run: Path, task: Task) -> None:
    record = {
        "format_version": FORMAT_VERSION,
        "spec": _SPEC.dump_python(task.spec, warnings=False),
        "declared": _DECLARED.dump_python(task.declared, warnings=False),
    }
    try:
        write_atomically(run / SPACES_FILE, f"{json.dumps(record)}\n".encode())
    except OSError as error:
        raise InputError(f"Cannot write to {run}: {error.strerror}. Make room there.") from error


def stored_task(run: str | Path, settings: TaskSettings) -> Task:
    """Returns a run's task, of which only `settings`, `spec` and `declared` hold."""
    return _read(run, settings) or read_task(settings)


def reopened_task(run: str | Path, settings: TaskSettings) -> Task:
    """Returns a run's whole task, or `stored_task` for a Python object or a robot."""
    if _is_out_of_reach(settings):
        return stored_task(run, settings)
    task = load_task(settings)
    check_spaces(run, task)
    return task


def check_spaces(run: str | Path, task: Task) -> None:
    """Refuses an environment whose spaces are not the run's, which its name does not rule out."""
    if (stored := _read(run, task.settings)) and (change := changed_spaces(stored, task)):
        raise InputError(
            f"'{task.settings.env}' has other observations or actions than {run} was trained "
            f"with: {change}. Give the environment as it was, or start a new run in another folder."
        )


def changed_spaces(stored: Task, task: Task, *, observation_bounds: bool = True) -> str | None:
    """Says in which way the values that `task` gives or takes mean something else, if in any."""
    earlier, now = _meaning(stored), _meaning(task)
    if not observation_bounds:
        del earlier["lower bounds of the observations"], earlier["upper bounds of the observations"]
    for what, was in earlier.items():
        # What only one of the two states cannot be compared.
        if was is not None and now[what] is not None and was != now[what]:
            return f"the {what} were {was!s:.200}, and are {now[what]!s:.200}"
    return None if stored.spec == task.spec else "its cameras or its kind of actions have changed"


def _meaning(task: Task) -> dict[str, object]:
    spec, declared = task.spec, task.declared
    entries = zip(spec.entry_dtypes, spec.entry_shapes, strict=False)
    scaled = [is_image(np.dtype(dtype), shape) for dtype, shape in entries]
    return {
        "actions' shapes": spec.action_shape,
        "lower bounds of the actions": spec.action_low,
        "upper bounds of the actions": spec.action_high,
        "names of the actions": declared.action_names or None,
        "observation's entries": spec.observation_keys or "one array",
        "observation's shapes": spec.entry_shapes or None,
        "entries that are images of bytes": scaled or None,
        "parts that FlattenObservation joins": declared.flattened or None,
        "names of the observations": declared.observation_names or None,
        "lower bounds of the observations": declared.low or None,
        "upper bounds of the observations": declared.high or None,
    }


def _is_out_of_reach(settings: TaskSettings) -> bool:
    return given.is_given(settings.env) or bool(settings.control_hz)


def _read(run: str | Path, settings: TaskSettings) -> Task | None:
    """Returns None for a run from before every run kept its spaces."""
    path = Path(run).expanduser() / SPACES_FILE
    if not (path.exists() or _is_out_of_reach(settings)):
        return None
    try:
        record = json.loads(path.read_bytes())
        check_format_version(record["format_version"], FORMAT_VERSION, path)
        declared = _DECLARED.validate_python(record.get("declared", {}))
        return Task(settings, _SPEC.validate_python(record["spec"]), declared=declared)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is missing or damaged. Copy the whole run folder.") from error
