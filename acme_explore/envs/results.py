"""Reads what an environment's `reset` and `step` return, or refuses it."""

import numbers
import traceback
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_explore.envs.autoreset import final_results
from acme_explore.errors import InputError
from acme_explore.specs.task_spec import TaskSpec
from acme_explore.utils.seeds import seed_global_generators

_ADVICE = (
    "as in Gymnasium and Gym 0.26. Wrap an older environment in Shimmy's GymV21CompatibilityV0, "
    "or in gym.wrappers.compatibility.EnvCompatibility. Both need it to have a seed() method."
)
# These are tested on every step. Making a union takes time, and so does testing an abstract class.
_BOOLEAN, _SEQUENCE, _MAPPING = (bool, np.bool_), (tuple, list), (dict, Mapping)
_REAL = (*_BOOLEAN, float, numbers.Real)
_HIL_SUCCESS = "succeed", "next.success"  # Of HIL-SERL's and gym-hil's tasks, and gym-hil's button.
_TAKEN_ACTION = "intervene_action", "teleop_action", "action_intervention"
# LeRobot's keys are members of an enum, and mean what these of gym-hil's do.
_TELEOP_EVENTS = {"success": "next.success", "is_intervention": "is_intervention"}


class InterfaceError(InputError):
    """The environment does not keep to Gymnasium's interface, or to its own spaces."""


def checked_reset(env: Any, **arguments: Any) -> tuple[Any, dict[str, Any]]:
    """Returns the first observation and a copy of the info. It also seeds the global generators."""
    if (seed := arguments.get("seed")) is not None:
        seed_global_generators(seed)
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
    reward, info = None if reward is None else _number(reward, "reward"), _copied(info, "step")
    terminated, truncated = _flag(terminated, "terminated"), _flag(truncated, "truncated")
    if terminated or truncated:
        observation, info = _checked_final_results(env, observation, info)
        # HIL-SERL and gym-hil report a time limit and an operator's abort as `terminated` too.
        if any(key in info for key in _HIL_SUCCESS) and success_in(info) is False:
            terminated, truncated = False, True
    return observation, reward, terminated, truncated, info


def success_in(info: Mapping[str, Any]) -> bool | None:
    """Returns whether a step's info reports success, or None if it does not say."""
    for key in "success", "is_success":
        if (value := info.get(key)) is not None:
            return _is_success(value, key)
    if "succeed" not in info and "next.success" not in info:
        return None
    flags = [_is_success(info[key], key) for key in _HIL_SUCCESS if info.get(key) is not None]
    return any(flags) if flags else None


def intervention_in(info: Mapping[str, Any], spec: TaskSpec) -> np.ndarray | None:
    """Returns the action that an operator took, scaled as the agent's are, or None if none did.

    HIL-SERL (Luo et al., 2024) sets `intervene_action` only then. gym-hil sets its action on every
    step, and `is_intervention` says whose it is.
    """
    if (flag := info.get("is_intervention")) is None:
        if info.get("intervene_action") is None:
            return None
    elif not _flag(flag, "is_intervention"):
        return None
    key = next((key for key in _TAKEN_ACTION if info.get(key) is not None), None)
    if not key:
        raise InterfaceError(
            "The environment's info['is_intervention'] is true, and the info does not say which "
            "action was taken. Give it as info['teleop_action']."
        )
    value = info[key]
    try:
        action = spec.flat_env_actions(value).reshape(1, spec.env_action_size)
    except (KeyError, TypeError, ValueError):
        action = np.array(np.nan)
    if not np.isfinite(action).all() or (spec.choices and action.item() not in spec.choices):
        raise InterfaceError(
            f"The environment's info['{key}'] is {value!r:.80}. It must be an action "
            "of its action_space. Where nobody intervenes, leave it out."
        )
    return spec.from_env_actions(action)[0].clip(-1.0, 1.0)


def _checked_final_results(env: Any, observation: Any, info: dict[str, Any]) -> tuple[Any, dict]:
    try:
        return final_results(env, observation, info)
    except ValueError as error:
        raise InterfaceError(
            "The environment resets itself (autoreset), and the final observation in its info is "
            f"not laid out as the others are: {error}. A wrapper that changes observations must "
            "change that one too, or go inside the layer that resets."
        ) from error


def _is_success(value: Any, key: str) -> bool | None:
    """A number must reach 1. Of several aims all must be met, unless one is called `task`."""
    if isinstance(value, _REAL):
        return bool(value >= 1)  # type: ignore[operator]
    if isinstance(value, Mapping):
        parts = [value["task"]] if "task" in value else list(value.values())
    elif (array := np.asarray(value)).dtype.kind in "biuf" or _holds_objects(value):
        parts = array.ravel().tolist()
    else:
        raise InterfaceError(
            f"The environment's info['{key}'] holds {value!r:.60}. It must be true or false, or a "
            "dict or an array of such flags."
        )
    return all(part is not None and _is_success(part, key) for part in parts) if parts else None


def _holds_objects(value: Any) -> bool:
    """A vector environment keeps NumPy's flags in such an array."""
    return isinstance(value, np.ndarray) and value.dtype == object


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
    copied = dict(info or {})
    for key in info or ():
        if type(key) is not str and type(key).__name__ == "TeleopEvents":
            name = _TELEOP_EVENTS.get(key.value, key)
            copied[name] = copied.get(name) or copied[key]
    return copied
