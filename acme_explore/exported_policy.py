"""A trained policy in one `.npz` file. Reading and running it needs only NumPy."""

import dataclasses
import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from acme_explore.envs.spec import TaskSpec, flatten_observation, is_image
from acme_explore.errors import InputError, check_format_version
from acme_explore.networks.numpy_policy import Weights, mean_action

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class ExportedPolicy:
    """Maps the environment's own observation to an action within its own bounds."""

    weights: Weights
    spec: TaskSpec

    def __call__(self, observation: Any) -> np.ndarray:
        """Takes one observation as the environment gives it, or [..., size] flat ones."""
        if isinstance(observation, dict):
            # A maze's goals are hidden from the agent, which sees the entry `observation` alone.
            flat = flatten_observation(observation, self.spec.observation_keys or ["observation"])
        elif is_image(getattr(observation, "dtype", None), np.shape(observation)):
            flat = flatten_observation(observation, None)
        else:
            flat = np.asarray(observation, np.float32)
            if flat.shape[-1:] != (self.spec.observation_size,):
                flat = flat.ravel()
        if flat.shape[-1] != self.spec.observation_size:
            raise InputError(
                f"The policy takes {self.spec.observation_size} observation values, "
                f"not {flat.shape[-1]}."
            )
        return self.spec.to_env_action(mean_action(self.weights, flat)).astype(np.float32)

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "layers": len(self.weights),
            "observation_keys": json.dumps(self.spec.observation_keys),
            "action_low": np.reshape(self.spec.action_low, self.spec.action_shape),
            "action_high": np.reshape(self.spec.action_high, self.spec.action_shape),
        }
        for index in range(len(self.weights)):
            layer = self.weights[f"layer_{index}"]
            arrays |= {f"w{index}": layer["w"], f"b{index}": layer["b"]}
        content = io.BytesIO()
        np.savez(content, **arrays)
        return content.getvalue()


def load_policy(path: str | Path) -> ExportedPolicy:
    """Loads a file written by `export`. Call the result with an observation to get an action."""
    try:
        with open(path, "rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        version = arrays["format_version"].item()
    except (OSError, EOFError, TypeError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a policy from `acme-explore export`: {error}") from error
    check_format_version(version, FORMAT_VERSION, path)
    keys = json.loads(arrays["observation_keys"].item())
    spec = TaskSpec(
        observation_size=len(arrays["w0"]),
        observation_keys=keys and tuple(keys),
        action_shape=arrays["action_low"].shape,
        action_low=tuple(arrays["action_low"].ravel()),
        action_high=tuple(arrays["action_high"].ravel()),
    )
    weights = {
        f"layer_{index}": {"w": arrays[f"w{index}"], "b": arrays[f"b{index}"]}
        for index in range(arrays["layers"])
    }
    return ExportedPolicy(weights, spec)
