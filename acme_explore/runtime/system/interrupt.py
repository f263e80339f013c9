"""Turns Ctrl-C and SIGTERM into a request to save and stop."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from types import FrameType

# `make` and `timeout` pass on a signal that the process has just had, so an echo is no second one.
_ECHO_SECONDS = 1.0


class Interrupt:
    """The first signal is recorded. A second Ctrl-C raises KeyboardInterrupt, to stop at once."""

    def __init__(self) -> None:
        self.signal_number: int | None = None
        self._arrived_at = 0.0

    @property
    def seconds_ago(self) -> float:
        return time.monotonic() - self._arrived_at if self.signal_number else 0.0

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        in_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        before = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.signal_number is None:
            self.signal_number, self._arrived_at = number, time.monotonic()
        elif number == signal.SIGINT and self.seconds_ago > _ECHO_SECONDS:
            raise KeyboardInterrupt
