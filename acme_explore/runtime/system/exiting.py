"""Ends the process when a simulator's threads, or its native code, would keep it alive for ever."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

_SHUTDOWN_SECONDS = 10.0
_is_command = threading.Event()


def run_as_command(command: Callable[[], int]) -> int:
    """Returns the exit code of a command that has the process to itself.

    Python waits at exit for every thread that an environment left running. This limits that wait.
    """
    _is_command.set()
    code = command()

    def limit_shutdown() -> None:
        threading.main_thread().join()  # It returns when the interpreter begins to shut down.
        time.sleep(_SHUTDOWN_SECONDS)
        exit_now(code)

    threading.Thread(target=limit_shutdown, daemon=True).start()
    return code


def is_command() -> bool:
    """Returns whether ending the process would end only our command, and no user's program."""
    return _is_command.is_set()


def exit_now(code: int) -> NoReturn:
    """Ends the process from any thread."""
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)
