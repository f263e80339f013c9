"""Warns where data and environment may join their entries, or their axes, in different orders."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acme_explore.envs.task import Task

STORED_SHAPES = "stored_shapes"  # Metadata of an episode that was adapted to a task.
Shape = Sequence[int]


class StoredShapes(NamedTuple):
    """The entries that were joined, in order, with the shape of one step of each.

    Attributes:
      observation, action: Shapes by key. A plain array has the key "".
      is_order_known: Whether the user or this package chose the order of the observation's values.
    """

    observation: dict[str, Shape]
    action: dict[str, Shape]
    is_order_known: bool

    def to_json(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_json(cls, content: bytes) -> "StoredShapes":
        return cls(*json.loads(content))


def order_warnings(stored: StoredShapes, task: Task) -> Iterator[str]:
    """Yields a line for each way in which data of the right size may be in the wrong order."""
    spec, env = task.spec, task.settings.env
    keys, env_keys = list(stored.observation), list(spec.observation_keys or [""])
    env_shapes = dict(zip(env_keys, spec.entry_shapes, strict=False))
    is_chosen = task.settings.observation_keys or task.settings.goal_rollouts
    if keys and sorted(keys) == sorted(joined := list(task.flattened_keys)):
        if keys != joined:
            yield (
                f"The data's entries are joined in the order {', '.join(keys)}, and {env} flattens "
                f"them in another. Set prior_observation_keys=[{','.join(joined)}]."
            )
    elif len(keys) > 1 and len(env_keys) == 1 and not stored.is_order_known:
        yield (
            f"The data's entries are joined in sorted order ({', '.join(keys)}), and {env} gives "
            "one array, whose order may differ. State the order with prior_observation_keys."
        )
    elif len(keys) == 1 and len(env_keys) > 1 and not (stored.is_order_known or is_chosen):
        yield (
            f"The entries of {env} are joined in sorted order ({', '.join(env_keys)}), and the "
            "data has one array, whose order may differ: FlattenObservation keeps the order of its "
            "Dict. State the data's order with observation_keys."
        )
    elif keys != env_keys and sorted(keys) == sorted(env_keys):
        yield (
            f"The data's entries are joined in the order {', '.join(keys)}, and those of {env} in "
            f"the order {', '.join(env_keys)}. Make prior_observation_keys and observation_keys "
            "agree."
        )
    elif len(keys) == len(env_shapes):
        for (key, shape), env_shape in zip(
            stored.observation.items(), env_shapes.values(), strict=True
        ):
            yield from _axis_warnings(f"observation/{key}".rstrip("/"), shape, env_shape, env)
    if len(stored.action) == 1 and not spec.choices:
        (shape,) = stored.action.values()
        yield from _axis_warnings("action", shape, spec.action_shape, env)


def _axis_warnings(path: str, shape: Shape, env_shape: Shape, env: str) -> Iterator[str]:
    """A vector stands for any array of its size, and axes of length 1 change no order."""
    axes, env_axes = ([length for length in each if length != 1] for each in (shape, env_shape))
    if axes != env_axes and (
        min(len(axes), len(env_axes)) > 1 or math.prod(axes) != math.prod(env_axes)
    ):
        yield (
            f"`{path}` has shape {tuple(shape)} in the data and {tuple(env_shape)} in {env}. Both "
            "are read row by row, so their values come in different orders. Store the data with "
            "the environment's axes."
        )
