"""Turns a loss into an optimiser step."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import optax

from acme_explore.networks.mlp import Params

Metrics = dict[str, jax.Array]


class Trainable(NamedTuple):
    params: Params
    optimizer_state: optax.OptState


class Optimizer:
    def __init__(self, optimizer: optax.GradientTransformation) -> None:
        self._optimizer = optimizer

    def init(self, params: Params) -> Trainable:
        return Trainable(params, self._optimizer.init(params))

    def step(
        self, state: Trainable, loss: Callable[[Params], tuple[jax.Array, Metrics]]
    ) -> tuple[Trainable, Metrics]:
        """Takes one step on `loss`, which returns its value and its diagnostics."""
        gradients, metrics = jax.grad(loss, has_aux=True)(state.params)
        updates, optimizer_state = self._optimizer.update(
            gradients, state.optimizer_state, state.params
        )
        return Trainable(optax.apply_updates(state.params, updates), optimizer_state), metrics


class Adam(Optimizer):
    """`weight_decay` is AdamW's, and spares biases and LayerNorm. `clip` bounds each gradient."""

    def __init__(
        self, learning_rate: float, weight_decay: float = 0.0, clip: float | None = None
    ) -> None:
        if weight_decay:
            adam = optax.adamw(learning_rate, weight_decay=weight_decay, mask=_is_weight)
        else:
            adam = optax.adam(learning_rate)
        super().__init__(optax.chain(optax.clip(clip), adam) if clip else adam)


def _is_weight(params: Params) -> Params:
    return jax.tree_util.tree_map_with_path(lambda path, _: path[-1].key == "w", params)
