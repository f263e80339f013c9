import contextlib
import os
import signal

import pytest

from acme_explore.envs.own_process import OwnProcess


def test_a_child_process_reports_errors_and_its_own_end():
    with pytest.raises(RuntimeError, match="ValueError: invalid literal"):
        OwnProcess(int, "one")
    with contextlib.closing(OwnProcess(list, [7])) as child:
        with pytest.raises(RuntimeError, match="IndexError"):
            child.call("pop", 5)
        os.kill(child._process.pid, signal.SIGTERM)
        assert child.call("pop") == 7
        child._process.kill()
        with pytest.raises(RuntimeError, match="has ended"):
            child.call("copy")
