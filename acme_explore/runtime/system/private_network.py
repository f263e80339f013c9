"""A network namespace for a local run, since Reverb cannot be bound to loopback."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from acme_explore.errors import InputError
from acme_explore.runtime.system.processes import child_command

_PROXY = Path(__file__).with_name("netns_proxy.py")


@contextlib.contextmanager
def private_network(port: int) -> Iterator[tuple[int, str]]:
    """Creates a network namespace, and yields its proxy's process ID and socket address.

    Nodes join the namespace by that ID. The socket, which only this user can open, leads to `port`
    inside it. The launcher stays outside, so downloads and Weights & Biases still work.
    """
    # A socket's path is limited to 107 bytes, which a deep TMPDIR would exceed.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        socket_path = f"{folder}/reverb"
        with subprocess.Popen(
            child_command([sys.executable, "-I", "-S", str(_PROXY), socket_path, str(port)]),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as proxy:
            try:
                assert proxy.stdout
                if (answer := proxy.stdout.readline()) != "ready\n":
                    cause = (answer + proxy.stdout.read()).strip().rpartition("\n")[2]
                    raise InputError(
                        f"private_network: this system refuses a network namespace ({cause}). "
                        "Allow unprivileged user namespaces, or use --launch single."
                    )
                yield proxy.pid, f"unix:{socket_path}"
            finally:
                proxy.kill()
