"""What the launchers need of a node."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from acme_explore.runtime.transport.link import Link


class Node(Protocol):
    def step(self) -> bool:
        """Does a short piece of work. Returns False if there was none to do."""

    def close(self) -> None: ...


class NodeSpec(NamedTuple):
    """`make` travels to the node's process. Only nodes that `use_jax` may see an accelerator."""

    name: str
    make: Callable[[Link], Node]
    uses_jax: bool


def next_multiple(step: int, period: int) -> int:
    """Returns the first multiple of `period` after `step`."""
    return (step // period + 1) * period
