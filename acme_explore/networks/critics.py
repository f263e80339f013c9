"""An ensemble of Q-networks, evaluated as one.

On a CPU it runs `ensemble_values`, whose gradient is written out, in the layout that XLA runs best
there: weights are [E, outputs, inputs] and activations [E, features, B]. Forward products then have
no transposed operand, which would cost 40 % more, and LayerNorm is vectorised over the batch.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.numpy_mlp import NORM_EPSILON

_EXACT = jax.lax.Precision.HIGHEST  # For sums that are only written as products.
_SLICES = 8


class CriticEnsemble:
    """E critics with LayerNorm, as in RLPD.

    Every parameter has a leading axis of members, and weights are [E, outputs, inputs].
    """

    def __init__(
        self,
        input_size: int,
        hidden_dims: Sequence[int],
        members: int,
        compute_dtype: str = "float32",
        *,
        residual: bool = False,
        dropout: float = 0.0,
    ) -> None:
        self._mlp = Mlp(
            input_size,
            hidden_dims,
            1,
            layer_norm=True,
            compute_dtype=compute_dtype,
            residual=residual,
            dropout=dropout,
        )
        self._has_cpu_version = compute_dtype == "float32" and not (residual or dropout)
        self._members = members

    def init(self, key: jax.Array) -> Params:
        return _transposed(jax.vmap(self._mlp.init)(jax.random.split(key, self._members)))

    def __call__(
        self, params: Params, observation: jax.Array, action: jax.Array, key: Any = None
    ) -> jax.Array:
        """Returns [E, B] values for the E members in `params`. Dropout needs `key`."""
        if self._has_cpu_version and jax.default_backend() == "cpu":
            return ensemble_values(params, jnp.concatenate([observation, action], axis=-1))
        return self.plain(params, observation, action, key)

    def plain(
        self, params: Params, observation: jax.Array, action: jax.Array, key: Any = None
    ) -> jax.Array:
        """Returns the same values without `ensemble_values`, as accelerators do."""
        keys = None if key is None else jax.random.split(key, len(params["layer_0"]["b"]))
        members = jax.vmap(lambda member, key: self._mlp(member, observation, action, key=key))
        return members(_transposed(params), keys)[..., 0]


def _transposed(params: Params) -> Params:
    return jax.tree.map(lambda array: array.mT if array.ndim == 3 else array, params)


class _Layer(NamedTuple):
    w: jax.Array
    b: jax.Array
    scale: jax.Array
    offset: jax.Array


def ensemble_values(params: Params, inputs: jax.Array) -> jax.Array:
    """Returns [E, B] values for [B, size] inputs."""
    depth, x = len(params) // 2, inputs.T
    for index in range(depth):
        x = _hidden(_Layer(**params[f"layer_{index}"], **params[f"norm_{index}"]), x)
    head = params[f"layer_{depth}"]
    return _output(head["w"][:, 0], x) + head["b"]


@jax.custom_vjp
def _hidden(layer: _Layer, x: jax.Array) -> jax.Array:
    """Returns relu(layer_norm(w x + b)). In the first layer, all members share a [size, B] `x`."""
    return _hidden_forward(layer, x)[0]


def _hidden_forward(layer: _Layer, x: jax.Array) -> tuple[jax.Array, tuple]:
    z, bias = layer.w @ x, layer.b[..., None]
    mean = _feature_mean(jnp.add, z, bias)
    variance = _feature_mean(lambda z, bias: jnp.square(z + bias - mean), z, bias)
    inverse_std = jax.lax.rsqrt(variance + NORM_EPSILON)
    normal = (_out_of_place(z) + bias - mean) * inverse_std
    y = jnp.maximum(normal * layer.scale[..., None] + layer.offset[..., None], 0)
    return y, (layer, x, normal, inverse_std, y)


def _hidden_backward(saved: tuple, d_y: jax.Array) -> tuple[_Layer, jax.Array]:
    layer, x, normal, inverse_std, y = saved
    d_affine = jnp.where(y > 0, _out_of_place(d_y), 0)
    d_times_normal = d_affine * normal
    # LayerNorm passes back what is left after removing the mean and the part along `normal`.
    weights = layer.scale / layer.scale.shape[1]
    mean, along = (_product(weights, d, 1, 1, _EXACT)[:, None] for d in (d_affine, d_times_normal))
    d_normal = _out_of_place(d_affine) * layer.scale[..., None]
    d_z = inverse_std * (d_normal - mean - normal * along)
    d_w = _product(d_z, x, 2, 2) if x.ndim == 3 else d_z @ x.T
    d_x = _product(layer.w, d_z, 1, 1)
    d_layer = _Layer(d_w, *map(_batch_sum, (d_z, d_times_normal, d_affine)))
    return d_layer, d_x if x.ndim == 3 else d_x.sum(axis=0)


_hidden.defvjp(_hidden_forward, _hidden_backward)


@jax.custom_vjp
def _output(w: jax.Array, x: jax.Array) -> jax.Array:
    return _product(w, x, 1, 1)


def _output_backward(saved: tuple, d_q: jax.Array) -> tuple[jax.Array, jax.Array]:
    w, x = saved
    # XLA would fuse all that `d_q` comes from, the target included, into the next kernel, and so
    # compute it again for every feature. It does not fuse across a product.
    d_q = jnp.matmul(jnp.eye(len(d_q), dtype=d_q.dtype), d_q, precision=_EXACT)
    return _product(x, d_q, 2, 1), w[..., None] * d_q[:, None]


_output.defvjp(lambda w, x: (_output(w, x), (w, x)), _output_backward)


def _out_of_place(x: jax.Array) -> jax.Array:
    """Returns `x`, such that an elementwise kernel that reads it does not write over it.

    XLA's kernels are not vectorised if they work in place, and then take four times as long. XLA
    gives a kernel a separate output if any result depends on another element than its own.
    """
    return x + 0 * x[0, 0, 0]


def _product(
    left: jax.Array, right: jax.Array, left_axis: int, right_axis: int, precision: Any = None
) -> jax.Array:
    """Contracts one axis of `left` with one of `right`, for each member of the ensemble."""
    return jax.lax.dot_general(
        left, right, (((left_axis,), (right_axis,)), ((0,), (0,))), precision
    )


def _feature_mean(function: Callable[..., jax.Array], *arrays: jax.Array) -> jax.Array:
    """Returns the [E, 1, B] mean over features of `function(*arrays)`.

    XLA stores the whole input of a reduction first. Adding up slices beforehand makes it smaller.
    """
    features = arrays[0].shape[1]
    slices = (jnp.split(array, math.gcd(features, _SLICES), axis=1) for array in arrays)
    partial_sums = functools.reduce(jnp.add, map(function, *slices))
    weights = jnp.full(partial_sums.shape[:2], 1 / features, partial_sums.dtype)
    return _product(weights, partial_sums, 1, 1, _EXACT)[:, None]


def _batch_sum(values: jax.Array) -> jax.Array:
    """Sums over the last axis as a product with ones, which XLA vectorises, unlike a sum."""
    return jnp.matmul(values, jnp.ones(values.shape[-1], values.dtype), precision=_EXACT)
