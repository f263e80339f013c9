"""Creates a private network, and forwards a Unix socket to a TCP port inside it.

Usage: `netns_proxy.py SOCKET PORT`. The script is run by file name and does not import the package,
because only a process with one thread may create a user namespace.
"""

import asyncio
import contextlib
import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def _isolate() -> None:
    """Moves this process into a new network namespace, and brings up its loopback interface."""
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(_NEW_NETWORK | (_NEW_USER if user else 0)):
        sys.exit(os.strerror(ctypes.get_errno()))
    if user:  # Maps the user to itself, so that files keep their owner.
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with contextlib.closing(target), contextlib.suppress(OSError):
        while data := await source.read(2**16):
            target.write(data)
            await target.drain()


async def _serve(socket_path: str, port: int) -> None:
    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(_copy(reader, inner_writer), _copy(inner_reader, writer))

    server = await asyncio.start_unix_server(forward, socket_path)
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    _isolate()
    asyncio.run(_serve(sys.argv[1], int(sys.argv[2])))
