"""Imports modules once, and then runs Python scripts in forked copies of itself.

Usage: `fork_server.py DESCRIPTOR MODULE...`. It is run by file name, and `forking.py` is its
client. Over the connection DESCRIPTOR it receives (number, arguments, variables, log) for each
script. It sends (number, process ID, None) at the start, and the exit code in place of None at the
end.

Python's own fork server would run the user's main module again in every child.
"""

import ctypes
import gc
import importlib
import os
import runpy
import signal
import sys
from multiprocessing.connection import Connection

_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.05


def _serve(connection: Connection) -> tuple[list[str], dict[str, str], str]:
    """Forks for each request. It returns only in a child, with that child's request."""
    numbers: dict[int, int] = {}
    while True:
        if connection.poll(_POLL_SECONDS):
            number, arguments, variables, log = connection.recv()
            if not (pid := os.fork()):
                return arguments, variables, log
            numbers[pid] = number
            connection.send((number, pid, None))
        for pid in list(numbers):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                connection.send((numbers.pop(pid), pid, os.waitstatus_to_exitcode(status)))


def _become_child(server: int, variables: dict[str, str], log: str) -> None:
    """Makes this copy what a new process would be, and ties its life to the server's."""
    os.setsid()
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != server:
        os._exit(1)
    with open(log, "ab") as output:
        for stream in sys.stdout, sys.stderr:
            os.dup2(output.fileno(), stream.fileno())
    os.environ.update(variables)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed()  # Or every actor's simulator would draw the same numbers.


if __name__ == "__main__":
    del sys.path[0]  # This folder's modules must not hide the user's.
    descriptor, *modules = sys.argv[1:]
    for module in modules:
        importlib.import_module(module)
    gc.freeze()  # The collector would otherwise write to the pages that the children share.
    server = os.getpid()
    with Connection(int(descriptor)) as connection:
        sys.argv, variables, log = _serve(connection)
    _become_child(server, variables, log)
    runpy.run_path(sys.argv[0], run_name="__main__")
