"""Tables on a Reverb server."""

from collections.abc import Callable, Sequence

import numpy as np
import reverb

from acme_explore.replay.chunks import ITEM_FIELDS, Chunk
from acme_explore.runtime.bundle import Bundle
from acme_explore.runtime.transport.interface import Tables

_FLUSH_MILLISECONDS = 200


def make_reverb_tables(tables: Tables) -> list[reverb.Table]:
    queues = [reverb.Table.queue(name, bound) for name, bound in tables.queues.items()]
    return queues + [_slot(name) for name in tables.slots]


def _slot(name: str) -> reverb.Table:
    # Selectors hold a table's keys: sharing one between tables crashes the server.
    sampler, remover = reverb.selectors.Lifo(), reverb.selectors.Fifo()
    return reverb.Table(name, sampler, remover, 1, reverb.rate_limiters.MinSize(1))


class ReverbTransport:
    """Samples only what a poll has shown to be there, because Reverb's `sample` has no timeout."""

    def __init__(self, client: reverb.Client, patience_seconds: int) -> None:
        self._client = client
        self._patience_seconds = patience_seconds
        self._sizes: dict[str, int] = {}
        self._inserts: dict[str, int] = {}
        self._fetched: dict[str, tuple[int, Bundle]] = {}
        self._chunk_writer: reverb.TrajectoryWriter | None = None

    def poll(self) -> None:
        try:
            tables = self._client.server_info(timeout=self._patience_seconds)
        except (reverb.DeadlineExceededError, RuntimeError) as error:
            raise ConnectionError(
                f"The Reverb server at {self._client.server_address} does not answer: {error}"
            ) from error
        for name, table in tables.items():
            self._sizes[name] = table.current_size
            self._inserts[name] = table.rate_limiter_info.insert_stats.completed

    def put(self, table: str, bundle: Bundle, on_wait: Callable[[], None]) -> None:
        # Bytes go as uint8, since Reverb drops a string's trailing zeros. A writer takes one shape
        # only, so each bundle gets its own, and a heartbeat never waits behind a full queue.
        writer = self._new_writer()
        try:
            _write(writer, [table], {"bundle": np.frombuffer(bundle.encode(), np.uint8)})
            _flush(writer, on_wait)
        finally:
            writer.close()

    def take(self, table: str) -> list[Bundle]:
        return [Bundle.decode(content.tobytes()) for (content,) in self._drain(table)]

    def latest(self, table: str) -> Bundle | None:
        if not self._sizes.get(table):
            return None
        if table not in self._fetched or self._fetched[table][0] != self._inserts[table]:
            ((content,),) = self._sample(table, 1)
            self._fetched[table] = self._inserts[table], Bundle.decode(content.tobytes())
        return self._fetched[table][1]

    def put_chunks(
        self,
        tables: Sequence[str],
        chunks: Sequence[Chunk],
        max_length: int,
        on_wait: Callable[[], None],
    ) -> None:
        self._chunk_writer = self._chunk_writer or self._new_writer()
        for chunk in chunks:
            _write(self._chunk_writer, tables, chunk.to_item(max_length))
        _flush(self._chunk_writer, on_wait)

    def take_chunks(self, table: str) -> list[Chunk]:
        items = (dict(zip(ITEM_FIELDS, columns, strict=True)) for columns in self._drain(table))
        return [Chunk.from_item(item) for item in items]

    def _new_writer(self) -> reverb.TrajectoryWriter:
        return self._client.trajectory_writer(1, get_signature_timeout_ms=None)

    def _drain(self, table: str) -> list[list[np.ndarray]]:
        count = self._sizes.pop(table, 0)
        return self._sample(table, count) if count else []

    def _sample(self, table: str, count: int) -> list[list[np.ndarray]]:
        return [item.data for item in self._client.sample(table, count, emit_timesteps=False)]


def _write(
    writer: reverb.TrajectoryWriter, tables: Sequence[str], item: dict[str, np.ndarray]
) -> None:
    """Sends the columns once, and makes an item of them in each table."""
    writer.append(item)
    columns = {name: history[-1] for name, history in writer.history.items()}
    for table in tables:
        writer.create_item(table, 1.0, columns)


def _flush(writer: reverb.TrajectoryWriter, on_wait: Callable[[], None]) -> None:
    """An insert goes ahead after a flush times out, so the flush is retried, never the insert."""
    while True:
        try:
            return writer.flush(timeout_ms=_FLUSH_MILLISECONDS)
        except reverb.DeadlineExceededError:
            on_wait()
