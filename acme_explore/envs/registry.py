"""Finds an environment by Gymnasium id, Gym id or import path."""

import importlib
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from acme_explore.errors import InputError, suggest
from acme_explore.import_paths import import_user_module

_LIBRARIES = ("gymnasium", "gym")


def make_env(
    name: str, kwargs: Mapping[str, Any], others: Iterable[str] = ()
) -> tuple[Any, int | None]:
    """Returns the environment, and the time limit that it was registered with.

    The caller applies the limit: a registered environment is made without its own. `others` are
    names to suggest for a misspelt one.
    """
    prefix, _, target = name.rpartition(":")
    if prefix and prefix not in _LIBRARIES:
        module = import_user_module(prefix, setting="env")
        if hasattr(module, target):
            return construct(name, getattr(module, target), **kwargs), None
        # Otherwise the import was for the ids that the module registers.

    known = list(others)
    for library in _libraries(only=prefix if prefix in _LIBRARIES else None):
        registry = library.envs.registry
        if target in registry:
            env = construct(
                name,
                library.make,
                target,
                max_episode_steps=2**62,  # Gym 0.26 has no way to ask for none.
                disable_env_checker=True,
                **kwargs,
            )
            return env, registry[target].max_episode_steps
        known += registry
    hint = "Give a Gymnasium or Gym id, or an import path such as my_package.envs:MyEnv."
    raise InputError(f"Unknown environment '{name}'. {suggest(target, known, hint)}")


def _libraries(only: str | None) -> Iterator[ModuleType]:
    """Yields the registries to search, importing each only if the last had no match."""
    if only != "gym":
        gymnasium = importlib.import_module("gymnasium")
        yield gymnasium
        importlib.import_module("gymnasium_robotics")  # Registers the mazes, Fetch and Adroit.
        yield gymnasium
        importlib.import_module("minigrid")
        yield gymnasium
    if only != "gymnasium":
        yield importlib.import_module("gym")


def construct(name: str, factory: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls an environment's factory, and reports any failure as an `InputError`."""
    try:
        return factory(*args, **kwargs)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Making the environment '{name}' failed with {type(error).__name__}: {error}. "
            "Check env and env_kwargs."
        ) from error
