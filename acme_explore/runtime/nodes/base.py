"""What the launchers need of a node."""

import enum
from collections.abc import Callable
from typing import NamedTuple, Protocol

from acme_explore.runtime.transport.client import NodeClient


class Node(Protocol):
    """A part of the program, whose `step` a launcher calls in a loop."""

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
        """Whether the node holds no state, so that it can restart while the others go on."""
        return self in (Role.ACTOR, Role.EVALUATOR)


class NodeSpec(NamedTuple):
    """How to build a node. `make` is called in its process, or `remake` if set on a restart."""

    name: str
    role: Role
    host: str
    make: Callable[[NodeClient], Node]
    remake: Callable[[NodeClient], Node] | None = None
