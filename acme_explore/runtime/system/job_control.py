"""Passes Ctrl-Z on to child processes, which the terminal cannot reach in their own sessions."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType

import psutil


@contextlib.contextmanager
def pausing_children() -> Iterator[None]:
    """Makes Ctrl-Z suspend every descendant with this process, and `fg` or `bg` resume them."""
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "SIGTSTP"):
        yield
        return
    before = signal.signal(signal.SIGTSTP, _pause)
    try:
        yield
    finally:
        signal.signal(signal.SIGTSTP, before or signal.SIG_DFL)


def _pause(number: int, frame: FrameType | None) -> None:
    paused: set[psutil.Process] = set()
    try:
        # It repeats, since a child may start another before it is suspended.
        while running := set(psutil.Process().children(recursive=True)) - paused:
            paused |= running
            for process in running:
                with contextlib.suppress(psutil.Error):
                    process.suspend()
        signal.raise_signal(signal.SIGSTOP)  # It returns when this process is resumed.
    finally:
        for process in paused:
            with contextlib.suppress(psutil.Error):
                process.resume()
