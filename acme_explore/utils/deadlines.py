"""Gives up on calls that never return, such as those of a simulator that hangs.

Time is counted in ticks, so none passes while the process is suspended or the call sits in a
debugger.
"""

import functools
import itertools
import logging
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent import futures
from types import FrameType
from typing import Generic, TypeVar

TICK_SECONDS = 0.1
CLOSE_SECONDS = 10.0

_UNWIND_SECONDS = 1.0
_UNWIND_ATTEMPTS = 3
_SHOWN_FRAMES = 8
_DEBUGGERS = {"bdb", "pdb", "pydevd", "_pydevd_bundle", "_pydevd_sys_monitoring"}
_LOGGER = logging.getLogger(__name__)

T = TypeVar("T")
Where = Callable[[], str]  # Returns the innermost frames of a running call, as in a traceback.


class Hung(BaseException):
    """A call was given up. The message is its stack. `except Exception` does not catch it."""


def call_watched(
    work: Callable[[], T],
    is_hung: Callable[[Where], bool],
    on_stuck: Callable[[Hung], None] = lambda hung: None,
) -> T:
    """Returns `work()`, or raises `Hung` once `is_hung`, which is asked at every tick, says so.

    In the main thread, `work` runs in place and a signal unwinds it. If it is in native code that
    ignores signals, another thread calls `on_stuck` every second. Signals reach only the main
    thread, so elsewhere `work` runs in a thread of its own, which is left behind if it hangs.

    Either way, a lock that `work` had taken may stay held. So a later call on the same object, such
    as `close`, needs a deadline too.
    """
    call = _Call(work, is_hung)
    if threading.current_thread() is threading.main_thread() and hasattr(signal, "pthread_kill"):
        return call.run_here(on_stuck)
    return call.run_in_thread()


def call_within(
    seconds: float, work: Callable[[], T], on_stuck: Callable[[Hung], None] = lambda hung: None
) -> T:
    """Returns `work()`, or raises `Hung` after `seconds`. See `call_watched`."""
    ticks = itertools.count(1)
    return call_watched(work, lambda where: next(ticks) * TICK_SECONDS > seconds, on_stuck)


def close_or_warn(
    name: str,
    close: Callable[[], None],
    warn: Callable[[str], None] = _LOGGER.warning,
    seconds: float = CLOSE_SECONDS,
    on_stuck: Callable[[], None] = lambda: None,
) -> None:
    """Calls `close`. If it raises or hangs, that is only a warning, since the work is done."""

    @functools.cache
    def warn_of(hung: Hung) -> None:
        warn(f"Closing {name} was given up after {seconds:.0f} s. It hung here:\n{hung}")

    def warn_while_stuck(hung: Hung) -> None:
        warn_of(hung)
        on_stuck()

    try:
        call_within(seconds, close, warn_while_stuck)
    except Hung as hung:
        warn_of(hung)
    except (Exception, SystemExit) as error:
        place = traceback.format_tb(error.__traceback__)[-1].rstrip()
        warn(f"Closing {name} raised {type(error).__name__}: {error}\n{place}")


class _Call(Generic[T]):
    def __init__(self, work: Callable[[], T], is_hung: Callable[[Where], bool]) -> None:
        self._work, self._is_hung = work, is_hung
        self._ended = threading.Event()
        self._thread_id = 0
        self._base: FrameType | None = None  # The frame that calls `work`.
        self._hung: Hung | None = None

    def run_here(self, on_stuck: Callable[[Hung], None]) -> T:
        # SIGURG does nothing by default, so one that arrives after the call is harmless.
        before = signal.signal(signal.SIGURG, self._unwind)
        watcher = threading.Thread(target=self._interrupt_if_hung, args=[on_stuck], daemon=True)
        watcher.start()
        try:
            return self._run()
        finally:
            self._ended.set()
            watcher.join()
            signal.signal(signal.SIGURG, before or signal.SIG_DFL)

    def run_in_thread(self) -> T:
        outcome: futures.Future[T] = futures.Future()

        def run() -> None:
            try:
                outcome.set_result(self._run())
            except BaseException as error:
                outcome.set_exception(error)
            self._ended.set()

        threading.Thread(target=run, daemon=True).start()
        self._watch()
        if self._hung:
            raise self._hung
        return outcome.result()

    def _run(self) -> T:
        self._thread_id, self._base = threading.get_ident(), sys._getframe()
        try:
            return self._work()
        finally:
            self._base = None

    def _watch(self) -> None:
        """Returns when the call has ended, or has been given up."""
        while not (self._hung or self._ended.wait(TICK_SECONDS)):
            modules = {str(frame.f_globals.get("__name__")) for frame, _ in self._frames()}
            is_debugged = any(module.partition(".")[0] in _DEBUGGERS for module in modules)
            if not is_debugged and self._is_hung(self._where):
                self._hung = Hung(self._where())

    def _interrupt_if_hung(self, on_stuck: Callable[[Hung], None]) -> None:
        self._watch()
        for attempt in itertools.count():
            if self._ended.is_set() or not self._hung:
                return
            if attempt >= _UNWIND_ATTEMPTS:
                on_stuck(self._hung)
            signal.pthread_kill(self._thread_id, signal.SIGURG)
            self._ended.wait(_UNWIND_SECONDS)

    def _unwind(self, number: int, frame: FrameType | None) -> None:
        if self._hung and self._base:
            raise self._hung

    def _frames(self) -> list[tuple[FrameType, int]]:
        """Returns the frames of `work` with their line numbers, innermost first."""
        base, innermost = self._base, sys._current_frames().get(self._thread_id)
        frames = traceback.walk_stack(innermost) if base and innermost else iter(())
        return list(itertools.takewhile(lambda entry: entry[0] is not base, frames))

    def _where(self) -> str:
        frames = reversed(self._frames()[:_SHOWN_FRAMES])
        return "".join(traceback.StackSummary.extract(frames).format()).rstrip()
