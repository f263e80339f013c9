"""When `single` warns of a silent node, and when it gives it up."""

import signal
from unittest import mock

import pytest

from acme_explore.config.settings import RunSettings
from acme_explore.runtime.nodes.specs import NodeSpec, Role
from acme_explore.runtime.stalls import StallWatch
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.utils.deadlines import TICK_SECONDS, Hung

ACTOR, LEARNER = (NodeSpec(r.name.lower(), r, "", None) for r in (Role.ACTOR, Role.LEARNER))


@pytest.fixture
def status():
    return mock.Mock(interrupt=Interrupt())


@pytest.fixture
def watch(status):
    return StallWatch(RunSettings(stall_timeout=20, node_timeout=100), status)


def hangs_within(watch, seconds):
    return any(watch.is_hung(lambda: "the stack") for _ in range(round(seconds / TICK_SECONDS)))


@pytest.mark.parametrize("busy", [LEARNER, None], ids=["compiling", "a user's logger"])
def test_only_environments_are_timed(watch, status, busy):
    with watch.running(ACTOR):
        for _ in range(3):
            assert not hangs_within(watch, 19)
            with watch.running(busy):
                assert not hangs_within(watch, 1000)
    assert not status.mock_calls


def test_a_silent_environment_is_named_and_then_given_up(watch, status):
    with pytest.raises(Hung), watch.running(ACTOR):  # Even if the call does return after all.
        assert not hangs_within(watch, 119)
        assert status.warn.call_count == 1 and "the stack" in status.warn.call_args.args[1]
        assert hangs_within(watch, 2)
    assert watch.can_save and status.fail.call_args.kwargs == {"can_save": True}


def test_a_signal_ends_a_hung_learner_without_saving(watch, status):
    status.interrupt = mock.Mock(signal_number=signal.SIGTERM, seconds_ago=10)
    with pytest.raises(Hung), watch.running(LEARNER):
        assert not hangs_within(watch, 1000)
        status.interrupt.seconds_ago = 51
        assert hangs_within(watch, 1)
    assert not watch.can_save
