"""Walks through an environment's wrappers, of Gym, of Gymnasium or of a user's own making."""

from typing import Any

_MAX_LAYERS = 100


def layers(env: Any) -> list[Any]:
    """Returns the environment's wrappers from the outside in, and then the environment itself."""
    found = [env]
    while len(found) < _MAX_LAYERS and (inner := own_attribute(found[-1], "env")) is not None:
        if inner is found[-1]:
            break
        found.append(inner)
    return found


def own_attribute(layer: Any, name: str) -> Any:
    """Returns a layer's attribute, or None. What it only forwards from within does not count."""
    try:
        return object.__getattribute__(layer, name)
    except AttributeError:
        return None
