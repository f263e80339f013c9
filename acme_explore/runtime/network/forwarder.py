"""The process of a `Tunnel`. It copies bytes between a Unix socket and TLS connections.

It reads its arguments as a line of JSON from standard input, since they hold the key, and exits
when that input closes. It prints a line whenever the head has another key.
"""

import asyncio
import collections
import contextlib
import functools
import json
import os
import resource
import signal
import socket
import ssl
import sys
from collections.abc import Awaitable, Callable

from acme_explore.runtime.network.keys import tls_context

MAX_HANDSHAKES = 512
_HANDSHAKE_SECONDS = 10.0
_RETRY_SECONDS = 0.2
_OPEN_FILES = 8192
_READ_BYTES = 2**18
# As in gRPC, a connection is given up after 20 s without an answer. macOS lacks some of these.
_TCP_OPTIONS = {
    "TCP_NODELAY": 1,
    "TCP_KEEPIDLE": 10,
    "TCP_KEEPINTVL": 5,
    "TCP_USER_TIMEOUT": 20_000,
}

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def _serve_hosts(listener: socket.socket, key: str, path: str) -> None:
    """Forwards each peer that has the key to the Unix socket. No byte of another gets there."""
    loop, context = asyncio.get_running_loop(), tls_context(key, is_head=True)
    handshakes: dict[asyncio.Task, str] = {}  # The peers' addresses, from the oldest.
    tasks: set[asyncio.Task] = set()  # The loop itself holds them only weakly.

    async def admit(connection: socket.socket) -> None:
        protocol = asyncio.StreamReaderProtocol(reader := asyncio.StreamReader(_READ_BYTES))
        try:
            _set_options(connection)
            transport, _ = await loop.connect_accepted_socket(
                lambda: protocol, connection, ssl=context, ssl_handshake_timeout=_HANDSHAKE_SECONDS
            )
        except OSError:
            return
        finally:
            handshakes.pop(asyncio.current_task(), None)  # type: ignore[arg-type]
        writer = asyncio.StreamWriter(transport, protocol, reader, loop)
        await _forward(functools.partial(asyncio.open_unix_connection, path), reader, writer)

    while True:
        try:
            connection, (address, *_) = await loop.sock_accept(listener)
        except OSError:  # The peer has left already, or no descriptor is free.
            await asyncio.sleep(0.01)
            continue
        tasks.add(task := loop.create_task(admit(connection)))
        task.add_done_callback(tasks.discard)
        handshakes[task] = address
        await asyncio.sleep(0)  # A flood of connections must not starve the open ones.
        if len(handshakes) > MAX_HANDSHAKES:  # A stranger then loses its own oldest connection.
            ((busiest, _),) = collections.Counter(handshakes.values()).most_common(1)
            oldest = next(each for each in handshakes if handshakes[each] == busiest)
            del handshakes[oldest]
            oldest.cancel()


async def _serve_nodes(listener: socket.socket, key: str, address: str, port: int) -> None:
    """Forwards each connection on the Unix socket to the head, if that has the key."""
    context = tls_context(key, is_head=False)

    async def connect() -> _Streams:
        try:
            reader, writer = await asyncio.open_connection(
                address, port, ssl=context, limit=_READ_BYTES, happy_eyeballs_delay=0.25
            )
        except ssl.SSLCertVerificationError:
            print("The head has another key.", flush=True)
            raise
        _set_options(writer.get_extra_info("socket"))
        return reader, writer

    forward = functools.partial(_forward, connect)
    server = await asyncio.start_unix_server(forward, sock=listener, backlog=socket.SOMAXCONN)
    await server.serve_forever()


async def _forward(
    connect: Callable[[], Awaitable[_Streams]],
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    """Joins a connection to a new one.

    It tries to connect for as long as the caller waits. gRPC waits for a server that is away, but
    fails a call at once if its connection is accepted and then closed.
    """
    early = b""
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while True:
            with contextlib.suppress(OSError, asyncio.TimeoutError):
                far_reader, far_writer = await asyncio.wait_for(connect(), _HANDSHAKE_SECONDS)
                break
            await asyncio.sleep(_RETRY_SECONDS)
            with contextlib.suppress(asyncio.TimeoutError):
                early += await asyncio.wait_for(reader.read(_READ_BYTES), 0.01)
            if reader.at_eof() or reader.exception():
                return
        far_writer.write(early)
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with contextlib.closing(target), contextlib.suppress(OSError):
        while (data := await source.read(_READ_BYTES)) and not target.is_closing():
            target.write(data)
            await target.drain()


def _set_options(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _TCP_OPTIONS.items():
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


async def _main(descriptor: int, key: str, target: str | list) -> None:
    asyncio.get_running_loop().add_reader(sys.stdin, os._exit, 0)
    listener = socket.socket(fileno=descriptor)
    listener.setblocking(False)
    if isinstance(target, str):
        await _serve_hosts(listener, key, target)
    else:
        await _serve_nodes(listener, key, *target)


if __name__ == "__main__":
    # A scheduler signals every process of a job, and the hosts must still talk until it is saved.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
    asyncio.run(_main(*json.loads(sys.stdin.readline())))
