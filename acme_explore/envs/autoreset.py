"""Environments that reset themselves in an episode's last step.

That step gives the next episode's first observation and info, and the true ones are in the info.
One that resets in the step after needs nothing, since a `reset` always comes first.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from acme_explore.envs.wrappers import enforced_limit, is_a, layers, own_attribute
from acme_explore.specs.task_spec import leaves

# Of Gymnasium and Isaac Lab, of Gym and ManiSkill, and of Stable-Baselines3.
FINAL_OBSERVATION_KEYS = "final_obs", "final_observation", "terminal_observation"
_FINAL_INFO = "final_info"
_PLAIN_WRAPPERS = "gym", "gymnasium", "acme_explore"  # The packages whose wrappers add no reset.


def turn_off_autoreset(env: Any) -> None:
    """Uses the switch that gym-hil and ManiSkill have. gym-hil would lose the final observation."""
    for layer in layers(env):
        if getattr(layer, "__dict__", {}).get("auto_reset") is True:
            layer.auto_reset = False


def declares_autoreset(env: Any) -> bool:
    """Whether the environment says that it resets itself in an episode's last step."""
    chain = layers(env)
    is_off = any(own_attribute(layer, "auto_reset") is False for layer in chain)
    return not is_off and any(map(_declares_autoreset, chain))


def final_results(env: Any, observation: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Returns the observation and the info with which an episode really ended.

    Raises `ValueError` if the final observation is not laid out as the others are.
    """
    final, part = None, info
    while isinstance(part, Mapping):  # Where several layers reset, the innermost comes last.
        for key in FINAL_OBSERVATION_KEYS:
            if (value := _only(part.get(key))) is not None:
                final = value
        info, part = {**info, **part}, _only(part.get(_FINAL_INFO))
    if final is None:
        return observation, info
    try:
        for wrapper in reversed(_observation_wrappers_around_reset(env)):
            final = wrapper.observation(final)
        return _laid_out_as(final, observation), info
    except (IndexError, KeyError, TypeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error


@contextlib.contextmanager
def recording_resets(env: Any) -> Iterator[list[Any]]:
    """Yields a list that gets what each layer's `reset` returns, whoever calls it.

    Only this shows that an environment resets itself without saying so.
    """
    results: list[Any] = []

    def recorded(reset: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            results.append(result := reset(*args, **kwargs))
            return result

        return call

    with contextlib.ExitStack() as restore:
        for layer in layers(env):
            own, reset = getattr(layer, "__dict__", None), own_attribute(layer, "reset")
            if own is not None and reset:
                if "reset" in own:
                    restore.callback(own.update, reset=reset)
                else:
                    restore.callback(own.pop, "reset", None)
                own["reset"] = recorded(reset)
        yield results


def has_final_observation(info: Mapping[str, Any]) -> bool:
    return any(key in info for key in FINAL_OBSERVATION_KEYS)


def is_declared_at(env: Any, steps: int) -> bool:
    """Whether an end after `steps` steps is one at which the environment says that it resets.

    A wrapper's time limit may come before the environment's own end.
    """
    return declares_autoreset(env) and steps != enforced_limit(env)


def describe_lost_observation(env: Any, name: str) -> str:
    is_isaac_lab = any(is_a(each, "ManagerBasedRLEnv", "DirectRLEnv") for each in layers(env))
    return (
        f"'{name}' resets itself in an episode's last step (autoreset), and does not give the "
        "observation on which the episode ended. That step would seem to lead to the next "
        "episode's start. "
    ) + (
        "Set compute_final_obs=True in its cfg."
        if is_isaac_lab
        else "Leave the reset to the caller, or put that observation in info['final_obs']."
    )


def is_result_of_reset(observation: Any, results: list[Any]) -> bool:
    """Whether one of the resets that `recording_resets` saw gave the observation."""
    firsts = (result[0] if isinstance(result, tuple) else result for result in results)
    return any(are_equal(first, observation) for first in firsts)


def are_equal(one: Any, other: Any) -> bool:
    """Whether two observations hold the same values."""
    first, second = leaves({"": one}), leaves({"": other})
    return first.keys() == second.keys() and all(
        np.array_equal(np.ravel(first[key]), np.ravel(second[key])) for key in first
    )


def _declares_autoreset(layer: Any) -> bool:
    metadata = own_attribute(layer, "metadata")
    if isinstance(metadata, Mapping) and (mode := metadata.get("autoreset_mode")) is not None:
        return bool(getattr(mode, "value", mode) == "SameStep")
    # Gym's vector environments have no other mode, and nor has Isaac Lab.
    return own_attribute(layer, "is_vector_env") is True or is_a(layer, "AutoResetWrapper")


def _observation_wrappers_around_reset(env: Any) -> list[Any]:
    """Returns the `ObservationWrapper`s that the final observation has not passed through."""
    chain = layers(env)
    declaring = (
        index
        for index, layer in enumerate(chain)
        if is_a(layer, "AutoResetWrapper")
        or (own_attribute(layer, "env") is None and _declares_autoreset(layer))
    )
    with_own_step = (
        index
        for index, layer in enumerate(chain)
        if _step_of(layer).partition(".")[0] not in _PLAIN_WRAPPERS
    )
    resetting = next(declaring, next(with_own_step, len(chain)))
    plain = ".ObservationWrapper.step", "._ObservationWrapper.step"
    return [layer for layer in chain[:resetting] if _step_of(layer).endswith(plain)]


def _step_of(layer: Any) -> str:
    """Returns the full name of the layer's `step`, which says in which class it was written."""
    step = getattr(type(layer), "step", None)
    return f"{getattr(step, '__module__', '')}.{getattr(step, '__qualname__', '')}"


def _only(value: Any) -> Any:
    """A vector environment has a list, or an array of objects, with one for each environment."""
    is_list = isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object)
    return value[0] if is_list and len(value) == 1 else value


def _laid_out_as(final: Any, usual: Any) -> Any:
    """Adds or removes an axis of one."""
    if isinstance(usual, Mapping):
        return {key: _laid_out_as(final[key], value) for key, value in usual.items()}
    if isinstance(final, Mapping) or np.squeeze(final).shape != np.squeeze(usual).shape:
        raise ValueError(f"it does not have the shape {np.shape(usual)}")
    return np.asarray(final).reshape(np.shape(usual))
