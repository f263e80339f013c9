"""Finds a method by name or import path."""

from acme_explore.agents.auto import config as auto
from acme_explore.agents.core.method import Method
from acme_explore.agents.explore import config as explore
from acme_explore.agents.goals import config as goals
from acme_explore.agents.imitation import config as imitation
from acme_explore.agents.planner import config as planner
from acme_explore.agents.scout import config as scout
from acme_explore.agents.skills import config as skills
from acme_explore.agents.sunrise import config as sunrise
from acme_explore.agents.supe import config as supe
from acme_explore.agents.supe_counts import config as supe_counts
from acme_explore.errors import InputError, suggest
from acme_explore.utils.import_paths import import_user_module

_FAMILIES = explore, supe, supe_counts, auto, scout, planner, sunrise, goals, imitation, skills
METHODS = {name: method for family in _FAMILIES for name, method in family.METHODS.items()}


def find_method(name: str) -> Method:
    """Returns the built-in method `name`, or a user's that is given as `module:attribute`."""
    if name in METHODS:
        return METHODS[name]
    module, colon, attribute = name.partition(":")
    if not colon:
        hint = suggest(name, METHODS, otherwise=f"The methods are {', '.join(METHODS)}.")
        raise InputError(f"Unknown method '{name}'. {hint}")
    method = getattr(import_user_module(module, setting="method"), attribute, None)
    if not isinstance(method, Method):
        raise InputError(f"method={name}: '{module}' has no Method named '{attribute}'.")
    return method
