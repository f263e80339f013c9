"""Turns a loss into an optimiser step."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import optax

from acme_explore.errors import InputError
from acme_explore.networks.mlp import Params

Metrics = dict[str, jax.Array]
TIMES = "/times"  # After a metric's name: how often it was measured, if not in every update.

# An Optax optimiser, or a function from a learning rate to one. None stands for Adam.
OptimizerChoice: TypeAlias = optax.GradientTransformation | Callable[[float], Any] | None


class TrainState(NamedTuple):
    """A network's parameters, with their optimiser's state."""

    params: Params
    optimizer_state: optax.OptState


class Optimizer:
    """Minimises losses with any Optax optimiser."""

    def __init__(self, optimizer: optax.GradientTransformation) -> None:
        self._optimizer = optimizer

    def init(self, params: Params) -> TrainState:
        return TrainState(params, self._optimizer.init(params))

    def step(
        self,
        state: TrainState,
        loss: Callable[[Params], tuple[jax.Array, Metrics]],
        share: jax.Array | None = None,
    ) -> tuple[TrainState, Metrics]:
        """Takes one gradient step on `loss`, which returns a value and metrics.

        `share` scales the update, as a schedule of the learning rate would. Returns the new state
        and the metrics.
        """
        gradients, metrics = jax.grad(loss, has_aux=True)(state.params)
        updates, optimizer_state = self._optimizer.update(
            gradients, state.optimizer_state, state.params
        )
        if share is not None:
            updates = jax.tree.map(lambda update: share * update, updates)
        return TrainState(optax.apply_updates(state.params, updates), optimizer_state), metrics

    def scan(
        self,
        state: TrainState,
        loss: Callable[[Params, Any], tuple[jax.Array, Metrics]],
        minibatches: Any,
    ) -> tuple[TrainState, Metrics]:
        """Takes one step for each minibatch along the leading axis of `minibatches`, a pytree.

        `loss(params, minibatch)` returns a value and metrics. Returns the final state and the mean
        of each metric over the minibatches.
        """

        def step(state: TrainState, minibatch: Any) -> tuple[TrainState, Metrics]:
            return self.step(state, lambda params: loss(params, minibatch))

        state, metrics = jax.lax.scan(step, state, minibatches)
        return state, jax.tree.map(jnp.mean, metrics)


class Adam(Optimizer):
    """Adam, or AdamW if there is a `weight_decay`, which spares biases and LayerNorm.

    `clip` bounds each element of the gradient.
    """

    def __init__(
        self, learning_rate: float, weight_decay: float = 0.0, clip: float | None = None
    ) -> None:
        if weight_decay:
            adam = optax.adamw(learning_rate, weight_decay=weight_decay, mask=_is_weight)
        else:
            adam = optax.adam(learning_rate)
        super().__init__(optax.chain(optax.clip(clip), adam) if clip else adam)


def make_optimizer(
    choice: OptimizerChoice, learning_rate: float, weight_decay: float = 0.0
) -> Optimizer:
    """Returns the optimiser that a user chose, or else `Adam`."""
    if choice is None:
        return Adam(learning_rate, weight_decay)
    if weight_decay:
        raise InputError(
            "critic_weight_decay is for the built-in optimiser. Remove it, and put the decay in "
            "your own."
        )
    optimizer = choice(learning_rate) if callable(choice) else choice
    if not isinstance(optimizer, optax.GradientTransformation):
        raise InputError(
            "`optimizer` must be an Optax optimiser, or a function from a learning rate to one, "
            f"such as optax.adamw. It gave a {type(optimizer).__name__}."
        )
    return Optimizer(optimizer)


def update_if(is_due: Any, update: Callable[[Any], tuple[Any, Metrics]], state: Any) -> tuple:
    """Applies `update` to `state` if the traced `is_due` is true. Returns the state and metrics.

    A skipped update gives metrics of zero. Each metric comes with a count, under its name plus
    `TIMES`, so that means are taken only over the updates that were made.
    """

    @jax.jit  # So that it is traced once, however deep these are nested.
    def counted(state: Any) -> tuple[Any, Metrics]:
        state, metrics = update(state)
        once = {name + TIMES: jnp.ones(()) for name in metrics if not name.endswith(TIMES)}
        return state, once | metrics

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(counted, state)[1])
    return jax.lax.cond(is_due, counted, lambda state: (state, zeros), state)


def _is_weight(params: Params) -> Params:
    return jax.tree_util.tree_map_with_path(lambda path, _: path[-1].key == "w", params)
