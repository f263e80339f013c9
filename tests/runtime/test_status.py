"""What the nodes are told after a failure, and what the user is."""

import errno
import os
from unittest import mock

import pytest

from acme_explore.runtime.status import RunStatus, is_well_formed
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.client import Command


@pytest.fixture
def recorder():
    return mock.Mock()


@pytest.fixture
def status(tmp_path, recorder):
    return RunStatus(RunFolder(tmp_path), recorder, Interrupt())


@pytest.mark.parametrize(
    ("number", "expected"),
    [(errno.ENOSPC, "Make room"), (errno.EROFS, "can be written"), (errno.ECONNRESET, "doctor")],
)
def test_only_a_full_disk_is_called_full(status, number, expected):
    status.fail_launcher(OSError(number, os.strerror(number)))
    assert expected in str(status.failure) and os.strerror(number) in str(status.failure)
    assert ("Make room" in str(status.failure)) == (number == errno.ENOSPC)


def test_the_learner_saves_after_a_failure_that_spared_it(status):
    status.handle({"kind": "started", "node": "learner", "device_kind": "TPU v4"})
    status.fail("actor_0", "the cause", can_save=True)
    assert status.command() is Command.SAVE
    status.fail("learner", "a consequence")
    assert status.command() is Command.EXIT and "the cause" in str(status.failure)


@pytest.mark.parametrize(
    ("details", "gist"),
    [
        ("Traceback (most recent call last):\n  File x\nValueError: no\n", "ValueError: no."),
        ("Its process exited with code 3. The end of x:\nnoise", "Its process exited with code 3."),
    ],
)
def test_a_restart_gives_its_cause_on_the_terminal(status, recorder, details, gist):
    status.record_restart("actor_0", details)
    assert f"Restarting actor_0. {gist} The" in recorder.display.say.call_args.args[0]


def test_a_report_cannot_name_a_file_outside_the_logs():
    assert is_well_formed({"kind": "log", "node": "actor_gpu-1.lab_0"})
    for report in {"node": "../x"}, {"node": "/x"}, {"node": 1}, {"node": "a", "kind": "eval"}:
        assert not is_well_formed({"kind": "log"} | report)
