"""A trained policy in one `.npz` file. Reading and running it needs only NumPy.

A policy that sees cameras through a frozen encoder also needs Pillow and ONNX Runtime.
"""

import dataclasses
import functools
import io
import json
import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from acme_explore.base_policy import BasePolicy, OnnxPolicy
from acme_explore.errors import InputError, NonFiniteError, check_format_version
from acme_explore.networks.image_features import FrozenEncoder, ImageFeatures, Reduction, Seen
from acme_explore.networks.numpy_episode import begin_episode
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.networks.policy_description import EditedClone, Feedforward, RoutedClone, describe
from acme_explore.specs.action_limits import LARGEST_VALUE, LIMITS, ActionLimiter, state_of
from acme_explore.specs.cameras import CameraSpec, View
from acme_explore.specs.pixels import Camera, FrameStack, PixelSpec
from acme_explore.specs.relative_actions import CORRECTION, RELATIVE, commanded
from acme_explore.specs.task_spec import (
    TaskSpec,
    chosen_entries,
    flatten_observation,
    is_image,
    leaves,
)

# A policy is written in the lowest format that can hold it, so that the most releases can read it.
FORMAT_VERSION, PIXELS_FORMAT_VERSION, GENERAL_FORMAT_VERSION, TREE_FORMAT_VERSION = 1, 2, 3, 4
# Trees with entries that an earlier release must not ignore.
LIMITS_FORMAT_VERSION, ROUTE_FORMAT_VERSION, CAMERAS_FORMAT_VERSION = 5, 6, 7
LATEST_FORMAT_VERSION = 8
_TREE_PREFIX = "policy/"  # In the tree format, an array's name is this and then its path.
_TRAINING_ONLY = re.compile(r"(inverse|search|hindsight|skill_prior|skills/\d+/learning)/.*")
_NON_LAYER_WEIGHTS = re.compile(r"(encoder|inputs|norm_\d+)/.*|activation|head")

Base = bytes | Callable[..., Any]  # The content of a base policy's file, or its function or class.


@dataclasses.dataclass(frozen=True)
class ExportedPolicy:
    """Maps the environment's own observation to an action within its own bounds.

    Attributes:
      base: The policy that `weights` correct, if they are a correction.
      about: The rate and the names, for an ONNX model's metadata.
    """

    weights: Weights
    spec: TaskSpec
    image_features: ImageFeatures | None = None
    base: Base | None = dataclasses.field(default=None, kw_only=True, repr=False)
    about: Mapping[str, Any] = dataclasses.field(default_factory=dict, kw_only=True)

    def __call__(self, observation: Any) -> Any:
        """Returns the action for one raw observation, or actions for a batch of arrays."""
        flat = self._stacked(observation) if self.spec.pixels else self._flattened(observation)
        if not (abs(state_of(self.spec, flat)) < LARGEST_VALUE).all():
            raise InputError(
                "The policy cannot act on an observation that is NaN or infinite, or beyond "
                f"{LARGEST_VALUE:g}."
            )
        action = self._act(flat)
        if np.isnan(action).any():
            raise InputError("The policy's network overflows on this observation. Check its units.")
        state = state_of(self.spec, flat)
        if self._base and state.ndim > 1:
            raise InputError("A corrected base policy takes one observation at a time.")
        base_action = self._base(observation, state) if self._base else None
        action = commanded(self.weights, action, state, base_action)
        env_action: np.ndarray = self.spec.to_env_action(action).astype(self.spec.env_action_type)
        env_action = self._limited(env_action, flat) if LIMITS in self.weights else env_action
        return self.spec.in_parts(env_action)

    @property
    def is_correction(self) -> bool:
        return CORRECTION in self.weights

    @property
    def lacks_base(self) -> bool:
        return self.is_correction and not self.base

    @functools.cached_property
    def _base(self) -> BasePolicy | None:
        assert not self.lacks_base
        return open_base(self.base, self.spec) if self.base else None

    def reset(self) -> None:
        """Clears the stacked frames and other per-episode state. Call it before each episode."""
        for name in "_act", "_limiter":
            vars(self).pop(name, None)
        if self.spec.pixels:
            self._frames.clear()
        if self._base:
            self._base.reset()

    @functools.cached_property
    def _act(self) -> Callable[[np.ndarray], np.ndarray]:
        return begin_episode(self.weights)

    @functools.cached_property
    def _limiter(self) -> ActionLimiter:
        return ActionLimiter(self.weights[LIMITS], self.spec)

    def _limited(self, env_action: np.ndarray, flat: np.ndarray) -> np.ndarray:
        previous = self._limiter.previous
        if previous is not None and previous.shape[:-1] != flat.shape[:-1]:
            raise InputError(
                "A robot's policy remembers its last action. Call its reset() before you give it "
                "another number of observations."
            )
        return self._limiter(env_action, flat)

    @functools.cached_property
    def _frames(self) -> FrameStack:
        assert self.spec.pixels
        return FrameStack(self.spec.pixels)

    def _stacked(self, observation: Any) -> np.ndarray:
        try:
            return self._frames.push(chosen_entries(observation, self.spec.observation_keys))
        except (AttributeError, KeyError, NonFiniteError, ValueError) as error:
            raise InputError(f"The policy cannot read this observation: {error}") from error

    def _flattened(self, observation: Any) -> np.ndarray:
        if features := self.image_features:
            try:
                is_seen = isinstance(observation, Seen)
                flat = features.flat(observation if is_seen else features.see(observation))
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise InputError(f"The policy cannot read this observation: {error}") from error
        elif isinstance(observation, Mapping):
            # A maze's goals are hidden from the agent, which sees the entry `observation` alone.
            keys = self.spec.observation_keys or ["observation"]
            try:
                flat = flatten_observation(observation, keys)
            except KeyError as error:
                raise InputError(
                    f"The policy takes {', '.join(keys)}, and {error} is missing."
                ) from error
        elif self._array_shape is not None:
            flat = self._flattened_array(np.asarray(observation), self._array_shape)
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
        return flat

    @property
    def _array_shape(self) -> tuple[int, ...] | None:
        """The shape of a plain observation that is not a vector. Older files do not state it."""
        spec = self.spec
        shapes = () if spec.observation_keys or spec.pixels or spec.cameras else spec.entry_shapes
        return shapes[0] if shapes and len(shapes[0]) != 1 else None

    def _flattened_array(self, array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Axes before the observation's own are a batch. Flat observations are taken too."""
        leading = array.shape[: max(0, array.ndim - len(shape))]
        if array.shape == (*leading, *shape):
            return flatten_observation(array, None, leading)
        if array.shape[-1:] == (self.spec.observation_size,):
            return array.astype(np.float32)
        raise InputError(f"The policy takes observations of shape {shape}, not {array.shape}.")

    def to_bytes(self) -> bytes:
        """Returns the content of the `.npz` file that `load_policy` reads."""
        spec, version = self.spec, self._format_version()
        shape = (spec.action_size,) if spec.choices else spec.action_shape
        arrays: dict[str, Any] = {
            "format_version": version,
            "observation_keys": json.dumps(spec.observation_keys),
            "action_low": np.reshape(spec.action_low, shape),
            "action_high": np.reshape(spec.action_high, shape),
        }
        if spec.pixels:
            arrays["pixels"] = json.dumps(dataclasses.asdict(spec.pixels))
        if self.image_features:
            arrays |= _camera_arrays(self.image_features)
        if spec.action_parts:
            arrays["action_parts"] = json.dumps(spec.action_parts)
        if isinstance(self.base, bytes):
            arrays["base_policy"] = np.frombuffer(self.base, np.uint8)
        # These two are optional in every version, and a release that lacks them skips them.
        if spec.env_action_type != spec.stored_action_type:
            arrays["action_dtype"] = np.dtype(spec.env_action_type).name
        if self._array_shape is not None:
            arrays["observation_shape"] = np.array(self._array_shape, np.int64)
        if version >= GENERAL_FORMAT_VERSION:
            arrays["observation_size"] = spec.observation_size
            arrays["choices"] = np.array(spec.choices or (), np.int64)
        flat = leaves(self.weights)
        if version >= TREE_FORMAT_VERSION:
            arrays |= {
                _TREE_PREFIX + k: v for k, v in flat.items() if not _TRAINING_ONLY.fullmatch(k)
            }
        else:
            arrays |= {k: v for k, v in flat.items() if _NON_LAYER_WEIGHTS.fullmatch(k)}
            arrays["layers"] = sum(name.startswith("layer_") for name in self.weights)
            for index in range(arrays["layers"]):
                arrays |= {f"{name}{index}": flat[f"layer_{index}/{name}"] for name in "wb"}
        content = io.BytesIO()
        np.savez(content, **arrays)
        return content.getvalue()

    def _format_version(self) -> int:
        weights, policy = self.weights, describe(self.weights)
        if "differences" in weights or "effort" in weights.get("route", {}):
            return LATEST_FORMAT_VERSION
        is_recent = self.is_correction or RELATIVE in weights or self.spec.action_parts
        if is_recent or self.spec.cameras:
            return CAMERAS_FORMAT_VERSION
        if isinstance(policy, RoutedClone):
            return ROUTE_FORMAT_VERSION
        if LIMITS in weights or isinstance(policy, EditedClone):
            return LIMITS_FORMAT_VERSION
        if not isinstance(policy, Feedforward) or policy.scales:
            return TREE_FORMAT_VERSION
        if policy.columns is not None and not policy.normalizer:
            return TREE_FORMAT_VERSION
        if self.spec.pixels:
            return TREE_FORMAT_VERSION if "head" in weights else PIXELS_FORMAT_VERSION
        only_layers = not any(map(_NON_LAYER_WEIGHTS.fullmatch, leaves(weights)))
        return FORMAT_VERSION if only_layers and not policy.is_ensemble else GENERAL_FORMAT_VERSION


def open_base(base: Base, spec: TaskSpec) -> BasePolicy:
    """Returns a base policy for one environment."""
    if not isinstance(base, bytes):
        return BasePolicy(base() if isinstance(base, type) else base, spec)
    return BasePolicy(own_base(base) or OnnxPolicy(base), spec)


def own_base(content: bytes) -> ExportedPolicy | None:
    """Reads a base policy's file if it is from `export`, and returns None for an ONNX model."""
    file = io.BytesIO(content)
    return _read(file, "The base policy") if zipfile.is_zipfile(file) else None


def load_policy(
    path: str | Path, *, image_encoder: Callable | None = None, base_policy: Callable | None = None
) -> ExportedPolicy:
    """Loads a file written by `export`. Call the result with an observation to get an action.

    If the run's `image_encoder` or `base_policy` was a function, give it again, since the file
    holds no code.
    """
    if Path(path).suffix.lower() == ".onnx":
        raise InputError(f"{path} is for ONNX Runtime. For load_policy, export to a .npz file.")
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} is not a policy from `acme-explore export`: {error}") from error
    return _read(io.BytesIO(content), path, image_encoder, base_policy)


def _read(
    file: io.BytesIO,
    path: str | Path,
    image_encoder: Callable | None = None,
    base_policy: Callable | None = None,
) -> ExportedPolicy:
    """`path` names the file in errors."""
    try:
        file.seek(0)
        arrays = dict(np.load(file, allow_pickle=False))
        version = arrays["format_version"].item()
    except (OSError, EOFError, TypeError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a policy from `acme-explore export`: {error}") from error
    if version not in range(FORMAT_VERSION, LATEST_FORMAT_VERSION):
        check_format_version(version, LATEST_FORMAT_VERSION, path)
    try:
        policy = _policy_in(arrays, version)
        if "cameras" in arrays:
            policy = _with_cameras(policy, arrays, image_encoder, path)
    except KeyError as error:
        raise InputError(
            f"{path} lacks {error}, which format version {version} has. Export it again."
        ) from error
    if policy.lacks_base != bool(base_policy):
        advice = "Give it as load_policy(path, base_policy=function)."
        lacks = f"corrects a function, and holds no code. {advice}"
        raise InputError(f"{path} {'takes no base_policy.' if base_policy else lacks}")
    return dataclasses.replace(policy, base=base_policy) if base_policy else policy


def _policy_in(arrays: dict[str, np.ndarray], version: int) -> ExportedPolicy:
    pixels = _pixel_spec(**json.loads(arrays["pixels"].item())) if "pixels" in arrays else None
    keys = json.loads(arrays["observation_keys"].item())
    if version >= GENERAL_FORMAT_VERSION:
        size, choices = int(arrays["observation_size"]), tuple(arrays["choices"].tolist())
    else:
        size, choices = pixels.stack * pixels.frame_bytes if pixels else len(arrays["w0"]), ()
    shape, dtype = arrays.get("observation_shape"), arrays.get("action_dtype")
    parts = json.loads(arrays["action_parts"].item()) if "action_parts" in arrays else ()
    spec = TaskSpec(
        observation_size=size,
        observation_keys=keys and tuple(keys),
        action_shape=arrays["action_low"].shape,
        action_low=tuple(arrays["action_low"].ravel()),
        action_high=tuple(arrays["action_high"].ravel()),
        pixels=pixels,
        choices=choices or None,
        action_parts=tuple((key, tuple(shape), flag) for key, shape, flag in parts) or None,
        entry_shapes=() if shape is None else (tuple(shape.tolist()),),
        action_dtype=None if dtype is None else dtype.item(),
    )
    if version >= TREE_FORMAT_VERSION:
        flat = {
            k.removeprefix(_TREE_PREFIX): v for k, v in arrays.items() if k.startswith(_TREE_PREFIX)
        }
        if not flat:
            raise KeyError(_TREE_PREFIX)
    else:
        flat = {k: v for k, v in arrays.items() if _NON_LAYER_WEIGHTS.fullmatch(k)}
        for index in range(arrays["layers"]):
            flat |= {f"layer_{index}/{name}": arrays[f"{name}{index}"] for name in "wb"}
    weights: dict[str, Any] = {}
    for path, values in flat.items():
        *parents, name = path.split("/")
        branch = functools.reduce(lambda outer, key: outer.setdefault(key, {}), parents, weights)
        branch[name] = values
    base = arrays["base_policy"].tobytes() if "base_policy" in arrays else None
    return ExportedPolicy(weights, spec, base=base)


def _pixel_spec(cameras: list[dict], state: list[list], stack: int) -> PixelSpec:
    read = (
        Camera(c["key"], tuple(c["shape"]), c["depth_range"] and tuple(c["depth_range"]))
        for c in cameras
    )
    return PixelSpec(tuple(read), tuple((key, size) for key, size in state), stack)


def _camera_arrays(features: ImageFeatures) -> dict[str, Any]:
    encoder, layout = features.encoder, dataclasses.asdict(features.cameras)
    layout |= {"name": encoder.name, "entry_sizes": features.spec.entry_sizes}
    arrays = leaves({"cameras": json.dumps(layout), "reduction": features.reduction.arrays()})
    if isinstance(encoder.model, bytes):
        arrays["image_encoder"] = np.frombuffer(encoder.model, np.uint8)
    return arrays


def _with_cameras(
    policy: ExportedPolicy, arrays: dict[str, np.ndarray], function: Callable | None, path: Any
) -> ExportedPolicy:
    layout = json.loads(arrays["cameras"].item())
    views = tuple(View(v["key"], tuple(v["size"]), tuple(v["crop"])) for v in layout["views"])
    cameras = CameraSpec(views, layout["side"], layout["features"], layout["weights"])
    spec = dataclasses.replace(
        policy.spec, cameras=cameras, entry_sizes=tuple(layout["entry_sizes"])
    )
    if not (model := arrays["image_encoder"].tobytes() if "image_encoder" in arrays else function):
        raise InputError(
            f"{path} was trained with the function {layout['name']} as its image encoder, and "
            "holds no code. Give that function, as in load_policy(path, image_encoder=function)."
        )
    encoder = FrozenEncoder(layout["name"], cameras.weights, model)
    reduction = Reduction(*(arrays[f"reduction/{name}"] for name in ("means", "matrices", "probe")))
    features = ImageFeatures.of(spec, encoder, reduction)
    return dataclasses.replace(policy, spec=spec, image_features=features)
