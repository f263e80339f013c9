"""Reads what an environment's `reset` and `step` return, or refuses it."""

import numbers
import traceback
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_explore.envs.spec import TaskSpec
from acme_explore.errors import InputError

_ADVICE = (
    "as in Gymnasium and Gym 0.26. Wrap an older environment in Shimmy's GymV21CompatibilityV0, "
    "or in gym.wrappers.compatibility.EnvCompatibility. Both need it to have a seed() method."
)
# These are tested on every step. Making a union takes time, and so does testing an abstract class.
_BOOLEAN, _SEQUENCE, _MAPPING = (bool, np.bool_), (tuple, list), (dict, Mapping)
_REAL = (*_BOOLEAN, float, numbers.Real)


class InterfaceError(InputError):
    """The environment does not keep to Gymnasium's interface, or to its own spaces."""


def checked_reset(env: Any, **arguments: Any) -> tuple[Any, dict[str, Any]]:
    """Resets the environment. Returns the observation and a copy of the info."""
    try:
        result = env.reset(**arguments)
    except TypeError as error:
        if not any(f"keyword argument '{name}'" in str(error) for name in ("seed", "options")):
            raise
        raise InterfaceError(
            f"The environment's reset() must take `seed` and `options`, {_ADVICE}"
        ) from error
    except ValueError as error:
        _explain_unpacking(error, "reset", 2)
        raise
    observation, info = _values(result, "reset", 2)
    return observation, _copied(info, "reset")


def checked_step(env: Any, action: Any) -> tuple[Any, float | None, bool, bool, dict[str, Any]]:
    """Steps the environment. All but the observation are copies, since buffers may be reused."""
    try:
        result = env.step(action)
    except ValueError as error:
        _explain_unpacking(error, "step", 5)
        raise
    observation, reward, terminated, truncated, info = _values(result, "step", 5)
    return (
        observation,
        None if reward is None else _number(reward, "reward"),
        _flag(terminated, "terminated"),
        _flag(truncated, "truncated"),
        _copied(info, "step"),
    )


def success_in(info: Mapping[str, Any]) -> bool | None:
    """Returns whether a step's info reports success, or None if it does not say."""
    for key in "success", "is_success":
        if (value := info.get(key)) is not None:
            return _is_success(value, key)
    return None


def intervention_in(info: Mapping[str, Any], spec: TaskSpec) -> np.ndarray | None:
    """Returns the action that an operator took, scaled as the agent's are, or None if none did.

    The key `intervene_action` is HIL-SERL's (Luo et al., 2024).
    """
    if (value := info.get("intervene_action")) is None:
        return None
    try:
        action = np.asarray(value, np.float64).reshape(1, spec.env_action_size)
    except (TypeError, ValueError):
        action = np.array(np.nan)
    if not np.isfinite(action).all() or (spec.choices and action.item() not in spec.choices):
        raise InterfaceError(
            f"The environment's info['intervene_action'] is {value!r:.80}. It must be an action "
            "of its action_space. Where nobody intervenes, leave it out."
        )
    return spec.from_env_actions(action)[0].clip(-1.0, 1.0)


def _is_success(value: Any, key: str) -> bool | None:
    """A number must reach 1. Of several aims all must be met, unless one is called `task`."""
    if isinstance(value, _REAL):
        return bool(value >= 1)  # type: ignore[operator]
    if isinstance(value, Mapping):
        parts = [value["task"]] if "task" in value else list(value.values())
    elif (array := np.asarray(value)).dtype.kind in "biuf":
        parts = array.ravel().tolist()
    else:
        raise InterfaceError(
            f"The environment's info['{key}'] holds {value!r:.60}. It must be true or false, or a "
            "dict or an array of such flags."
        )
    return all(part is not None and _is_success(part, key) for part in parts) if parts else None


def _values(result: Any, method: str, length: int) -> Any:
    if not isinstance(result, _SEQUENCE) or len(result) != length:
        raise _wrong_length(method, length)
    return result


def _explain_unpacking(error: ValueError, method: str, length: int) -> None:
    """Raises `InterfaceError` if a wrapper of Gym's or Gymnasium's met an older environment."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    library = frame.f_globals.get("__name__", "").partition(".")[0]
    if library in ("gym", "gymnasium") and f"to unpack (expected {length}" in str(error):
        raise _wrong_length(method, length) from error


def _wrong_length(method: str, length: int) -> InterfaceError:
    return InterfaceError(f"The environment's {method}() must return {length} values, {_ADVICE}")


def _number(value: Any, name: str) -> float:
    if isinstance(value, float):  # The usual case, and this runs on every step.
        return float(value)
    try:
        return np.asarray(value, np.float64).item()
    except (TypeError, ValueError) as error:
        raise InterfaceError(
            f"The environment's `{name}` must be one number, and is {value!r:.60}. Reduce it to "
            "one in a wrapper. A vector environment cannot be used: give a single one."
        ) from error


def _flag(value: Any, name: str) -> bool:
    if value is None or isinstance(value, _BOOLEAN):
        return bool(value)
    return bool(_number(value, name))


def _copied(info: Any, method: str) -> dict[str, Any]:
    if not (info is None or isinstance(info, _MAPPING)):
        raise InterfaceError(
            f"The last value from the environment's {method}() must be a dict, {_ADVICE}"
        )
    return dict(info or {})
