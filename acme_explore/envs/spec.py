"""What the agent sees of a task: one flat observation vector, and actions in [-1, 1]."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acme_explore.envs.pixels import PixelSpec
from acme_explore.errors import InputError, suggest


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    """Sizes and scaling. `observation_keys` is None where observations are plain arrays.

    With `pixels`, an observation is the bytes of a stack of frames. Otherwise it is float32.
    """

    ADDED_LATER = ("pixels",)

    observation_size: int
    observation_keys: tuple[str, ...] | None
    action_shape: tuple[int, ...]
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    pixels: PixelSpec | None = None

    @property
    def frame_stack(self) -> int:
        return self.pixels.stack if self.pixels else 1

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    def to_env_action(self, action: np.ndarray) -> np.ndarray:
        """Maps an action in [-1, 1] to the environment's bounds and shape."""
        low, half_range = self._scale
        scaled = low + (np.minimum(np.maximum(action, -1.0), 1.0) + 1.0) * half_range
        return scaled.reshape(action.shape[:-1] + self.action_shape)

    def from_env_actions(self, actions: np.ndarray) -> np.ndarray:
        """Maps [N, A] actions in the environment's bounds to [-1, 1], without clipping."""
        low, half_range = self._scale
        return ((actions - low) / half_range - 1.0).astype(np.float32)

    @functools.cached_property
    def _scale(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.action_low), np.subtract(self.action_high, self.action_low) / 2


def leaves(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flattens nested dicts to one whose keys are paths such as `arm/position`."""
    flat = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat.update(leaves(value, f"{prefix}{key}/"))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def choose_keys(
    available: Sequence[str], wanted: Sequence[str] | None, *, where: str, what: str = "observation"
) -> tuple[str, ...]:
    """Returns the paths that `wanted` names, in its order. By default all paths, sorted."""
    if wanted is None:
        return tuple(sorted(available))
    chosen: list[str] = []
    for key in wanted:
        matches = sorted(path for path in available if f"{path}/".startswith(f"{key}/"))
        if not matches:
            listing = f"It has {', '.join(sorted(available))}."
            raise InputError(f"{where} has no {what} '{key}'. {suggest(key, available, listing)}")
        chosen += matches
    return tuple(chosen)


def is_image(dtype: Any, shape: Sequence[int]) -> bool:
    return dtype == np.uint8 and len(shape) >= 3


def chosen_entries(observation: Any, keys: Sequence[str] | None) -> dict[str, Any]:
    """Returns an observation's entries by path. A plain array has the one key ``."""
    if keys is None:
        return {"": observation}
    by_path = observation if all(key in observation for key in keys) else leaves(observation)
    return {key: by_path[key] for key in keys}


def flatten_observation(
    observation: Any, keys: Sequence[str] | None, leading: tuple[int, ...] = ()
) -> np.ndarray:
    """Returns a new float32 array of shape `leading + (size,)`, with images scaled to [0, 1].

    Environments, prior data and exported policies all flatten through here, so they agree.
    """
    if keys is None:
        parts = [observation]
    else:
        by_path = observation if all(key in observation for key in keys) else leaves(observation)
        parts = [by_path[key] for key in keys]
    vectors = [_vector(np.asarray(part), leading) for part in parts]
    return np.concatenate(vectors, axis=-1, dtype=np.float32, casting="unsafe")


def _vector(part: np.ndarray, leading: tuple[int, ...]) -> np.ndarray:
    if part.ndim == len(leading) + 1:  # The usual case, and this runs on every step.
        return part
    values = part.reshape(*leading, -1)
    return values / np.float32(255) if is_image(part.dtype, part.shape[len(leading) :]) else values
