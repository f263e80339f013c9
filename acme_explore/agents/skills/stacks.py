"""Stacks the states of all subtasks along a leading axis, so that compiled code can index them."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def stacked(init: Callable[[jax.Array], Any], key: jax.Array, count: int) -> Any:
    """Returns `count` independently initialised states as one pytree of [count, ...] arrays."""
    return jax.vmap(init)(jax.random.split(key, count))


def member(stack: Any, index: Any) -> Any:
    """Returns the state at `index`, which may be traced."""
    return jax.tree.map(lambda leaf: leaf[index], stack)


def with_member(stack: Any, index: Any, state: Any) -> Any:
    """Returns the stack with `state` in place of the state at `index`."""
    return jax.tree.map(lambda leaf, value: jnp.asarray(leaf).at[index].set(value), stack, state)
