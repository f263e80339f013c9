"""Turns Ctrl-C and SIGTERM into a request to save and stop."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from types import FrameType

# `make` and `timeout` forward a signal that the process has just received itself. A repeat within
# this time does not count as a second signal.
_ECHO_SECONDS = 1.0


class Interrupt:
    """Records the first signal. A second Ctrl-C raises KeyboardInterrupt, to stop at once."""

    def __init__(self) -> None:
        self.signal_number: int | None = None
        self._arrived_at = 0.0

    @property
    def seconds_ago(self) -> float:
        """The time since the first signal, or 0 if none has arrived."""
        return time.monotonic() - self._arrived_at if self.signal_number else 0.0

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Installs the signal handlers for the block. Outside the main thread it does nothing."""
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
