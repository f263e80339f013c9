"""Servers listen on Unix sockets, and a `Tunnel` carries such a socket from one host to another."""

import contextlib
import ipaddress
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from acme_explore.config.cluster import Cluster
from acme_explore.errors import InputError
from acme_explore.runtime.system.processes import python_path

EVERY_INTERFACE = "0.0.0.0"
_FORWARDER = "acme_explore.runtime.network.forwarder"
_RESTART_SECONDS = 0.5


@contextlib.contextmanager
def private_socket() -> Iterator[Path]:
    """Yields a path for a Unix socket, in a new folder that only this user can enter."""
    import fcntl  # Windows lacks it, and starts no server.

    # A socket's path is limited to 107 bytes, which a deep TMPDIR would exceed.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH)  # Or systemd may clear it after ten days.
            yield Path(folder, "socket")
        finally:
            os.close(descriptor)


def listen(cluster: Cluster, port: int) -> socket.socket:
    """Opens a port on the head's address. Raises `InputError` if it cannot."""
    wanted = cluster.listen_address or cluster.address(cluster.head)
    address = own_address(wanted)
    if not address and len(cluster.hosts) == 1 and wanted == cluster.head:
        address = "127.0.0.1"  # The name is only a label, since no other host needs it.
    if not address:
        raise InputError(
            f"'{wanted}' is not an address of this machine, so the head cannot listen there. Set "
            f"the `address` of '{cluster.head}' in the cluster file. If a router forwards that "
            "address to this machine, set `listen_address` to the machine's own."
        )
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        raise InputError(
            f"Port {port} is in use here, perhaps by another run. Set another `port` in the "
            "cluster file."
        ) from error


def own_address(name: str) -> str | None:
    """Returns what to bind so that other hosts reach this machine as `name`, if they can."""
    with contextlib.suppress(OSError):
        for family, *_, endpoint in sorted(socket.getaddrinfo(name, 0, type=socket.SOCK_STREAM)):
            with contextlib.suppress(OSError), socket.socket(family) as probe:
                probe.bind(endpoint)
                address = str(endpoint[0])
                # Debian resolves a machine's own name to loopback, which hides the real address.
                is_hidden = ipaddress.ip_address(address).is_loopback
                return (
                    EVERY_INTERFACE if is_hidden and name not in (address, "localhost") else address
                )
    return None


def describe_port(listener: socket.socket) -> str:
    address, port, *_ = listener.getsockname()
    where = "every interface" if address == EVERY_INTERFACE else address
    return f"The head listens on port {port} of {where}, for hosts that have the run's key."


class Tunnel(contextlib.AbstractContextManager):
    """Forwards the connections of `listener` to `target`, over TLS with the run's key.

    On the head, `listener` is the cluster's port and `target` a Unix socket. On another host it is
    the other way round. The work is done in a process of its own, where strangers can use up none
    of the run's descriptors, and no call that holds Python's lock can stall it. That process is
    started again if it dies.

    Attributes:
      has_met_other_key: Whether a server without the key has answered at `target`.
    """

    def __init__(self, listener: socket.socket, target: Path | tuple[str, int], key: str) -> None:
        self.has_met_other_key = False
        self._listener = listener
        self._arguments = json.dumps([listener.fileno(), key, target], default=str)
        self._closed, self._lock = threading.Event(), threading.Lock()
        self._process = self._start()
        self._thread = threading.Thread(target=self._keep_running, name="tunnel", daemon=True)
        self._thread.start()

    @classmethod
    def to_head(cls, path: Path, cluster: Cluster, key: str) -> "Tunnel":
        """Returns the tunnel of another host, on which `path` then leads to the head's socket."""
        listener = socket.create_server(str(path), family=socket.AF_UNIX)
        return cls(listener, (cluster.address(cluster.head), cluster.ports[0]), key)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed.set()
            self._process.kill()
        self._thread.join()
        self._listener.close()

    def _start(self) -> subprocess.Popen:
        process = subprocess.Popen(
            [sys.executable, "-m", _FORWARDER],
            env=os.environ | {"PYTHONPATH": python_path()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            pass_fds=[self._listener.fileno()],
            start_new_session=True,
        )
        with contextlib.suppress(OSError):
            print(self._arguments, file=process.stdin, flush=True)
        return process

    def _keep_running(self) -> None:
        while True:
            with contextlib.suppress(OSError), self._process:
                for _ in self._process.stdout or ():
                    self.has_met_other_key = True
            self._closed.wait(_RESTART_SECONDS)
            with self._lock:
                if self._closed.is_set():
                    return
                self._process = self._start()
