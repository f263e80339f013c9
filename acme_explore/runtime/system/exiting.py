"""The end of a process whose native code crashes, or whose threads would keep it alive for ever."""

import contextlib
import faulthandler
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NoReturn

_STDERR = 2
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


@contextlib.contextmanager
def logging_crashes(log: Path) -> Iterator[None]:
    with log.open("a") as file, showing_crashes(file):
        yield


@contextlib.contextmanager
def showing_crashes(stream: IO[str]) -> Iterator[None]:
    """Writes every thread's stack to `stream` if an abort or a segmentation fault occurs."""
    was_enabled = faulthandler.is_enabled()
    with contextlib.suppress(OSError, ValueError):  # A notebook's stream has no descriptor.
        faulthandler.enable(stream)
    try:
        yield
    finally:
        faulthandler.disable()
        if was_enabled:
            faulthandler.enable(_STDERR)
