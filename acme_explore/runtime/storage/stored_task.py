"""spaces.json: the spaces in which a run was trained, whatever its environment says today.

With cameras, the reduction of their features lies beside it.
"""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pydantic

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.spaces import Declared
from acme_explore.envs.task import Task, load_task, read_task
from acme_explore.errors import InputError, check_format_version
from acme_explore.networks.image_features import Reduction
from acme_explore.specs.task_spec import TaskSpec, is_image
from acme_explore.utils import given
from acme_explore.utils.files import write_atomically

SPACES_FILE = "spaces.json"
REDUCTION_FILE = "image_features.safetensors"
FORMAT_VERSION, CAMERAS_FORMAT_VERSION = 1, 2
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
        "format_version": CAMERAS_FORMAT_VERSION if task.spec.cameras else FORMAT_VERSION,
        "spec": _SPEC.dump_python(task.spec, warnings=False),
        "declared": _DECLARED.dump_python(task.declared, warnings=False),
    }
    try:
        if task.reduction:
            write_atomically(run / REDUCTION_FILE, task.reduction.to_bytes())
        write_atomically(run / SPACES_FILE, f"{json.dumps(record)}\n".encode())
    except OSError as error:
        raise InputError(f"Cannot write to {run}: {error.strerror}. Make room there.") from error


def stored_task(run: str | Path, settings: TaskSettings) -> Task:
    """Returns a run's task, of which only `settings`, `spec`, `declared` and `reduction` hold."""
    return _read(run, settings) or read_task(settings)


def reopened_task(run: str | Path, settings: TaskSettings) -> Task:
    """Returns a run's whole task, or `stored_task` for a Python object or a robot."""
    if _is_out_of_reach(settings):
        return stored_task(run, settings)
    return as_stored(run, load_task(settings))


def stored_reduction(run: str | Path, task: Task) -> Reduction | None:
    """Returns the reduction of a run that has the task's cameras, and None for any other."""
    has_one = (Path(run).expanduser() / REDUCTION_FILE).exists()
    stored = _read(run, task.settings) if has_one else None
    return stored.reduction if stored and stored.spec.cameras == task.spec.cameras else None


def as_stored(run: str | Path, task: Task) -> Task:
    """Returns the task with the run's reduction, if the run has cameras.

    Refuses an environment whose spaces are not the run's, which its name does not rule out.
    """
    if (stored := _read(run, task.settings)) and (change := changed_spaces(stored, task)):
        raise InputError(
            f"'{task.settings.env}' has other observations or actions than {run} was trained "
            f"with: {change}. Give the environment as it was, or start a new run in another folder."
        )
    return dataclasses.replace(task, reduction=stored.reduction if stored else None)


def changed_spaces(stored: Task, task: Task, *, observation_bounds: bool = True) -> str | None:
    """Says in which way the values that `task` gives or takes mean something else, if in any."""
    earlier, now = _meaning(stored), _meaning(task)
    if (old := stored.spec.cameras) and (new := task.spec.cameras) and old.weights != new.weights:
        return "image_encoder has other weights than the one under `origin` in its config.yaml"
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
        "digests of the fitted image features": task.reduction and task.reduction.digest,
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
        if record["format_version"] != FORMAT_VERSION:
            check_format_version(record["format_version"], CAMERAS_FORMAT_VERSION, path)
        declared = _DECLARED.validate_python(record.get("declared", {}))
        task = Task(settings, _SPEC.validate_python(record["spec"]), declared=declared)
        if not task.spec.cameras:
            return task
        path = path.with_name(REDUCTION_FILE)
        return dataclasses.replace(task, reduction=Reduction.from_bytes(path.read_bytes(), path))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is missing or damaged. Copy the whole run folder.") from error
