"""Networks that users write as Haiku functions, checked before a run starts."""

from collections.abc import Callable
from typing import Any

import haiku as hk
import jax
import numpy as np

from acme_explore.errors import InputError
from acme_explore.networks.mlp import Params


class HaikuFunction:
    """A function of Haiku modules that gives one or more numbers for each item of a batch.

    The function always sees a single batch axis, and may return [B] or [B, 1] arrays.

    Args:
      role: What error messages call the function.
      example: Its arguments for a batch of two, with which it is initialised.
      outputs: How many arrays it returns. More than one come as a tuple.

    Raises:
      InputError: The function fails on the example, or returns another shape.
    """

    def __init__(
        self, function: Callable[..., Any], role: str, example: tuple, outputs: int = 1
    ) -> None:
        self._network, self._example = hk.transform(function), example
        described = f"The {role} `{getattr(function, '__name__', function)}`"
        try:
            found = jax.eval_shape(self._try_example)
        except Exception as error:
            raise InputError(
                f"{described} failed with {type(error).__name__}: {error}. It must be a function "
                "that calls Haiku modules, as `hk.transform` takes it."
            ) from error
        shapes = [leaf.shape for leaf in jax.tree.leaves(found)]
        if len(shapes) != outputs or not set(shapes) <= {(2,), (2, 1)}:
            raise InputError(
                f"{described} must return {outputs} array(s) of shape [B] or [B, 1]. For a batch "
                f"of B = 2 it returns the shapes {shapes}."
            )

    def init(self, key: jax.Array) -> Params:
        return self._network.init(key, *self._example)

    def __call__(self, params: Params, key: jax.Array, *inputs: Any) -> Any:
        """Returns the outputs for inputs whose first array is [..., size]. Each output is [...]."""
        batch_shape = jax.tree.leaves(inputs)[0].shape[:-1]
        flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[len(batch_shape) :]), inputs)
        outputs = self._network.apply(params, key, *flat)
        return jax.tree.map(lambda output: output.reshape(batch_shape), outputs)

    def _try_example(self) -> Any:
        key = jax.random.key(0)
        return self._network.apply(self.init(key), key, *self._example)


class HaikuCritics:
    """An ensemble of a user's critic, with the interface of `CriticEnsemble`."""

    def __init__(
        self, critic: Callable[..., Any], observation_size: int, action_size: int, members: int
    ) -> None:
        example = np.zeros((2, observation_size), "f"), np.zeros((2, action_size), "f")
        self._critic, self._members = HaikuFunction(critic, "critic", example), members

    def init(self, key: jax.Array) -> Params:
        return jax.vmap(self._critic.init)(jax.random.split(key, self._members))

    def __call__(
        self, params: Params, observation: jax.Array, action: jax.Array, key: jax.Array
    ) -> jax.Array:
        """Returns [E, B] values for the E members in `params`."""
        keys = jax.random.split(key, len(jax.tree.leaves(params)[0]))
        return jax.vmap(lambda own, key: self._critic(own, key, observation, action))(params, keys)
