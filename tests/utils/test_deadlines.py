"""Giving up on calls that hang."""

import contextlib
import io
import pdb
import signal
import sys
import threading
import time
from concurrent import futures

import pytest

from acme_explore.utils import deadlines
from acme_explore.utils.deadlines import Hung, call_within, close_or_warn


@pytest.fixture(params=["main thread", "other thread", "no signals"])
def somewhere(request, monkeypatch):
    """Returns a function that calls another in one of the places where `train` may be called."""
    if request.param == "no signals":
        monkeypatch.delattr(signal, "pthread_kill")
    with futures.ThreadPoolExecutor(1) as pool:
        is_other = request.param == "other thread"
        yield lambda work: pool.submit(work).result() if is_other else work()


def test_results_and_exceptions_pass_through(somewhere):
    assert somewhere(lambda: call_within(60, lambda: 7)) == 7
    with pytest.raises(ZeroDivisionError):
        somewhere(lambda: call_within(60, lambda: 1 / 0))


@pytest.mark.parametrize("spins", [False, True])
def test_a_hung_call_is_given_up_with_its_stack(somewhere, spins):
    released = []  # Not an Event, whose lock stays held if the call is unwound inside it.

    def simulate():
        while not released:
            if not spins:
                time.sleep(60)

    with pytest.raises(Hung, match="in simulate") as hung:
        somewhere(lambda: call_within(0.3, simulate))
    released.append(True)
    assert "acme_explore/utils/deadlines.py" not in str(hung.value)


def test_the_main_thread_keeps_its_work():
    assert call_within(60, threading.current_thread) is threading.main_thread()


def test_time_in_a_debugger_does_not_count(somewhere):
    class SlowTypist(io.StringIO):
        def readline(self):
            time.sleep(1.5)
            return "continue\n"

    def debug():
        tracer = sys.gettrace()
        pdb.Pdb(stdin=SlowTypist(), stdout=io.StringIO(), nosigint=True, readrc=False).set_trace()
        sys.settrace(tracer)
        return "resumed"

    assert somewhere(lambda: call_within(1, debug)) == "resumed"


def test_a_close_that_cannot_be_unwound_is_named_once_and_handed_over(monkeypatch):
    monkeypatch.setattr(deadlines, "_UNWIND_SECONDS", 0.05)
    warnings, handed_over = [], threading.Event()

    def stubborn():
        while not handed_over.is_set():
            with contextlib.suppress(Hung):
                time.sleep(60)

    close_or_warn("it", stubborn, warnings.append, 0.2, handed_over.set)
    assert len(warnings) == 1 and "in stubborn" in warnings[0]


@pytest.mark.parametrize("close", [lambda: 1 / 0, sys.exit])
def test_a_close_that_raises_is_a_warning(close, caplog):
    close_or_warn("the simulator", close)
    assert "Closing the simulator raised" in caplog.text
