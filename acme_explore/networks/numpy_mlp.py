"""The MLP in NumPy: quicker than JAX for small batches, and all that deployment needs."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

NORM_EPSILON = 1e-5  # Haiku's.

Weights = Mapping[str, Any]

# Each takes NumPy or `jax.numpy`. Exported policies store an index into this table, so only append.
ACTIVATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "relu": lambda xp, x: xp.maximum(x, 0.0),
    "gelu": lambda xp, x: x / (1 + xp.exp(-1.702 * xp.maximum(x, -20.0))),  # Its sigmoid form.
    "tanh": lambda xp, x: xp.tanh(x),
    "leaky_relu": lambda xp, x: xp.maximum(x, 0.01 * x),
}
_BY_INDEX = list(ACTIVATIONS.values())


def layer_norm(norm: Weights, x: np.ndarray) -> np.ndarray:
    average = np.full((x.shape[-1], 1), 1 / x.shape[-1], x.dtype)  # `mean` is slow on small inputs.
    x = x - x @ average
    return x / np.sqrt((x * x) @ average + NORM_EPSILON) * norm["scale"] + norm["offset"]


def forward(
    weights: Weights, x: Any, xp: Any = np, normalize: Callable[[Weights, Any], Any] = layer_norm
) -> Any:
    """Runs `layer_0` onwards, with `norm_0` onwards and `activation` if there are any.

    An ONNX graph gives itself as `xp`, and its own LayerNorm.
    """
    activate = _BY_INDEX[weights.get("activation", 0)]
    for index in itertools.count():
        layer = weights[f"layer_{index}"]
        x = x @ layer["w"]
        x += layer["b"]
        if f"layer_{index + 1}" not in weights:
            break
        norm = weights.get(f"norm_{index}")
        x = activate(xp, normalize(norm, x) if norm else x)
    return x


def output_size(weights: Weights) -> int:
    layers = sum(name.startswith("layer_") for name in weights)
    return weights[f"layer_{layers - 1}"]["w"].shape[-1]
