"""Checkpoints. One file holds every node's state, so a checkpoint is either whole or absent."""

import dataclasses
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from acme_explore.errors import InputError, check_format_version
from acme_explore.runtime.storage import chunk_log
from acme_explore.runtime.storage.bundle import UNREADABLE, Bundle
from acme_explore.utils import trees
from acme_explore.utils.files import write_atomically

FORMAT_VERSION = 1
FOLDER_NAME = "checkpoints"
_ARRAY_FIELDS = ("policy", "states", "stage_weights", "window", "evaluation")


class DamagedCheckpoint(InputError):
    """A checkpoint file cannot be decoded, or fails its checksum."""


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A run's state.

    Attributes:
      env_steps: The number of online transitions that the learner has received.
      log_position: Where those transitions end in the chunk log.
      next_episode: A number above that of every episode in the log.
      trained_steps: By model, the number of steps whose updates it has made.
      policy: The policy's weights, readable without JAX.
      states: By model: parameters, optimiser state and counters.
      stage_weights: By model, the results of pre-training.
      window: The relabeled transitions that the learner holds, if it has any.
      evaluation: The `step` and `policy` of an evaluation that was still running, if any.
    """

    env_steps: int
    log_position: int
    next_episode: int
    trained_steps: dict[str, int]
    policy: dict[str, Any]
    states: dict[str, Any]
    stage_weights: dict[str, Any]
    window: dict[str, Any]
    evaluation: dict[str, Any]


def encode_checkpoint(checkpoint: Checkpoint) -> bytes:
    info = {"format_version": FORMAT_VERSION, **vars(checkpoint)}
    arrays = {name: info.pop(name) for name in _ARRAY_FIELDS}
    return Bundle(info | {"checksum": checksum(info, arrays)}, arrays).encode()


def checkpoint_path(run_folder: Path, env_steps: int) -> Path:
    return run_folder / FOLDER_NAME / f"step_{env_steps:010d}.safetensors"


def write_checkpoint(run_folder: Path, env_steps: int, encoded: bytes, keep: int) -> Path:
    """Writes a checkpoint, then removes all but the newest `keep`."""
    path = checkpoint_path(run_folder, env_steps)
    for partial_file in path.parent.glob(".*.partial"):
        partial_file.unlink()
    write_atomically(path, encoded)
    for old in list_checkpoints(run_folder)[:-keep]:
        old.unlink()
    return path


def list_checkpoints(run_folder: Path) -> list[Path]:
    """Returns a run's checkpoints, oldest first."""
    return sorted((run_folder / FOLDER_NAME).glob("step_*.safetensors"))


def env_steps_of(path: Path) -> int:
    """Returns a checkpoint's `env_steps`, from its name."""
    return int(path.stem.removeprefix("step_"))


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        info, arrays = Bundle.decode(path.read_bytes())
        is_current = info["format_version"] == FORMAT_VERSION  # Other formats may sum differently.
        if is_current and info.pop("checksum") != checksum(info, arrays):
            raise ValueError("its checksum is wrong")
    except UNREADABLE as error:
        raise DamagedCheckpoint(
            f"The checkpoint {path} is damaged ({error}). Restore it from a copy. Without one, "
            f"`acme-explore data export {path.parents[1] / chunk_log.FILE_NAME} --out DIR` "
            "turns the run's experience into prior data for a new run."
        ) from error
    check_format_version(info.pop("format_version", None), FORMAT_VERSION, path)
    return Checkpoint(**info, **{name: arrays.get(name, {}) for name in _ARRAY_FIELDS})


def checksum(info: dict[str, Any], arrays: Any) -> int:
    """Returns a sum of CRCs, which does not depend on the order that decoding gives the arrays."""
    leaves = (np.asarray(leaf).tobytes() for leaf in trees.flatten(arrays))
    return sum(map(zlib.crc32, leaves)) + zlib.crc32(json.dumps(info).encode())
