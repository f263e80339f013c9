"""The folder that a run writes, and the record in its config.yaml of what it was trained with."""

import contextlib
import functools
import hashlib
import importlib.metadata
import json
import os
import platform
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from acme_explore.config import keys, sources
from acme_explore.config.settings import Config
from acme_explore.errors import InputError, check_format_version
from acme_explore.runtime.storage import checkpoints, chunk_log, migrations
from acme_explore.utils.files import write_atomically
from acme_explore.utils.import_paths import find_user_module, search_also, source_digest

PACKAGE = __name__.partition(".")[0]
POLICIES = "policies"
_RECORDED_PACKAGES = (
    *("acme-explore", "dm-acme", "dm-launchpad", "dm-reverb", "jax", "dm-haiku", "optax", "numpy"),
    *("tensorflow", "tensorflow-datasets", "gym", "gymnasium", "gymnasium-robotics", "mujoco"),
)


class RunFolder:
    """The paths of a run's files, and access to its config and summary."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.config = self.path / "config.yaml"
        self.metrics = self.path / "metrics.jsonl"
        self.summary = self.path / "summary.json"
        self.robot = self.path / "robot"
        self.robot_in_use = self.robot / "in_use"  # It stays if the environment is lost.

    def log(self, node: str) -> Path:
        return self.path / "logs" / f"{node}.log"

    def check_unused(self) -> None:
        """Refuses a folder where a new run would overwrite anything."""
        files = (self.config, self.metrics, self.summary, self.path / chunk_log.FILE_NAME)
        taken = [file for file in files if file.exists()] + checkpoints.list_checkpoints(self.path)
        if taken := taken + sorted(self.path.glob(f"{POLICIES}/*.safetensors")):
            raise InputError(
                f"{self.path} already holds a run ({taken[0].name}). Add --resume to continue it, "
                "or choose another --out."
            )

    def claimed(self) -> contextlib.AbstractContextManager[None]:
        """Creates the folder and locks other runs out. The lock ends with the process."""
        in_use = f"{self.path} is in use by a run that is still going."
        return self._locked(self.path, self.path / checkpoints.FOLDER_NAME, in_use)

    def claimed_for_robot(self) -> contextlib.AbstractContextManager[None]:
        """Locks only the robot's part of the folder, which two hosts may share."""
        in_use = f"Another process is running the robot of {self.path}."
        return self._locked(self.robot, self.robot, in_use)

    @contextlib.contextmanager
    def _locked(self, part: Path, needed: Path, in_use: str) -> Iterator[None]:
        lock = filelock.FileLock(part / ".lock", blocking=False)
        try:
            for folder in self.path / "logs", needed:
                folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout as error:
            raise InputError(in_use) from error
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another --out."
            ) from error
        try:
            yield
        finally:
            lock.release()

    def write_config(self, config: Config, origin: Mapping[str, Any]) -> None:
        """Writes the config. Its `origin` gains the digests of the code of every launch so far."""
        stored = sources.read_file(self.config) if self.config.is_file() else {}
        code = stored.get("origin", {}).get("code", {})
        for name, digest in code_digests(config).items():
            earlier = code.get(name, ["unknown"] if stored and not code else [])
            code = code | {name: list(dict.fromkeys([*earlier, digest]))}
        installed = {name: installed_version(name) for name in _RECORDED_PACKAGES}
        if config.choice:
            origin = {**origin, "choice": config.choice._asdict()}
        record = {
            "format_version": migrations.CONFIG_VERSION,
            **config.flat(),
            "versions": {"python": platform.python_version(), **installed},
            "origin": {**origin, "code": code, "classifier": classifier_digest(config)},
        }
        write_atomically(self.config, sources.to_yaml(record).encode())

    def read_config(self) -> dict[str, Any]:
        """Returns the content of config.yaml, in today's form."""
        values = sources.read_file(self.config) if self.config.is_file() else {}
        if "origin" not in values:
            raise InputError(
                f"{self.path} holds no run: it has no config.yaml written by `train`. Check the "
                "path. To start a new run, leave out --resume."
            )
        values = dict(migrations.migrated(values, self.path))
        check_format_version(values.get("format_version"), migrations.CONFIG_VERSION, self.config)
        search_also(sources.module_folder(self.config, values))
        return values

    def check_experience(self, position: int) -> None:
        """Raises `InputError` unless the chunk log is intact up to a checkpoint's position."""
        log = self.path / chunk_log.FILE_NAME
        if not chunk_log.is_intact(self.path, position):
            raise InputError(
                f"{log} is missing, damaged or cut short, so replay cannot be restored. Copy the "
                "whole run folder, or start a new run with another --out. "
                f"`acme-explore data export {log} --out DIR` saves the steps that can be read."
            )

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_atomically(self.summary, f"{json.dumps(summary, indent=2)}\n".encode())

    def read_summary(self) -> dict[str, Any]:
        """Returns the last launch's summary; an empty one if that launch was killed."""
        summary = json.loads(self.summary.read_bytes()) if self.summary.exists() else {}
        return migrations.migrated_summary(summary, self.metrics)


def installed_version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None  # `single` runs without some of them.


def code_digests(config: Config) -> dict[str, str]:
    """Returns a digest of this package, and of each module of the user's that the settings name."""
    values, digests = config.flat(), {PACKAGE: _package_digest()}
    groups = config.task, config.prior, config.run, config.agent
    for path in filter(None, map(values.get, keys.keys_where(lambda k: k.kind == "code", groups))):
        name = path.partition(":")[0].partition(".")[0]
        if ":" in path and name not in digests and (file := find_user_module(name)):
            digests[name] = source_digest(file)
    return digests


def classifier_digest(config: Config) -> str | None:
    path = config.task.reward_classifier
    if not (path and os.path.isfile(path)):
        return None
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]


@functools.cache
def _package_digest() -> str:
    return source_digest(Path(str(sys.modules[PACKAGE].__file__)))
