"""Tables in memory, for nodes that take turns in one thread."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.transport.interface import Tables


class InProcessTables:
    """The tables that all nodes share. Queues need no bound, since every turn empties them."""

    def __init__(self, tables: Tables) -> None:
        self.contents: dict[str, collections.deque[Any]] = {
            **{name: collections.deque() for name in tables.queues},
            **{name: collections.deque(maxlen=1) for name in tables.slots},
        }


class InProcessTransport:
    """One node's `QueueTransport`. Polling calls `on_poll`, which runs the other nodes."""

    def __init__(self, tables: InProcessTables, on_poll: Callable[[], None]) -> None:
        self._contents = tables.contents
        self._on_poll = on_poll

    def poll(self) -> None:
        self._on_poll()

    def put(self, table: str, bundle: Bundle, on_wait: Callable[[], None]) -> None:
        # The round trip gives readers exactly what Reverb would.
        self._contents[table].append(Bundle.decode(bundle.encode()))

    def take(self, table: str) -> list[Any]:
        queue = self._contents[table]
        return [queue.popleft() for _ in range(len(queue))]

    def latest(self, table: str) -> Bundle | None:
        return next(iter(self._contents[table]), None)

    def put_chunks(
        self,
        tables: Sequence[str],
        chunks: Sequence[Chunk],
        max_length: int,
        on_wait: Callable[[], None],
    ) -> None:
        for table in tables:
            self._contents[table].extend(chunks)

    def take_chunks(self, table: str) -> list[Chunk]:
        return self.take(table)
