"""What the launchers need of a node."""

import enum
from collections.abc import Callable
from typing import NamedTuple, Protocol

from acme_explore.runtime.transport.client import NodeClient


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
    make: Callable[[NodeClient], Node]
    remake: Callable[[NodeClient], Node] | None = None
