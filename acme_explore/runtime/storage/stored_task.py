"""spaces.json: the spaces of an environment that is not at hand: a Python object, or a robot."""

import json
from pathlib import Path

import pydantic

from acme_explore import given
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.spec import TaskSpec
from acme_explore.envs.task import Task, load_task
from acme_explore.errors import InputError, check_format_version
from acme_explore.files import write_atomically

SPACES_FILE = "spaces.json"
FORMAT_VERSION = 1


def stores_spaces(settings: TaskSettings) -> bool:
    return given.is_given(settings.env) or bool(settings.control_hz)


def write_spaces(run: Path, spec: TaskSpec) -> None:
    spaces = pydantic.TypeAdapter(TaskSpec).dump_python(spec, warnings=False)
    record = {"format_version": FORMAT_VERSION, "spec": spaces}
    try:
        write_atomically(run / SPACES_FILE, f"{json.dumps(record)}\n".encode())
    except OSError as error:
        raise InputError(f"Cannot write to {run}: {error.strerror}. Make room there.") from error


def stored_task(run: str | Path, settings: TaskSettings) -> Task:
    """Returns a run's task. If the run stores its spaces, only `settings` and `spec` hold."""
    if not stores_spaces(settings):
        return load_task(settings)
    path = Path(run).expanduser() / SPACES_FILE
    try:
        record = json.loads(path.read_bytes())
        check_format_version(record["format_version"], FORMAT_VERSION, path)
        return Task(settings, pydantic.TypeAdapter(TaskSpec).validate_python(record["spec"]))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is missing or damaged. Copy the whole run folder.") from error


def check_spaces(run: Path, task: Task) -> None:
    """Refuses to resume in an environment of other spaces, which its name does not rule out."""
    if stores_spaces(task.settings) and task.spec != stored_task(run, task.settings).spec:
        raise InputError(
            f"This environment has other observations or actions than the one that {run} was "
            "trained in. Give that one, or start a new run with another out."
        )
