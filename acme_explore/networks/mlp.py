"""The multi-layer perceptron that every network here is made of."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.errors import InputError
from acme_explore.networks.numpy_mlp import ACTIVATIONS

Params = Any
XAVIER = hk.initializers.VarianceScaling(1.0, "fan_avg", "uniform")


class Initializers(NamedTuple):
    """The Haiku initialisers of an `Mlp`'s layers."""

    hidden_weights: Any = XAVIER
    hidden_biases: Any = jnp.zeros
    output_weights: Any = XAVIER
    output_biases: Any = jnp.zeros


class _Linear(hk.Module):
    """A linear layer that stores float32 weights and multiplies in `compute_dtype`.

    `hk.Linear` would store its weights in the type that it computes in.
    """

    def __init__(self, size: int, compute_dtype: str, inits: Initializers, name: str) -> None:
        super().__init__(name)
        self._size, self._compute_dtype, self._inits = size, compute_dtype, inits

    def __call__(self, x: jax.Array) -> jax.Array:
        w = hk.get_parameter(
            "w", (x.shape[-1], self._size), jnp.float32, self._inits.hidden_weights
        )
        b = hk.get_parameter("b", (self._size,), jnp.float32, self._inits.hidden_biases)
        if self._compute_dtype != "float32":
            # Once TensorFlow is loaded, NumPy takes the bare name for TensorFlow's own bfloat16.
            dtype = getattr(jnp, self._compute_dtype)
            x, w = x.astype(dtype), w.astype(dtype)
        return x @ w + b


class Mlp:
    """An MLP, by default with ReLU and Xavier-uniform weights. Its layers are `layer_0` onwards.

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
        activation: str = "relu",
        inits: Initializers = Initializers(),  # noqa: B008
    ) -> None:
        def forward(x: jax.Array) -> jax.Array:
            names = (f"layer_{index}" for index in itertools.count())
            norm_names = (f"norm_{index}" for index in itertools.count())

            def linear(x: jax.Array, size: int) -> jax.Array:
                x = _Linear(size, compute_dtype, inits, name=next(names))(x)
                return hk.dropout(hk.next_rng_key(), dropout, x) if dropout else x

            def activate(x: jax.Array) -> jax.Array:
                if layer_norm:
                    x = hk.LayerNorm(-1, True, True, name=next(norm_names))(x)
                # JAX's own ReLU has a cheaper gradient than `maximum`.
                return jax.nn.relu(x) if activation == "relu" else ACTIVATIONS[activation](jnp, x)

            if residual:
                x = linear(x, hidden_dims[0])
                for size in hidden_dims:
                    x += linear(activate(linear(activate(x), size)), size)
                x = activate(x)
            else:
                for size in hidden_dims:
                    x = activate(linear(x, size))
            w_init, b_init = inits.output_weights, inits.output_biases
            return hk.Linear(output_size, w_init=w_init, b_init=b_init, name=next(names))(x)

        self._is_residual = residual
        self._input_size, self._activation = input_size, list(ACTIVATIONS).index(activation)
        self._network: Any = hk.transform(forward)

    def init(self, key: jax.Array) -> Params:
        return self._network.init(key, jnp.zeros((1, self._input_size)))

    def __call__(self, params: Params, *inputs: jax.Array, key: Any = None) -> jax.Array:
        """Returns [..., output_size] for inputs joined on their last axis. Dropout needs `key`."""
        return self._network.apply(params, key, jnp.concatenate(inputs, axis=-1))

    def inference_params(self, params: Params) -> Params:
        """Returns the weights as `numpy_mlp` takes them."""
        if self._is_residual:
            raise InputError("Actors cannot run a residual Mlp in NumPy. Leave `residual` out.")
        return {**params, "activation": np.int32(self._activation)} if self._activation else params
