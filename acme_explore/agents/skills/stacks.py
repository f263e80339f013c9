"""States of one kind, held as one array for each leaf, so that compiled code can pick by index."""

from typing import Any

import jax


def stacked(init: Any, key: jax.Array, count: int) -> Any:
    return jax.vmap(init)(jax.random.split(key, count))


def member(stack: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], stack)


def with_member(stack: Any, index: Any, own: Any) -> Any:
    return jax.tree.map(
        lambda leaf, value: jax.numpy.asarray(leaf).at[index].set(value), stack, own
    )
