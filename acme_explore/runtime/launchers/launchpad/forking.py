"""Starts nodes as forks of one process, so that TensorFlow and JAX are imported only once."""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from acme_explore.runtime.system.processes import (
    KILL_SECONDS,
    STACK_SECONDS,
    NodeProcess,
    describe_exit,
)
from acme_explore.utils.files import append_log

_SERVER = Path(__file__).with_name("fork_server.py")
_POLL_SECONDS = 0.01


class ForkServer:
    """A process that imports `modules`, and then forks. No call waits for those imports.

    Its children have its environment `variables` and its network, and die with it. Its own output
    goes to `log`.
    """

    def __init__(
        self,
        modules: Sequence[str],
        variables: Mapping[str, str],
        log: Path,
        offline: bool = False,
    ) -> None:
        self._connection, server_end = multiprocessing.Pipe()
        with server_end:
            command = [sys.executable, str(_SERVER), str(server_end.fileno()), *modules]
            self.process = NodeProcess(command, variables, log, offline, [server_end.fileno()])
        self._children: list[ForkedProcess] = []

    def start(
        self, arguments: Sequence[str], variables: Mapping[str, str], log: Path
    ) -> "ForkedProcess":
        """Runs the Python script `arguments[0]` in a child that also has `variables`."""
        request = len(self._children), list(arguments), dict(variables), str(log)
        self._children.append(ForkedProcess(self, log))
        with contextlib.suppress(OSError):  # The server has died, and so the child counts as ended.
            self._connection.send(request)
        return self._children[-1]

    def receive(self) -> None:
        """Tells the children's handles of the starts and exits since the last call."""
        with contextlib.suppress(EOFError, OSError):
            while self._connection.poll():
                number, pid, code = self._connection.recv()
                self._children[number].record(pid, code)

    def close(self) -> None:
        self.process.kill()
        self._connection.close()


class ForkedProcess:
    """A child of a `ForkServer`, in its own session. `pid` is None until it has been forked."""

    def __init__(self, server: ForkServer, log: Path) -> None:
        self.pid: int | None = None
        self._server, self._log = server, log
        self._code: int | None = None
        self._is_killed = False

    @property
    def running(self) -> bool:
        """Whether it runs, or is still to be forked."""
        self._server.receive()
        return self._code is None and self._server.process.running

    def record(self, pid: int, code: int | None) -> None:
        """Takes the server's news: of the start if `code` is None, and otherwise of the exit."""
        self.pid, self._code = pid, code
        if code is None:
            append_log(self._log, f"Process {pid}.")
            if self._is_killed:
                self._kill_session()

    def describe_exit(self) -> str:
        if self._code is None:
            return f"The fork server that starts it is gone. {self._server.process.describe_exit()}"
        return describe_exit(self._code, self._log)

    def log_stacks(self) -> None:
        """Has the process write each thread's stack to its log, even from inside native code."""
        if self.running and self.pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGUSR2)
            time.sleep(STACK_SECONDS)

    def kill(self) -> None:
        """Ends the process and whatever it started."""
        self._server.receive()
        self._is_killed = True
        if self.pid:
            self._kill_session()
            deadline = time.monotonic() + KILL_SECONDS
            while self.running and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)

    def _kill_session(self) -> None:
        assert self.pid
        if self._code is None and self._server.process.running:  # It may have no session yet.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
