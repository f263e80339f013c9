"""A Reverb server that opens no port. It listens on a Unix socket that only this user can reach."""

import contextlib
import ctypes
import mmap
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import reverb

from acme_explore.errors import InputError
from acme_explore.runtime.network.tunnel import private_socket

_LIBRARY = b"/libpybind.so"
_EVERY_INTERFACE, _UNIX = b"\0[::]:\0", b"\0unix:\0"
_PORT = 1  # After `unix:` it is the name of a file in the working directory.


def grpc_address(socket: Path) -> str:
    return f"unix:{socket}"


@contextlib.contextmanager
def temporary_server(tables: Sequence[reverb.Table]) -> Iterator[str]:
    """Runs a server in this process, and yields the address for its clients."""
    with private_socket() as socket:
        server = start_server(tables, socket)
        try:
            yield grpc_address(socket)
        finally:
            server.stop()


def start_server(tables: Sequence[reverb.Table], socket: Path) -> reverb.Server:
    """Starts a server on `socket`, which is from `private_socket`.

    It changes the working directory for a moment. The socket gets its name only afterwards, so
    threads that wait for the server never see that.
    """
    before = os.open(os.curdir, os.O_PATH)
    try:
        os.chdir(socket.parent)
        with unix_sockets_only():
            server = reverb.Server(tables, _PORT)
    finally:
        os.chdir(before)
        os.close(before)
    socket.with_name(str(_PORT)).replace(socket)
    return server


@contextlib.contextmanager
def unix_sockets_only() -> Iterator[None]:
    """Patches Reverb in this process's memory, so that a new server cannot open a port.

    Reverb has no authentication, and no argument for an address: it appends its port to the
    constant `[::]:`, which is every interface. This replaces that constant with `unix:`, which has
    the same length. A network namespace would do too, but Docker and Ubuntu forbid those, and its
    proxy would copy all data. The library's file is not changed.
    """
    found = []
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, access, *_ = line.split()
        if _LIBRARY in line and access.startswith(b"r"):
            start, end = (int(word, 16) for word in span.split(b"-"))
            before, *after = ctypes.string_at(start, end - start).split(_EVERY_INTERFACE)
            found += [(start + len(before), access)] * len(after)
    if len(found) != 1:
        raise _refusal("this is not the build of Reverb that setup.py names")
    ((address, access),) = found
    flags = {"r": mmap.PROT_READ, "w": mmap.PROT_WRITE, "x": mmap.PROT_EXEC}
    protection = sum(flags.get(letter, 0) for letter in access.decode())
    _protect(address, protection | mmap.PROT_WRITE)
    try:
        ctypes.memmove(address, _UNIX, len(_UNIX))
        yield
    finally:
        ctypes.memmove(address, _EVERY_INTERFACE, len(_EVERY_INTERFACE))
        _protect(address, protection)


def _protect(address: int, protection: int) -> None:
    page = address - address % mmap.PAGESIZE
    span = ctypes.c_void_p(page), ctypes.c_size_t(address + len(_UNIX) - page)
    if ctypes.CDLL(None, use_errno=True).mprotect(*span, protection):
        raise _refusal(f"the system answers: {os.strerror(ctypes.get_errno())}")


def _refusal(cause: str) -> InputError:
    return InputError(
        f"Reverb cannot be kept off the network here, since {cause}. Use --launch single."
    )
