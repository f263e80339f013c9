"""Finds an environment by Gymnasium id, Gym id or import path."""

import importlib
import importlib.util
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from acme_explore.errors import InputError, suggest
from acme_explore.utils import given, privacy
from acme_explore.utils.import_paths import import_user_module
from acme_explore.utils.installation import has_extra, install_command, require_extra

_LIBRARIES = ("gymnasium", "gym")
_OUR_ARGUMENTS = "disable_env_checker", "max_episode_steps"
# How the ids of Gymnasium-Robotics and MiniGrid begin.
_SIMULATED = ("PointMaze", "AntMaze", "Fetch", "Adroit", "Hand", "Franka", "MiniGrid", "BabyAI")


def make_env(
    name: str, kwargs: Mapping[str, Any], others: Iterable[str] = ()
) -> tuple[Any, int | None]:
    """Returns the environment, and the time limit that it was registered with.

    The caller applies the limit: a registered environment is made without its own. `others` are
    names to suggest for a misspelt one.
    """
    if given.is_given(name):
        return construct(name, given.environment_factory(name), **kwargs), None
    prefix, _, target = name.rpartition(":")
    if prefix and prefix not in _LIBRARIES:
        module = import_user_module(prefix, setting="env")
        if hasattr(module, target):
            return construct(name, getattr(module, target), **kwargs), None
        # Otherwise the import was for the ids that the module registers.

    if prefix == "gym":
        require_extra("gym", f"env={name}")
    known = list(others)
    for library in _libraries(only=prefix if prefix in _LIBRARIES else None):
        registry = library.envs.registry
        if target in registry:
            if ".mujoco" in str(registry[target].entry_point):
                require_extra("simulators", f"env={name}")
            # Gym 0.26 has no way to ask for no limit.
            arguments = {"disable_env_checker": True, **kwargs, "max_episode_steps": 2**62}
            env = construct(name, library.make, target, **arguments)
            return env, kwargs.get("max_episode_steps") or registry[target].max_episode_steps
        known += registry
    if target.startswith(_SIMULATED):
        require_extra("simulators", f"env={name}")
    hint = "Give a Gymnasium or Gym id, or an import path such as my_package.envs:MyEnv."
    if missing := [extra for extra in ("simulators", "gym") if not has_extra(extra)]:
        hint += f" More ids come with {install_command(*missing)}."
    raise InputError(f"Unknown environment '{name}'. {suggest(target, known, hint)}")


def _libraries(only: str | None) -> Iterator[ModuleType]:
    """Yields the registries to search, importing each only if the last had no match."""
    if only != "gym":
        gymnasium = importlib.import_module("gymnasium")
        yield gymnasium
        for module in "gymnasium_robotics", "minigrid":  # Importing them registers their ids.
            if importlib.util.find_spec(module):
                importlib.import_module(module)
                yield gymnasium
    if only != "gymnasium" and has_extra("gym"):
        yield importlib.import_module("gym")


def construct(name: str, factory: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls an environment's factory, and reports any failure as an `InputError`."""
    try:
        return factory(*args, **kwargs)
    except InputError:
        raise
    except Exception as error:
        own = {key: value for key, value in kwargs.items() if key not in _OUR_ARGUMENTS}
        cause = privacy.scrubbed(str(error), own)  # Gymnasium's errors quote every argument.
        raise InputError(
            f"Making the environment '{name}' failed with {type(error).__name__}: {cause}. "
            "Check env and env_kwargs."
        ) from error
