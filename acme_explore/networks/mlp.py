"""The multi-layer perceptron that every network here is made of."""

from collections.abc import Sequence
from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp

Params = Any


class _Linear(hk.Module):
    """Haiku's own would store its weights in the type that it computes in."""

    def __init__(self, size: int, w_init: Any, compute_dtype: str, name: str) -> None:
        super().__init__(name)
        self._size, self._w_init, self._compute_dtype = size, w_init, compute_dtype

    def __call__(self, x: jax.Array) -> jax.Array:
        w = hk.get_parameter("w", (x.shape[-1], self._size), jnp.float32, self._w_init)
        b = hk.get_parameter("b", (self._size,), jnp.float32, jnp.zeros)
        if self._compute_dtype != "float32":
            # Once TensorFlow is loaded, NumPy takes the bare name for TensorFlow's own bfloat16.
            dtype = getattr(jnp, self._compute_dtype)
            x, w = x.astype(dtype), w.astype(dtype)
        return x @ w + b


class Mlp:
    """ReLU layers with Xavier-uniform weights, named `layer_0` onwards.

    `compute_dtype` is for the hidden layers' products alone. Parameters and outputs are float32.
    """

    def __init__(
        self,
        input_size: int,
        hidden_dims: Sequence[int],
        output_size: int,
        *,
        layer_norm: bool = False,
        compute_dtype: str = "float32",
    ) -> None:
        def forward(x: jax.Array) -> jax.Array:
            xavier = hk.initializers.VarianceScaling(1.0, "fan_avg", "uniform")
            for index, size in enumerate(hidden_dims):
                x = _Linear(size, xavier, compute_dtype, name=f"layer_{index}")(x)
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
