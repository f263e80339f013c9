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
    """Yields a process in a new network, and the address by which this user reaches `port` there.

    The launcher stays outside, so downloads and Weights & Biases still work.
    """
    # A socket's path may have 107 bytes, which a deep TMPDIR would pass.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        door = f"{folder}/reverb"
        with subprocess.Popen(
            child_command([sys.executable, "-I", "-S", str(_PROXY), door, str(port)]),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as keeper:
            try:
                assert keeper.stdout
                if (answer := keeper.stdout.readline()) != "ready\n":
                    cause = (answer + keeper.stdout.read()).strip().rpartition("\n")[2]
                    raise InputError(
                        f"private_network: this system refuses a network namespace ({cause}). "
                        "Allow unprivileged user namespaces, or use --launch single."
                    )
                yield keeper.pid, f"unix:{door}"
            finally:
                keeper.kill()
