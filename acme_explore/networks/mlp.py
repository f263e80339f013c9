"""The multi-layer perceptron that every network here is made of."""

import itertools
from collections.abc import Sequence
from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp

Params = Any
XAVIER = hk.initializers.VarianceScaling(1.0, "fan_avg", "uniform")


class _Linear(hk.Module):
    """Haiku's own would store its weights in the type that it computes in."""

    def __init__(self, size: int, compute_dtype: str, name: str) -> None:
        super().__init__(name)
        self._size, self._compute_dtype = size, compute_dtype

    def __call__(self, x: jax.Array) -> jax.Array:
        w = hk.get_parameter("w", (x.shape[-1], self._size), jnp.float32, XAVIER)
        b = hk.get_parameter("b", (self._size,), jnp.float32, jnp.zeros)
        if self._compute_dtype != "float32":
            # Once TensorFlow is loaded, NumPy takes the bare name for TensorFlow's own bfloat16.
            dtype = getattr(jnp, self._compute_dtype)
            x, w = x.astype(dtype), w.astype(dtype)
        return x @ w + b


class Mlp:
    """ReLU layers with Xavier-uniform weights, named `layer_0` onwards.

    `compute_dtype` is for the hidden layers' products alone. Parameters and outputs are float32.
    With `residual`, each hidden size is a block of two layers that each start with LayerNorm.
    """

    def __init__(
        self,
        input_size: int,
        hidden_dims: Sequence[int],
        output_size: int,
        *,
        layer_norm: bool = False,
        compute_dtype: str = "float32",
        residual: bool = False,
        dropout: float = 0.0,
    ) -> None:
        def forward(x: jax.Array) -> jax.Array:
            names = (f"layer_{index}" for index in itertools.count())
            norm_names = (f"norm_{index}" for index in itertools.count())

            def linear(x: jax.Array, size: int) -> jax.Array:
                x = _Linear(size, compute_dtype, name=next(names))(x)
                return hk.dropout(hk.next_rng_key(), dropout, x) if dropout else x

            def activate(x: jax.Array) -> jax.Array:
                if layer_norm:
                    x = hk.LayerNorm(-1, True, True, name=next(norm_names))(x)
                return jax.nn.relu(x)

            if residual:
                x = linear(x, hidden_dims[0])
                for size in hidden_dims:
                    x += linear(activate(linear(activate(x), size)), size)
                x = activate(x)
            else:
                for size in hidden_dims:
                    x = activate(linear(x, size))
            return hk.Linear(output_size, w_init=XAVIER, name=next(names))(x)

        self._input_size = input_size
        self._network: Any = hk.transform(forward)

    def init(self, key: jax.Array) -> Params:
        return self._network.init(key, jnp.zeros((1, self._input_size)))

    def __call__(self, params: Params, *inputs: jax.Array, key: Any = None) -> jax.Array:
        """Returns [..., output_size] for inputs joined on their last axis. Dropout needs `key`."""
        return self._network.apply(params, key, jnp.concatenate(inputs, axis=-1))

    def portable(self, params: Params) -> Params:
        return params
