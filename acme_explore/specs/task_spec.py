"""What the agent sees of a task: one flat observation vector, and actions in [-1, 1]."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acme_explore.errors import InputError, suggest
from acme_explore.specs.cameras import CameraSpec
from acme_explore.specs.pixels import PixelSpec

STATE, ACHIEVED, DESIRED = "observation", "achieved_goal", "desired_goal"  # A goal task's entries.


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    """The sizes of a task's observations and actions, and the scaling of its actions.

    `observation_keys` is None where observations are plain arrays. With `pixels`, an observation
    is the bytes of a stack of frames. Otherwise it is float32, and any `cameras` are features.
    Where actions are discrete, the agent gives a value for each of `choices`, and the choice with
    the highest value is taken.

    Where an action is a dict, `action_parts` has each entry's key and shape, and whether it is a
    `Discrete`. The agent gives one value for such a part, which is rounded.

    The `entry_` fields describe each observed entry, or the one plain array. They are empty, and
    `action_dtype` is None, where only an exported file says what the task is like.
    """

    observation_size: int
    observation_keys: tuple[str, ...] | None
    action_shape: tuple[int, ...]
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    pixels: PixelSpec | None = dataclasses.field(default=None, metadata={"added_later": True})
    choices: tuple[int, ...] | None = dataclasses.field(
        default=None, metadata={"added_later": True}
    )
    action_parts: tuple[tuple[str, tuple[int, ...], bool], ...] | None = dataclasses.field(
        default=None, metadata={"added_later": True}
    )
    entry_sizes: tuple[int, ...] = dataclasses.field(default=(), compare=False)
    entry_shapes: tuple[tuple[int, ...], ...] = dataclasses.field(default=(), compare=False)
    entry_dtypes: tuple[str, ...] = dataclasses.field(default=(), compare=False)
    action_dtype: str | None = dataclasses.field(default=None, compare=False)
    cameras: CameraSpec | None = dataclasses.field(default=None, metadata={"added_later": True})

    def columns(self, keys: Sequence[str], where: str) -> np.ndarray:
        """Returns the indices in a flat observation of the entries that `keys` name."""
        available, ends = self.observation_keys or (), np.cumsum(self.entry_sizes)
        entries = (available.index(key) for key in choose_keys(available, keys, where=where))
        return np.concatenate([np.arange(ends[i] - self.entry_sizes[i], ends[i]) for i in entries])

    @functools.cached_property
    def state_columns(self) -> np.ndarray:
        """With `cameras`, the indices in a flat observation of the values that are no features."""
        return np.flatnonzero(np.repeat(self._is_state, self.entry_sizes))

    def without_cameras(self) -> "TaskSpec":
        def kept(values: Sequence[Any]) -> tuple[Any, ...]:
            return tuple(itertools.compress(values, self._is_state))

        return dataclasses.replace(
            self,
            observation_size=len(self.state_columns),
            observation_keys=kept(self.observation_keys or ()),
            entry_sizes=kept(self.entry_sizes),
            entry_shapes=kept(self.entry_shapes),
            entry_dtypes=kept(self.entry_dtypes),
            cameras=None,
        )

    @property
    def _is_state(self) -> list[bool]:
        assert self.cameras
        return [key not in self.cameras.keys for key in self.observation_keys or [""]]

    @property
    def frame_stack(self) -> int:
        return self.pixels.stack if self.pixels else 1

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    @property
    def env_action_size(self) -> int:
        return 1 if self.choices else self.action_size

    @property
    def stored_action_type(self) -> type:
        return np.int64 if self.choices else np.float32

    @functools.cached_property
    def env_action_type(self) -> type:
        """The type of the action space, or else one that holds its bounds exactly."""
        if self.action_dtype:
            return np.dtype(self.action_dtype).type
        bounds = np.array([self.action_low, self.action_high])
        return self.stored_action_type if (bounds == bounds.astype("f4")).all() else np.float64

    def to_env_action(self, action: np.ndarray) -> np.ndarray:
        """Maps an action in [-1, 1] to the environment's bounds and shape."""
        if self.choices:
            return np.array(self.choices)[action.argmax(axis=-1)]
        low, high, half_range = self._scale
        # Clipped last, since the sum may round to just beyond a bound.
        scaled = np.minimum(np.maximum(low + (action + 1.0) * half_range, low), high)
        if self.action_parts:
            scaled = np.where(self.is_discrete, scaled.round(), scaled)
        return scaled.reshape(action.shape[:-1] + self.action_shape)

    def in_parts(self, env_action: Any) -> Any:
        """Returns an action of `to_env_action` as the environment takes it, which may be a dict."""
        if not self.action_parts:
            return env_action
        parts, start = {}, 0
        for key, shape, is_discrete in self.action_parts:
            values = env_action[..., start : (start := start + math.prod(shape))]
            values = values.reshape(env_action.shape[:-1] + shape)
            parts[key] = values.round().astype(np.int64)[()] if is_discrete else values
        return parts

    def flat_env_actions(self, given: Any) -> np.ndarray:
        """Returns [N, size] values for one action of the environment, or for a chunk of them."""
        if isinstance(given, Mapping):
            shapes = {key: (-1, math.prod(shape)) for key, shape, _ in self.action_parts or ()}
            return np.hstack([np.asarray(given[k], np.float64).reshape(shapes[k]) for k in shapes])
        if isinstance(given, list) and given and isinstance(given[0], Mapping):
            return np.concatenate(list(map(self.flat_env_actions, given)))
        values, size = np.asarray(given, np.float64), self.env_action_size
        ends = {math.prod(values.shape[axis:]) for axis in range(values.ndim + 1)}
        if size not in ends:
            raise ValueError(f"An action has {size} values, and these have shape {values.shape}.")
        return values.reshape(-1, size)

    @functools.cached_property
    def is_discrete(self) -> np.ndarray:
        """For each of the action's values, whether it is a `Discrete` part of a dict."""
        parts = self.action_parts or [("", (self.action_size,), False)]
        return np.repeat([flag for *_, flag in parts], [math.prod(shape) for _, shape, _ in parts])

    def from_env_actions(self, actions: np.ndarray) -> np.ndarray:
        """Maps [N, A] actions in the environment's bounds to [-1, 1], without clipping.

        Discrete actions are [N, 1], and become one-hot.
        """
        if self.choices:
            return (actions.reshape(*actions.shape[:-1], 1) == self.choices).astype(np.float32)
        low, _, half_range = self._scale
        return ((actions - low) / half_range - 1.0).astype(np.float32)

    @functools.cached_property
    def _scale(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        low, high = np.array([self.action_low, self.action_high], np.float64)
        return low, high, (high - low) / 2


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
    """Returns an observation's entries by path. A plain array gets the empty path."""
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
