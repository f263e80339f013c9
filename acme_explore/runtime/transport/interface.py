"""The names of the tables through which nodes communicate, and the transports' interfaces."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.storage.bundle import Bundle

REVERB = "reverb"  # The server's name as a node.
OBSERVER = "reward_model"  # The name of an episode observer's node, and of its results.

INCOMING = "incoming"  # Actors to the learner. Its bound limits the actors' rate.
RELABELED = "relabeled"  # The relabeler to the learner.
EPISODES = "episodes"  # The learner to the observer's node.
EVALUATIONS = "evaluations"  # The learner to the evaluator: a policy and its step.
EVALUATED = "evaluated"  # The evaluator to the learner: the last step that it has evaluated.
REPORTS = "reports"  # Every node to the supervisor.
CONTROL = "control"  # The supervisor to every node.
COMMITTED = "committed"  # The supervisor to the learner: a checkpoint's metrics are stored.
MANIFEST = "manifest"  # The supervisor to other hosts: which run this is, and who should restart.
STATE_REQUEST = "state_request"  # The learner to the labelers, for a checkpoint.

NOT_READY = -1  # The step of a labeler's weights while it waits for a stage's result.


def weights_table(model: str) -> str:
    return f"weights/{model}"


def state_table(labeler: str) -> str:
    return f"state/{labeler}"


def restore_table(labeler: str) -> str:
    """Returns the queue that carries a checkpoint to a labeler on another host."""
    return f"restore/{labeler}"


def replica_table(rank: int) -> str:
    """Returns the queue that carries the learner's calls to one of its other hosts."""
    return f"replica/{rank}"


def is_built_in(table: str) -> bool:
    """Returns whether this table name is reserved for the runtime."""
    fixed = INCOMING, RELABELED, EVALUATIONS, EVALUATED, REPORTS, CONTROL, MANIFEST, STATE_REQUEST
    prefixes = "weights/", "state/", "restore/", "replica/"
    return table in (*fixed, COMMITTED, EPISODES) or table.startswith(prefixes)


class ConnectionLost(ConnectionError):
    """The network or the server failed, so restarting the node may help."""


@dataclasses.dataclass(frozen=True)
class Tables:
    """A run's tables. `queues` have a bound and one consumer. `slots` keep only the newest item."""

    queues: Mapping[str, int]
    slots: tuple[str, ...]


class Transport(Protocol):
    """What every node needs of the tables. It is all that a robot's control loop gets.

    Reads never block. A write to a full queue blocks, and calls `on_wait` a few times a second.
    """

    def poll(self) -> None:
        """Refreshes the view of the tables. Reads see nothing that arrived after the last poll."""

    def put(self, table: str, bundle: Bundle, on_wait: Callable[[], None]) -> None: ...

    def latest(self, table: str) -> Bundle | None:
        """Returns a slot's item: the same object for as long as it is unchanged."""


class ChunkReader(Transport, Protocol):
    """What the learner needs."""

    def take_chunks(self, table: str) -> list[Chunk]:
        """Removes and returns everything in a queue of chunks."""


class QueueTransport(ChunkReader, Protocol):
    """Reads and writes every queue, as the actors, labelers and replicas need to."""

    def take(self, table: str) -> list[Bundle]:
        """Removes and returns everything in a queue."""

    def put_chunks(
        self,
        tables: Sequence[str],
        chunks: Sequence[Chunk],
        max_length: int,
        on_wait: Callable[[], None],
    ) -> None:
        """Writes each chunk to each table, in order. `max_length` is fixed for a transport."""
