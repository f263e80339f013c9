"""Turns Ctrl-C, SIGTERM and SIGHUP into a request to save and stop."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from types import FrameType

# `make` and `timeout` forward a signal that the process has just received itself. A repeat within
# this time does not count as a second signal.
_ECHO_SECONDS = 1.0


class Interrupt:
    """Records the first signal. A second Ctrl-C raises KeyboardInterrupt, to stop at once.

    Attributes:
      ends_process: Whether a signal has arrived that would have killed the process by default.
    """

    def __init__(self) -> None:
        self.signal_number: int | None = None
        self.ends_process = False
        self._arrived_at = 0.0
        self._handled_at: float | None = None
        self._numbers: list[int] = []
        self._arrivals: int | None = None  # A pipe with a byte for each signal.

    @property
    def seconds_ago(self) -> float:
        """The time since the first signal, or 0 if none has arrived."""
        return time.monotonic() - self._arrived_at if self.signal_number else 0.0

    @property
    def was_signalled(self) -> bool:
        """Whether a real signal has been handled, as opposed to a call of `stop`."""
        return self._handled_at is not None

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Installs the signal handlers for the block. Outside the main thread it does nothing."""
        with contextlib.ExitStack() as restore:
            if threading.current_thread() is threading.main_thread():
                self._numbers = stop_signals()
                for number in self._numbers:
                    before = signal.signal(number, self._handle)
                    restore.callback(signal.signal, number, before or signal.SIG_DFL)
                if os.name == "posix":
                    restore.enter_context(self._noting_arrivals())
            yield

    def stop(self) -> None:
        """Asks the run to save and stop, as a first Ctrl-C does."""
        self._record(signal.SIGINT)

    def poll(self) -> None:
        """Records signals from another thread. Python runs no handler during a native call."""
        if (arrivals := self._arrivals) is not None:
            with contextlib.suppress(OSError):
                for number in os.read(arrivals, 256):
                    if number in self._numbers:
                        self._record(number)

    @contextlib.contextmanager
    def _noting_arrivals(self) -> Iterator[None]:
        pipe = os.pipe()
        for end in pipe:
            os.set_blocking(end, False)
        before = signal.set_wakeup_fd(pipe[1], warn_on_full_buffer=False)
        self._arrivals = pipe[0]
        try:
            yield
        finally:
            self._arrivals = None
            signal.set_wakeup_fd(before)
            for end in pipe:
                os.close(end)

    def _record(self, number: int) -> None:
        self.ends_process |= number != signal.SIGINT
        if self.signal_number is None:
            self._arrived_at, self.signal_number = time.monotonic(), number

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self._record(number)
        self._handled_at = self._handled_at or time.monotonic()
        if number == signal.SIGINT and time.monotonic() - self._handled_at > _ECHO_SECONDS:
            raise KeyboardInterrupt


def stop_signals() -> list[int]:
    numbers: list[int] = [signal.SIGINT, signal.SIGTERM]
    # `nohup` ignores SIGHUP so that the run goes on when its terminal closes.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    return numbers


def _release_forked_child() -> None:
    """Lets a simulator end a worker that it has forked, without that stopping the run."""
    if isinstance(getattr(signal.getsignal(signal.SIGTERM), "__self__", None), Interrupt):
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_forked_child)
