"""What the launchers need of a node."""

import enum
from collections.abc import Callable
from typing import NamedTuple, Protocol

from acme_explore.runtime.transport.link import Link


class Node(Protocol):
    def step(self) -> bool:
        """Does a short piece of work. Returns False if there was none to do."""

    def close(self) -> None: ...


class Role(enum.Enum):
    LEARNER = enum.auto()
    LABELER = enum.auto()
    ACTOR = enum.auto()
    EVALUATOR = enum.auto()

    @property
    def is_replaceable(self) -> bool:
        """These hold no state, so one can start again while the others go on."""
        return self in (Role.ACTOR, Role.EVALUATOR)


class NodeSpec(NamedTuple):
    """`make` travels to the node's process. `remake`, if given, serves for a restart."""

    name: str
    role: Role
    host: str
    make: Callable[[Link], Node]
    remake: Callable[[Link], Node] | None = None


def next_multiple(step: int, period: int) -> int:
    """Returns the first multiple of `period` after `step`."""
    return (step // period + 1) * period
