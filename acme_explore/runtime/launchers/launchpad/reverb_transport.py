"""The `QueueTransport` whose tables are on a Reverb server."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence, Sized
from typing import Any

import numpy as np
import reverb

from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.transport.interface import MANIFEST, ConnectionLost, Tables
from acme_explore.utils.deadlines import TICK_SECONDS

_FLUSH_MILLISECONDS = 200
_CONNECTION_ATTEMPTS = 3
_SAMPLE_INFO_COLUMNS = 4  # Key, probability, table size and priority come before an item's data.


class ReverbTransport:
    """Reads and writes the tables of one generation.

    It samples only the items that a poll has counted, so a read has nothing to wait for. A lost
    server or connection raises `ConnectionLost`. So does a read that gets no item for
    `read_seconds`, by default `timeout_seconds`, or that is still waiting once `cancelled` is set.
    """

    def __init__(
        self,
        client: reverb.Client,
        timeout_seconds: int,
        generation: str = "",
        *,
        read_seconds: float | None = None,
        cancelled: threading.Event | None = None,
    ) -> None:
        self._client = client
        self._generation = generation
        self._timeout_seconds = timeout_seconds
        self._read_watch = _ReadWatch(
            read_seconds or timeout_seconds, cancelled or threading.Event()
        )
        self._sizes: dict[str, int] = {}
        self._inserts: dict[str, int] = {}
        self._sent: dict[str, int] = {}
        self._received: dict[str, int] = {}  # Items taken from each queue, which has one reader.
        self._fetched: dict[str, tuple[int, Bundle]] = {}
        self._weight_writers: dict[str, tuple[int, reverb.TrajectoryWriter]] = {}
        self._chunk_writer: reverb.TrajectoryWriter | None = None

    def poll(self) -> None:
        tables, prefix = self._server_info(), _full_name(self._generation, "")
        if not any(name.startswith(prefix) for name in tables):
            raise ConnectionLost(f"{self._client.server_address} now serves another launch.")
        for full_name, table in tables.items():
            name, counts = full_name.removeprefix(prefix), table.rate_limiter_info
            self._sizes[name] = table.current_size
            self._inserts[name] = counts.insert_stats.completed
            self._sent[name] = counts.sample_stats.completed
            if self._received.get(name, self._sent[name]) < self._sent[name]:
                raise ConnectionLost(f"Items of the table {name} were lost on their way here.")

    def put(self, table: str, bundle: Bundle, on_wait: Callable[[], None]) -> None:
        # Bytes go as uint8, since Reverb drops a string's trailing zeros.
        content = np.frombuffer(bundle.encode(), np.uint8)
        # A writer takes one shape only. Tables share none, so that a heartbeat never waits behind a
        # full queue.
        size, writer = self._weight_writers.pop(table, (0, None))
        if not writer or size != content.size:
            writer = self._new_writer()
        with contextlib.ExitStack() as closing:
            closing.callback(writer.close)
            _write(writer, [_full_name(self._generation, table)], {"bundle": content})
            _flush(writer, on_wait)
            if bundle.arrays:  # The next weights have the same size, and a new writer costs 1 ms.
                self._weight_writers[table] = content.size, writer
                closing.pop_all()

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
        names = [_full_name(self._generation, table) for table in tables]
        for chunk in chunks:
            _write(self._chunk_writer, names, chunk.to_reverb(max_length))
        _flush(self._chunk_writer, on_wait)

    def take_chunks(self, table: str) -> list[Chunk]:
        return [Chunk.from_reverb(columns) for columns in self._drain(table)]

    def _server_info(self) -> dict[str, Any]:
        """Returns the state of every table.

        It retries, because gRPC resets a connection after 20 s without an answer, and the next call
        reconnects.
        """
        for _ in range(_CONNECTION_ATTEMPTS):
            began = time.monotonic()
            try:
                return self._client.server_info(timeout=self._timeout_seconds)
            except RuntimeError as error:
                cause = str(error)  # The error itself would keep this frame, and the client, alive.
            except reverb.DeadlineExceededError as error:
                cause = str(error)
                was_suspended = time.monotonic() - began > self._timeout_seconds + 1
                if not was_suspended:
                    break
        address = self._client.server_address
        raise ConnectionLost(f"The Reverb server at {address} does not answer: {cause}")

    def _new_writer(self) -> reverb.TrajectoryWriter:
        return self._client.trajectory_writer(1, get_signature_timeout_ms=None)

    def _drain(self, table: str) -> list[list[np.ndarray]]:
        if not (count := self._sizes.pop(table, 0)):
            return []
        self._received[table] = self._received.get(table, self._sent[table]) + count
        return self._sample(table, count)

    def _sample(self, table: str, count: int) -> list[list[np.ndarray]]:
        # `Client.sample` waits for ever for a killed server, and hides the sampler, which is all
        # that can end that wait. So this makes the sampler through a private attribute.
        sampler = self._client._client.NewSampler(_full_name(self._generation, table), count, 1)
        items: list[list[np.ndarray]] = []
        try:
            with self._read_watch.watching(sampler.Close, items):
                for _ in range(count):
                    items.append(sampler.GetNextTrajectory()[_SAMPLE_INFO_COLUMNS:])
        except RuntimeError as error:
            raise ConnectionLost(f"Reading {table} failed or timed out: {error}") from error
        return items


class _ReadWatch:
    """Ends a read that gets no item for `seconds`, or that still waits once `cancelled` is set.

    One thread watches read after read, and exits after a tick without one.
    """

    def __init__(self, seconds: float, cancelled: threading.Event) -> None:
        self._seconds, self._cancelled = seconds, cancelled
        self._lock = threading.Lock()
        self._read: tuple[Callable[[], None], Sized] | None = None
        self._reads, self._has_thread = 0, False

    @contextlib.contextmanager
    def watching(self, close: Callable[[], None], items: Sized) -> Iterator[None]:
        with self._lock:
            self._read, self._reads = (close, items), self._reads + 1
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._watch, daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                self._read = None

    def _watch(self) -> None:
        waited, progress = 0.0, (0, 0)
        while True:
            time.sleep(TICK_SECONDS)  # Ticks, since Ctrl-Z must not use up the time.
            with self._lock:
                before, progress = progress, (self._reads, len(self._read[1]) if self._read else 0)
                waited = waited + TICK_SECONDS if progress == before else 0.0
                if self._read and (waited > self._seconds or self._cancelled.is_set()):
                    self._read[0]()
                elif waited and not self._read:
                    self._has_thread = False
                    return


def make_reverb_tables(tables: Tables, generation: str = "") -> list[reverb.Table]:
    queues = [
        reverb.Table.queue(_full_name(generation, name), size)
        for name, size in tables.queues.items()
    ]
    return queues + [_slot(_full_name(generation, name)) for name in tables.slots]


def _full_name(generation: str, table: str) -> str:
    """Returns a table's name on the server.

    The manifest has no prefix, because hosts read it to learn the generation.
    """
    return f"{generation}/{table}" if generation and table != MANIFEST else table


def _slot(name: str) -> reverb.Table:
    """Returns a table that holds only its newest item."""
    # Selectors hold a table's keys: sharing one between tables crashes the server.
    sampler, remover = reverb.selectors.Lifo(), reverb.selectors.Fifo()
    return reverb.Table(name, sampler, remover, 1, reverb.rate_limiters.MinSize(1))


def _write(
    writer: reverb.TrajectoryWriter, tables: Sequence[str], item: dict[str, np.ndarray]
) -> None:
    """Sends the columns once, and makes an item of them in each table."""
    writer.append(item)
    columns = {name: history[-1] for name, history in writer.history.items()}
    for table in tables:
        writer.create_item(table, 1.0, columns)


def _flush(writer: reverb.TrajectoryWriter, on_wait: Callable[[], None]) -> None:
    """Waits until the writer's items are inserted, and calls `on_wait` meanwhile.

    An insert still goes ahead after its flush times out, so only the flush is retried.
    """
    while True:
        try:
            return writer.flush(timeout_ms=_FLUSH_MILLISECONDS)
        except reverb.DeadlineExceededError:
            pass
        except RuntimeError as error:
            raise ConnectionLost(f"A write to Reverb failed: {error}") from error
        on_wait()
