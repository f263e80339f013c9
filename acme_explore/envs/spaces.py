"""Reads Gym's and Gymnasium's spaces, which are alike but share no base class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acme_explore.envs.spec import TaskSpec, choose_keys, is_image, leaves
from acme_explore.errors import InputError


def read_spec(env: Any, name: str, observation_keys: Sequence[str] | None) -> TaskSpec:
    """Returns the environment's spec, or refuses spaces that the agent cannot use."""
    if not (hasattr(env, "observation_space") and hasattr(env, "action_space")):
        raise InputError(
            f"'{name}' gave a {type(env).__name__}, which has no observation_space and "
            "action_space. It must give a Gymnasium or Gym 0.26 environment."
        )
    keys, size = _read_observations(env.observation_space, name, observation_keys)
    actions = env.action_space
    if not _is_a(actions, "Box") or not np.issubdtype(actions.dtype, np.floating):
        raise InputError(f"'{name}' has actions {actions}. They must be continuous: a float Box.")
    low, high = actions.low.ravel(), actions.high.ravel()
    if not (np.isfinite(low) & np.isfinite(high) & (low < high)).all():
        raise InputError(
            f"'{name}' has actions {actions}. Give each a finite lower and a greater upper bound."
        )
    return TaskSpec(size, keys, tuple(actions.shape), tuple(low.tolist()), tuple(high.tolist()))


def _read_observations(
    space: Any, name: str, wanted: Sequence[str] | None
) -> tuple[tuple[str, ...] | None, int]:
    if not isinstance(space, Mapping):
        if wanted is not None:
            raise InputError(f"'{name}' has plain array observations. Remove observation_keys.")
        return None, _size(space, f"The observation of '{name}'")
    by_path = leaves(space)
    keys = choose_keys(list(by_path), wanted, where=f"The environment '{name}'")
    for key in keys:
        if is_image(by_path[key].dtype, by_path[key].shape or ()) and key not in (wanted or ()):
            raise InputError(
                f"The observation '{key}' of '{name}' is an image, and the networks would read it "
                "as a flat vector. Set observation_keys to leave it out, or to ask for it."
            )
    return keys, sum(_size(by_path[key], f"The observation '{key}' of '{name}'") for key in keys)


def _size(space: Any, what: str) -> int:
    if not _is_a(space, "Box", "MultiBinary"):
        raise InputError(
            f"{what} is {space}, and only arrays (Box) are supported. Leave it out with "
            "observation_keys, or convert it in a wrapper."
        )
    return int(np.prod(space.shape))


def _is_a(space: Any, *kinds: str) -> bool:
    return any(base.__name__ in kinds for base in type(space).__mro__)
