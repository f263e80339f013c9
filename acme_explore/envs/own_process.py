"""Runs a simulator in a child process, for simulators that allow only one world in a process."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

_CLOSING_SECONDS = 5
_WORLD = threading.Lock()  # Held by the simulator that uses this process's PyBullet world.


class OwnWorld:
    """Makes the simulator `factory(*arguments)` in a PyBullet world of its own.

    COG's and SurRoL's environments all drive their process's first world, and closing any of them
    disconnects it. So while one is open, each further one runs in a child process.
    """

    def __init__(self, factory: Callable[..., Any], *arguments: Any) -> None:
        with contextlib.ExitStack() as cleanup:
            if _WORLD.acquire(blocking=False):
                cleanup.callback(_WORLD.release)
                self._simulator = factory(*arguments)
            else:
                self._simulator = OwnProcess(factory, *arguments)
            cleanup.callback(self._simulator.close)
            self._cleanup = cleanup.pop_all()

    def call(self, method: str, *arguments: Any) -> Any:
        if isinstance(self._simulator, OwnProcess):
            return self._simulator.call(method, *arguments)
        return getattr(self._simulator, method)(*arguments)

    def close(self) -> None:
        self._cleanup.close()


class OwnProcess:
    """Makes `factory(*arguments)` in a child process, and calls its methods there.

    The child ends when its connection closes, so it does not outlive this process.
    """

    def __init__(self, factory: Callable[..., Any], *arguments: Any) -> None:
        self._connection, child_end = multiprocessing.Pipe()
        with child_end:
            # `multiprocessing` would run the user's main script again in the child.
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(child_end.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[child_end.fileno()],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # After Ctrl-C, the run needs the child until it has saved.
            )
        try:
            self._request(factory, arguments)
        except BaseException:
            self.close()
            raise

    def call(self, method: str, *arguments: Any) -> Any:
        return self._request(method, arguments)

    def close(self) -> None:
        self._connection.close()
        try:
            self._process.wait(_CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _request(self, *request: Any) -> Any:
        try:
            self._connection.send(request)
            failure, result = self._connection.recv()
        except (EOFError, OSError) as error:
            raise RuntimeError("The simulator's process has ended.") from error
        if failure:
            raise RuntimeError(f"The simulator failed in its own process:\n{failure}")
        return result


def _serve(connection: Connection) -> None:
    """Answers requests. The first makes the simulator, and each later one calls a method."""
    simulator = None
    while True:
        target, arguments = connection.recv()
        failure = result = None
        try:
            if simulator is None:
                simulator = target(*arguments)
            else:
                result = getattr(simulator, target)(*arguments)
        except Exception:
            failure = traceback.format_exc()
        connection.send((failure, result))


if __name__ == "__main__":
    # A scheduler signals every process of a job, and the parent must be able to save first.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        sys.exit()
