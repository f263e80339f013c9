"""The multi-layer perceptron that every network here is made of."""

from collections.abc import Sequence
from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp

Params = Any


class Mlp:
    """ReLU layers with Xavier-uniform weights, named `layer_0` onwards."""

    def __init__(
        self,
        input_size: int,
        hidden_dims: Sequence[int],
        output_size: int,
        *,
        layer_norm: bool = False,
    ) -> None:
        def forward(x: jax.Array) -> jax.Array:
            xavier = hk.initializers.VarianceScaling(1.0, "fan_avg", "uniform")
            for index, size in enumerate(hidden_dims):
                x = hk.Linear(size, w_init=xavier, name=f"layer_{index}")(x)
                if layer_norm:
                    x = hk.LayerNorm(-1, True, True, name=f"norm_{index}")(x)
                x = jax.nn.relu(x)
            return hk.Linear(output_size, w_init=xavier, name=f"layer_{len(hidden_dims)}")(x)

        self._input_size = input_size
        self._network: Any = hk.without_apply_rng(hk.transform(forward))

    def init(self, key: jax.Array) -> Params:
        return self._network.init(key, jnp.zeros((1, self._input_size)))

    def __call__(self, params: Params, *inputs: jax.Array) -> jax.Array:
        """Returns [..., output_size] for inputs that are joined along their last axis."""
        return self._network.apply(params, jnp.concatenate(inputs, axis=-1))
