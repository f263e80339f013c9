"""Walks through an environment's wrappers, of Gym, of Gymnasium or of a user's own making."""

from typing import Any

_MAX_LAYERS = 100


def layers(env: Any) -> list[Any]:
    """Returns the environment's wrappers from the outside in, and then the environment itself.

    A vector environment of one counts as a wrapper of that one.
    """
    found = [env]
    while len(found) < _MAX_LAYERS and (inner := _within(found[-1])) is not None:
        if inner is found[-1]:
            break
        found.append(inner)
    return found


def held_environments(env: Any) -> list[Any]:
    """Returns the layers, and each environment that one of them holds under any name."""
    found = layers(env)
    for holder in found:  # It grows meanwhile.
        for value in getattr(holder, "__dict__", {}).values():
            for each in value[:_MAX_LAYERS] if isinstance(value, list | tuple) else [value]:
                is_environment = hasattr(type(each), "step") and hasattr(type(each), "reset")
                if is_environment and not any(each is known for known in found):
                    found.append(each)
    return found


def own_attribute(layer: Any, name: str) -> Any:
    """Returns a layer's attribute, or None. What it only forwards from within does not count."""
    try:
        return object.__getattribute__(layer, name)
    except AttributeError:
        return None


def is_a(value: Any, *kinds: str) -> bool:
    """Tests a class by its name, since Gym's and Gymnasium's are alike but share no base class."""
    return any(base.__name__ in kinds for base in type(value).__mro__)


def _within(layer: Any) -> Any:
    for name in "env", "venv":  # The second is Stable-Baselines3's.
        if (inner := own_attribute(layer, name)) is not None:
            return inner
    members = own_attribute(layer, "envs") if is_a(layer, "VectorEnv", "VecEnv") else None
    return members[0] if isinstance(members, list) and len(members) == 1 else None
