"""What an environment says of itself without a reset or a step, to compare prior data with."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acme_explore.envs.layers import is_a, layers, own_attribute
from acme_explore.envs.spec import TaskSpec, flatten_observation, leaves

MAX_DIMENSIONS = 256  # Later ones, which are mostly an image's, are not compared.
_NO_BOUND = 1e30
_SIMULATORS = ("acme_explore", "gym", "gymnasium", "gymnasium_robotics", "minigrid")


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
        _stated_names(env, "action").get("", ()),
        name in TASKS or (is_registered and library in _SIMULATORS),
    )


def state_sizes(spec: TaskSpec) -> dict[str, int]:
    """Returns the size of each observed entry that is no camera, in order."""
    if spec.pixels:
        return dict(spec.pixels.state)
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
