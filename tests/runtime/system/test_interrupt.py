"""Which signals ask a run to stop."""

import multiprocessing
import signal
import time

import pytest

from acme_explore.runtime.system import interrupt as module
from acme_explore.runtime.system.interrupt import Interrupt


@pytest.mark.parametrize(("before", "stops"), [(signal.SIG_DFL, True), (signal.SIG_IGN, False)])
def test_sighup_stops_a_run_unless_nohup_ignores_it(before, stops):
    original, interrupt = signal.signal(signal.SIGHUP, before), Interrupt()
    with interrupt.catching():
        signal.raise_signal(signal.SIGHUP)
    assert signal.signal(signal.SIGHUP, original) == before
    assert (interrupt.signal_number == signal.SIGHUP) is stops is interrupt.ends_process


def test_only_a_second_ctrl_c_stops_at_once(monkeypatch):
    monkeypatch.delattr(signal, "SIGHUP")  # As on Windows.
    monkeypatch.setattr(module, "_ECHO_SECONDS", 0.05)
    interrupt = Interrupt()
    with interrupt.catching():
        interrupt.stop()
        time.sleep(0.1)
        signal.raise_signal(signal.SIGINT)
        assert not interrupt.ends_process
        time.sleep(0.1)
        signal.raise_signal(signal.SIGTERM)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


@pytest.mark.filterwarnings("ignore:os.fork")
def test_a_simulator_can_end_its_forked_worker_without_stopping_the_run():
    interrupt, context = Interrupt(), multiprocessing.get_context("fork")
    started = context.Event()
    with interrupt.catching():
        worker = context.Process(target=lambda: started.set() or time.sleep(30))
        worker.start()
        started.wait()
        worker.terminate()
        worker.join()
        interrupt.poll()
    assert (worker.exitcode, interrupt.signal_number) == (-signal.SIGTERM, None)
