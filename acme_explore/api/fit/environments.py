"""Turns an environment, a factory or an id into the setting `env`."""

import contextlib
import copy
import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from acme_explore.envs.registry import construct
from acme_explore.errors import InputError
from acme_explore.specs.task_spec import leaves
from acme_explore.utils import given

Factory = Callable[..., Any]

_COMPARED_STEPS = 8
_USE_A_FACTORY = (
    "Training and evaluation need an environment each, so give a function that makes a new one, "
    "such as `lambda: MyEnv()`."
)


class NamedEnvironment(NamedTuple):
    """The setting `env`, and by that name its factory, if only this process has it."""

    name: str
    factories: Mapping[str, Factory] = {}
    is_closed_after_use: bool = False

    @property
    def can_be_made_again(self) -> bool:
        """Whether `factories` holds a factory that still works after a run."""
        return bool(self.factories) and not self.is_closed_after_use


def name_environment(
    env: Any, kwargs: Mapping[str, Any], launch: str = "single", stored: str = ""
) -> NamedEnvironment:
    """Checks and names `env`. `stored` is the name that it has in the run being resumed."""
    if isinstance(env, str):
        return NamedEnvironment(env)
    _check_kind(env, kwargs)
    path = None if given.is_given(stored) else _import_path(env)
    if launch != "single":
        if path:
            return NamedEnvironment(path)
        raise InputError(
            f"launch='{launch}' makes environments in other processes, which cannot reach this "
            f"one: {_why_local(env, stored)}. Use launch='single', or start a run with an id, or "
            "with a function or class from the top level of a module."
        )
    if is_environment(env):
        name, factory = _name_of(env), _copier(env)
    else:
        name, factory = _checked_factory(env, kwargs)
    if path and factory is env:
        return NamedEnvironment(path)
    name = stored if given.is_given(stored) else given.PREFIX + name
    return NamedEnvironment(name, {name: factory})


def name_robot(env: Any, kwargs: Mapping[str, Any], stored: str = "") -> NamedEnvironment:
    """Names `env` for `control_hz`, without making, copying or stepping it."""
    if isinstance(env, str):
        return NamedEnvironment(env)
    _check_kind(env, kwargs)
    if not given.is_given(stored) and (path := _import_path(env)):
        return NamedEnvironment(path)
    name = stored if given.is_given(stored) else f"{given.PREFIX}robot"
    if is_environment(env):
        return NamedEnvironment(name, {name: lambda: env}, is_closed_after_use=True)
    return NamedEnvironment(name, {name: env})


def _check_kind(env: Any, kwargs: Mapping[str, Any]) -> None:
    if not (is_environment(env) or callable(env)):
        raise InputError(
            f"env is of type {type(env).__name__}. Give a Gymnasium environment, a function or "
            "class that makes one, or an id such as 'Pendulum-v1'."
        )
    if is_environment(env) and kwargs:
        raise InputError("env_kwargs go to a factory, and this environment is already made.")


def is_environment(env: Any) -> bool:
    return not isinstance(env, type) and hasattr(env, "reset") and hasattr(env, "step")


def _import_path(factory: Any) -> str | None:
    """Returns the `module:name` by which another process would find the same factory."""
    module_name, name = getattr(factory, "__module__", None), getattr(factory, "__qualname__", "")
    if not module_name or getattr(sys.modules.get(module_name), name, None) is not factory:
        return None
    # A script, a notebook and a file that was loaded by its path are modules of this process alone.
    package = sys.modules.get(top := module_name.partition(".")[0])
    found = (finder.find_spec(top, None) for finder in sys.meta_path if top != "__main__")
    spec = next(filter(None, found), None)
    is_same = spec and spec.origin == getattr(package, "__file__", None)
    return f"{module_name}:{name}" if is_same else None


def _why_local(env: Any, stored: str) -> str:
    name = getattr(env, "__qualname__", None)
    if given.is_given(stored):
        return "the run began with a Python object"
    if is_environment(env) or not name:
        return f"it is an object of type {type(env).__name__} in this process's memory"
    if "<lambda>" in name:
        return "it is a lambda, which has no name to import"
    if "." in name:
        return f"{name} is defined inside a function or a class"
    return f"{name} is defined in a notebook or a script, which they cannot import"


def _name_of(env: Any) -> str:
    return getattr(getattr(env, "spec", None), "id", None) or type(_innermost(env)).__name__


def _innermost(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def _checked_factory(factory: Factory, kwargs: Mapping[str, Any]) -> tuple[str, Factory]:
    """Returns the name of what a factory makes, and a factory that makes a new one each time."""
    name = getattr(factory, "__name__", type(factory).__name__)
    first, second = (construct(name, factory, **kwargs) for _ in range(2))
    if not is_environment(first):
        raise InputError(
            f"{name} returned a value of type {type(first).__name__}. It must return a Gymnasium "
            "environment."
        )
    if _innermost(first) is _innermost(second):  # As `lambda: env` does.
        return _name_of(first), _copier(first)
    _close(first, second)
    return _name_of(first), factory


def _copier(env: Any) -> Factory:
    """Returns a factory of copies of `env` as it is now, after checking that they act like it.

    One object cannot serve both, because an evaluation comes in the middle of a training episode.
    """
    try:
        template, one, other = (copy.deepcopy(env) for _ in range(3))
    except Exception as error:
        raise InputError(
            f"{_name_of(env)} cannot be copied ({type(error).__name__}: {error}). {_USE_A_FACTORY}"
        ) from error
    if not _acts_alike(env, one, other):
        raise InputError(
            f"A copy of {_name_of(env)} acts differently from it: copies share a simulator, or "
            f"lack changes that were made after its constructor. {_USE_A_FACTORY}"
        )
    _close(one, other)
    return functools.partial(_copy, template)


def _copy(template: Any, **kwargs: Any) -> Any:
    if kwargs.get("render_mode") not in (None, getattr(template, "render_mode", None)):
        raise ValueError("it was made with another render_mode")
    return copy.deepcopy(template)


def _acts_alike(env: Any, one: Any, other: Any) -> bool:
    """Returns whether a copy repeats the original's steps while another copy is in use."""
    try:
        space = copy.deepcopy(env.action_space)
        space.seed(0)
        actions = [space.sample() for _ in range(_COMPARED_STEPS)]
        expected, repeated = _trace(env, actions), _trace(env, actions)
    except Exception:
        return True  # The run's own checks say what is wrong with such an environment.
    if expected != repeated:
        return True  # Its seed does not decide its steps, so there is nothing to compare.
    try:
        return _trace(one, actions, lambda: other.reset(seed=1)) == expected
    except Exception:
        return False


def _trace(env: Any, actions: list[Any], between: Callable[[], Any] = lambda: None) -> list[Any]:
    """Returns the observations and rewards of a seeded episode's first steps."""
    env.reset(seed=0)
    trace = []
    for action in actions:
        between()
        observation, reward, terminated, truncated, _ = env.step(copy.deepcopy(action))
        seen = leaves({"observation": observation, "reward": reward})
        trace.append({key: np.asarray(value).tolist() for key, value in seen.items()})
        if terminated or truncated:
            break
    return trace


def _close(*envs: Any) -> None:
    for env in envs:
        with contextlib.suppress(Exception):  # The run warns of this when it closes its own.
            env.close()
