"""Reads an environment's spaces, and what else it says of itself without a reset or a step.

Gym's and Gymnasium's spaces are alike, but share no base class.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.image_encoders import open_encoder
from acme_explore.envs.wrappers import is_a, layers, own_attribute
from acme_explore.errors import InputError
from acme_explore.specs.cameras import SMALLEST_SIDE, CameraSpec, View, frame_size, matching
from acme_explore.specs.pixels import Camera, PixelSpec
from acme_explore.specs.task_spec import (
    DESIRED,
    STATE,
    TaskSpec,
    choose_keys,
    flatten_observation,
    is_image,
    leaves,
)

_MAX_CHANNELS = 4
_USUAL_SIDES = 64, 128
FOR_THE_ENCODER = (
    f", which no image_encoder reads: that takes grey or RGB of at least {SMALLEST_SIDE} pixels a "
    "side."
)
_MAX_CHOICES = 4096
_MAX_ACTION_BOUND = 1e9
MAX_DIMENSIONS = 256  # Later ones, which are mostly an image's, are not compared.
_NO_BOUND = 1e30
_SIMULATORS = ("acme_explore", "gym", "gymnasium", "gymnasium_robotics", "minigrid")


def read_spec(env: Any, settings: TaskSettings) -> TaskSpec:
    """Returns the environment's spec, or refuses spaces that the agent cannot use."""
    name = settings.env
    if not (hasattr(env, "observation_space") and hasattr(env, "action_space")):
        raise InputError(
            f"'{name}' gave a {type(env).__name__}, which has no observation_space and "
            "action_space. It must give a Gymnasium or Gym 0.26 environment."
        )
    keys, entries = _read_observations(env.observation_space, settings)
    pixels = _read_pixels(entries, settings) if settings.pixels else None
    cameras = _read_cameras(entries, settings)
    encoded = dict.fromkeys(cameras.keys, cameras.features) if cameras else {}
    sizes = tuple(encoded.get(key, _size(space)) for key, space in entries.items())
    size = pixels.stack * pixels.frame_bytes if pixels else sum(sizes)
    if not size:
        raise InputError(f"'{name}' has observations {env.observation_space}, with no values.")
    actions = env.action_space
    details: dict[str, Any] = {
        "cameras": cameras,
        "entry_sizes": sizes,
        "entry_shapes": tuple(tuple(map(int, each.shape)) for each in entries.values()),
        "entry_dtypes": tuple(np.dtype(each.dtype).name for each in entries.values()),
    }
    if is_a(actions, "Discrete") and actions.n <= _MAX_CHOICES:
        choices = tuple(range(actions.start, actions.start + actions.n))
        ones = (-1.0,) * len(choices), (1.0,) * len(choices)
        dtype = np.dtype(actions.dtype).name
        return TaskSpec(size, keys, (), *ones, pixels, choices, action_dtype=dtype, **details)
    parts = dict(actions) if isinstance(actions, Mapping) else {"": actions}
    boxes = [part for part in parts.values() if not is_a(part, "Discrete")]
    if not (boxes and all(is_a(box, "Box") and box.dtype.kind == "f" for box in boxes)):
        raise InputError(
            f"'{name}' has actions {actions}. They must be a float Box, a Discrete of at most "
            f"{_MAX_CHOICES:,}, or a Dict of float Boxes and Discretes. Convert them in a wrapper."
        )
    low, high = map(np.concatenate, zip(*map(_action_bounds, parts.values()), strict=True))
    if not (low.size and (np.isfinite(low) & np.isfinite(high) & (low < high)).all()):
        raise InputError(
            f"'{name}' has actions {actions}. Give each a finite lower and a greater upper bound."
        )
    bounds, dtype = (tuple(low.tolist()), tuple(high.tolist())), np.dtype(boxes[0].dtype).name
    largest = max(abs(value) for bound in bounds for value in bound)
    if largest > _MAX_ACTION_BOUND or largest == np.finfo(dtype).max:
        raise InputError(
            f"'{name}' has an action bound of {largest:.3g}, which stands for no bound. The agent "
            "tries the whole range, so give each action the finite bounds that it really has, of "
            f"at most {_MAX_ACTION_BOUND:.0e}."
        )
    if isinstance(actions, Mapping):
        listed = ((key, tuple(part.shape), is_a(part, "Discrete")) for key, part in parts.items())
        details["action_parts"] = tuple(listed)
    shape = low.shape if isinstance(actions, Mapping) else tuple(actions.shape)
    return TaskSpec(size, keys, shape, *bounds, pixels, action_dtype=dtype, **details)


def _action_bounds(space: Any) -> tuple[np.ndarray, np.ndarray]:
    if is_a(space, "Discrete"):
        return np.array([space.start], float), np.array([space.start + space.n - 1], float)
    return space.low.ravel(), space.high.ravel()


def _read_observations(
    space: Any, settings: TaskSettings
) -> tuple[tuple[str, ...] | None, dict[str, Any]]:
    """Returns the keys that the agent sees, and their spaces."""
    name, wanted = settings.env, settings.observation_keys
    if settings.goal_rollouts:
        wanted = wanted or (STATE, DESIRED)
    if not isinstance(space, Mapping):
        if wanted is not None:
            raise InputError(f"'{name}' has plain array observations. Remove observation_keys.")
        _check_array(space, f"The observation of '{name}'")
        return None, {"": space}
    by_path = leaves(space)
    keys = choose_keys(list(by_path), wanted, where=f"The environment '{name}'")
    for key in keys:
        _check_array(by_path[key], f"The observation '{key}' of '{name}'")
        is_asked_for = (
            settings.pixels or key in (wanted or ()) or _is_camera(by_path[key], settings)
        )
        if is_image(by_path[key].dtype, by_path[key].shape) and not is_asked_for:
            raise InputError(
                f"The observation '{key}' of '{name}' is an image{FOR_THE_ENCODER} Set "
                "pixels=true to learn from it, or observation_keys to leave it out or to read it "
                "as a flat vector."
            )
    return keys, {key: by_path[key] for key in keys}


def _is_camera(space: Any, settings: TaskSettings) -> bool:
    if settings.pixels or not settings.image_encoder or settings.gw_mode == "img":
        return False
    size = frame_size(space.dtype, space.shape)
    return bool(size and min(size) >= SMALLEST_SIDE and np.all(space.high > 1))


def _read_cameras(entries: Mapping[str, Any], settings: TaskSettings) -> CameraSpec | None:
    sizes = {
        key: size
        for key, space in entries.items()
        if is_a(space, "Box") and _is_camera(space, settings)
        if (size := frame_size(space.dtype, space.shape))
    }
    if not (sizes and settings.image_encoder):
        return None
    views = tuple(_views(sizes, settings))
    # Halving a frame removes most of what compression and aliasing have done to it.
    shortest = max(min(view.crop[2:]) for view in views)
    side = settings.image_size or int(np.clip(shortest // 32 * 16, *_USUAL_SIDES))
    encoder = open_encoder(settings.image_encoder, side)
    fixed = None if callable(encoder.model) else encoder.input.side
    if fixed and settings.image_size not in (None, fixed):
        raise InputError(f"{encoder.name} takes images of side {fixed}. Remove image_size.")
    return CameraSpec(views, fixed or side, settings.image_features, encoder.weights)


def _views(sizes: Mapping[str, tuple[int, int]], settings: TaskSettings) -> Iterator[View]:
    stated, crops = settings.image_crop, {}
    for name, crop in stated.items() if isinstance(stated, Mapping) else ():
        if len(keys := matching(name, sizes)) != 1:
            raise InputError(
                f"image_crop names '{name}', and the cameras of '{settings.env}' are "
                f"{', '.join(sizes) or 'one image, which takes a plain list'}."
            )
        crops[keys[0]] = crop
    for key, size in sizes.items():
        crop = stated if isinstance(stated, tuple) else crops.get(key, (0, 0, *size))
        corner, lengths = np.reshape(crop, (2, 2))
        if (corner < 0).any() or (lengths < 1).any() or (corner + lengths > size).any():
            raise InputError(
                f"The crop {list(crop)} does not lie within the {size[0]} by {size[1]} pixels of "
                f"`{key or 'observation'}`. image_crop is [top, left, height, width]."
            )
        yield View(key, size, crop)


def _read_pixels(entries: Mapping[str, Any], settings: TaskSettings) -> PixelSpec:
    where = f"What the agent observes of '{settings.env}'"
    depth_keys = choose_keys(list(entries), settings.depth_keys or (), where=where)
    cameras, state = [], []
    for key, space in entries.items():
        if key in depth_keys or (space.dtype == np.uint8 and len(space.shape) >= 2):
            what = f"The observation '{key}' of '{settings.env}'".replace(" ''", "")
            depths = _depth_range(space, settings, what) if key in depth_keys else None
            cameras.append(Camera(key, _image_shape(space, what), depths))
        else:
            state.append((key, _size(space)))
    if not cameras:
        raise InputError(
            f"pixels=true, but '{settings.env}' gives the agent no image: a uint8 array of shape "
            "(height, width, channels). Add one in a wrapper, or set pixels=false."
        )
    return PixelSpec(tuple(cameras), tuple(state), settings.frame_stack)


def _image_shape(space: Any, what: str) -> tuple[int, int, int]:
    shape = tuple(space.shape)
    # A vector environment of one adds an axis of one, and so does HIL-SERL's ChunkingWrapper.
    while shape[:1] == (1,) and (len(shape) > 3 or (len(shape) == 3 and shape[2] > _MAX_CHANNELS)):
        shape = shape[1:]
    shape = (*shape, 1) if len(shape) == 2 else shape
    if len(shape) != 3 or shape[2] > _MAX_CHANNELS:
        raise InputError(
            f"{what} has shape {space.shape}. An image must be (height, width) or (height, width, "
            f"channels), with at most {_MAX_CHANNELS} channels. Transpose it in a wrapper, and "
            "leave stacking to frame_stack."
        )
    return int(shape[0]), int(shape[1]), int(shape[2])


def _depth_range(space: Any, settings: TaskSettings, what: str) -> tuple[float, float]:
    near, far = settings.depth_range or (float(space.low.min()), float(space.high.max()))
    if not -np.inf < near < far < np.inf:
        raise InputError(f"{what} needs a finite range of depths. Set depth_range=[near,far].")
    return near, far


def _check_array(space: Any, what: str) -> None:
    if not is_a(space, "Box", "MultiBinary"):
        raise InputError(
            f"{what} is {space}, and only arrays (Box) are supported. Leave it out with "
            "observation_keys, or convert it in a wrapper."
        )


def _size(space: Any) -> int:
    return int(np.prod(space.shape))


@dataclasses.dataclass(frozen=True)
class Declared:
    """Plain data, which a robot's host can send to the learner's.

    Attributes:
      low, high: The bounds of the first observed values that are no camera's. None is no bound.
      flattened: The key and shape of each part that a `FlattenObservation` joins, in its order.
      observation_names: The names of the observed values, by entry. A plain array has the key "".
      action_names: The names of the action's values, or none.
      is_simulator: Whether it is this package's, or a library's of simulators. Any other
        environment may be a robot.
    """

    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()
    flattened: tuple[tuple[str, tuple[int, ...]], ...] = ()
    observation_names: dict[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    action_names: tuple[str, ...] = ()
    is_simulator: bool = False


def declared_by(env: Any, spec: TaskSpec, name: str) -> Declared:
    """Reads the spaces and attributes of the raw environment that the setting `name` made."""
    from acme_explore.envs.tasks.catalog import TASKS

    space = env.observation_space
    spaces = leaves(space) if isinstance(space, Mapping) else {"": space}
    compared = {key: spaces[key] for key in state_sizes(spec)}
    library = type(layers(env)[-1]).__module__.partition(".")[0]
    # A user's factory may wrap a simulator in something that also drives a machine.
    is_registered = name.rpartition(":")[0] in ("", "gym", "gymnasium")
    return Declared(
        _bound(compared, "low"),
        _bound(compared, "high"),
        () if spec.observation_keys else _flattened(env),
        _stated_names(env, "observation"),
        _action_names(env, spec),
        name in TASKS or (is_registered and library in _SIMULATORS),
    )


def state_sizes(spec: TaskSpec) -> dict[str, int]:
    """Returns the size of each observed entry that is no camera, in order."""
    if spec.pixels:
        return dict(spec.pixels.state)
    if spec.cameras:
        spec = spec.without_cameras()
        return dict(zip(spec.observation_keys or (), spec.entry_sizes, strict=True))
    sizes = spec.entry_sizes or [spec.observation_size]
    return dict(zip(spec.observation_keys or [""], sizes, strict=False))


def _bound(spaces: Mapping[str, Any], end: str) -> tuple[float | None, ...]:
    """Returns one bound of the joined spaces, scaled as their observations are."""
    ends = {key: getattr(each, end, np.full(each.shape, np.inf)) for key, each in spaces.items()}
    with np.errstate(over="ignore"):
        flat = flatten_observation(ends, list(ends))[:MAX_DIMENSIONS].tolist() if ends else []
    return tuple(value if abs(value) < _NO_BOUND else None for value in flat)


def _flattened(env: Any) -> tuple[tuple[str, tuple[int, ...]], ...]:
    for wrapper, inner in itertools.pairwise(layers(env)):
        if is_a(wrapper, "FlattenObservation"):
            return tuple(_parts(inner.observation_space, ""))
    return ()


def _parts(space: Any, path: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yields the arrays of a space. The parts of a Tuple have their numbers as keys."""
    if isinstance(space, Mapping | Sequence):
        for key, inner in space.items() if isinstance(space, Mapping) else enumerate(space):
            yield from _parts(inner, f"{path}/{key}".removeprefix("/"))
    elif is_a(space, "Discrete", "MultiDiscrete"):  # These are flattened to one-hot vectors.
        yield path, (int(np.sum(space.n if is_a(space, "Discrete") else space.nvec)),)
    else:
        yield path, tuple(map(int, space.shape or ()))


def _action_names(env: Any, spec: TaskSpec) -> tuple[str, ...]:
    """A dict's values that have no stated name are named after their entry."""
    stated, names = _stated_names(env, "action"), list[str]()
    for key, shape, _ in spec.action_parts or ():
        numbered = [f"{key}_{index}" for index in range(math.prod(shape))]
        names += stated.get(key) or (numbered if shape else [key])
    return tuple(names) or stated.get("", ())


def _stated_names(env: Any, field: str) -> dict[str, tuple[str, ...]]:
    """Returns the outermost `observation_names` or `action_names`, where they still apply."""
    attribute, space = f"{field}_names", getattr(env, f"{field}_space")
    for layer in layers(env):
        if (stated := own_attribute(layer, attribute)) is not None:
            break
    else:
        return {}
    by_key = leaves(stated) if isinstance(stated, Mapping) else {"": stated}
    spaces = leaves(space) if isinstance(space, Mapping) else {"": space}
    # A wrapper may have changed the space, and an environment may use the attribute otherwise,
    # as for the choices of a Discrete.
    return {
        key: tuple(map(str, names))
        for key, names in by_key.items()
        if isinstance(names, list | tuple | np.ndarray)
        and key in spaces
        and spaces[key].shape
        and len(names) == math.prod(spaces[key].shape)
    }
