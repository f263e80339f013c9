"""What `base_policy` names, and the run's own copy of it, which keeps it frozen."""

import io
import os
import re
import zipfile
from pathlib import Path

from acme_explore.base_policy import BasePolicy
from acme_explore.config.settings import Config
from acme_explore.envs.environment import Environment
from acme_explore.errors import InputError
from acme_explore.exported_policy import Base, ExportedPolicy, open_base
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.storage.restore import open_policy
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_task import stored_task
from acme_explore.specs.action_limits import state_of
from acme_explore.specs.task_spec import TaskSpec
from acme_explore.utils.files import write_atomically
from acme_explore.utils.import_paths import import_user_function
from acme_explore.utils.installation import require_extra

_COPIES = "base_policy.npz", "base_policy.onnx"
_FUNCTION = re.compile(r"[\w.]+:\w+")


def stored_base(config: Config, folder: str | Path, *, imports: bool = True) -> Base | None:
    """Returns the content of the base policy's file, or its function if `imports` allows that.

    The run's copy comes first. A new run, and another host, read what the settings name.
    """
    if not (name := config.base_policy):
        return None
    has_begun = RunFolder(folder).config.exists()
    if run := folder if has_begun else config.run.continue_from:
        for copy in (RunFolder(run).path / each for each in _COPIES):
            if copy.exists():
                return copy.read_bytes()
    if _FUNCTION.fullmatch(name):
        return import_user_function(name, setting="base_policy") if imports else None
    if has_begun:
        raise InputError(f"{folder} has lost its copy of {name}. Copy the whole run folder.")
    try:
        return _content(Path(name).expanduser())
    except InputError as error:
        raise InputError(f"base_policy: {error}") from error


def keep_base(config: Config, folder: Path) -> None:
    content = stored_base(config, folder, imports=False)
    if isinstance(content, bytes):
        write_atomically(folder / _COPIES[not zipfile.is_zipfile(io.BytesIO(content))], content)


def base_policy_of(config: Config, folder: str | Path, spec: TaskSpec) -> BasePolicy | None:
    """Returns the base policy for one environment, or None if the run has none."""
    return open_base(base, spec) if (base := stored_base(config, folder)) else None


def check_base(config: Config, folder: Path, launch: str, environment: Environment) -> None:
    """Calls the base policy once. A robot is not reset for that, and gives a made-up reading."""
    if not (base := stored_base(config, folder)):
        return
    is_shared = launch == "local_mt" or (launch != "single" and config.run.envs_per_actor > 1)
    if is_shared and hasattr(base, "reset") and not isinstance(base, type):
        raise InputError(
            f"base_policy={config.base_policy} remembers its episode, and several environments "
            "would share it. Name its class, of which each gets an instance."
        )
    if environment.clock:
        flat = environment.made_up_observation()
    else:
        flat = environment.reset().observation
    try:
        policy = open_base(base, environment.spec)
        policy.reset()
        policy(environment.raw_observation, state_of(environment.spec, flat))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"base_policy={config.base_policy} raised {type(error).__name__}: {error}. It must "
            "take one observation, as the environment gives it."
        ) from error


def _content(path: Path) -> bytes:
    if path.is_dir():
        return _exported(path).to_bytes()
    if not path.is_file():
        raise InputError(f"{path} is no .onnx or .npz file, no run, and no module:function.")
    if zipfile.is_zipfile(path):
        return path.read_bytes()
    require_extra("onnx", "An .onnx file")
    import onnx

    try:  # This also reads the weights that an exporter has put in files beside the model.
        return onnx.load(os.fspath(path)).SerializeToString()
    except Exception as error:  # Those of protobuf and of ONNX share no other base class.
        raise InputError(f"{path} is no ONNX model of under 2 GB: {error}") from error


def _exported(run: Path) -> ExportedPolicy:
    config = resolve(RunFolder(run).read_config(), {})
    base = stored_base(config, run, imports=False)
    if config.base_policy and not base:
        raise InputError(f"{run} corrects a function. Go on from it with `finetune` instead.")
    return stored_task(run, config.task).policy(open_policy(run).weights, base)
