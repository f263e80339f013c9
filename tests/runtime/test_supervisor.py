"""The restart policy and the deadlines, under a launcher that follows a script."""

import contextlib
import dataclasses
import signal
from unittest import mock

import pytest
from helpers import CORRIDOR
from workbench import experiment_of

from acme_explore.config.settings import RunSettings
from acme_explore.runtime import supervisor as supervising
from acme_explore.runtime.experiment import Placement
from acme_explore.runtime.nodes.specs import NodeSpec, Role
from acme_explore.runtime.status import RunStatus
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.supervisor import StallWatch, Supervisor
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.client import Command
from acme_explore.utils.deadlines import TICK_SECONDS, Hung

ACTOR, LEARNER = (NodeSpec(r.name.lower(), r, "", None) for r in (Role.ACTOR, Role.LEARNER))


class Scripted:
    """A launcher. At each tick it takes the next event: a report's kind and node, or an exit."""

    def __init__(self, supervisor, events, silent=(), saves=True):
        self.supervisor, self.events, self.silent, self.saves = supervisor, events, silent, saves
        self.generations, self.ticks, self.commands = 0, 0, set()

    @contextlib.contextmanager
    def start(self, experiment):
        self.generations += 1
        self.supervisor.heartbeats.expect(["actor", "learner"])
        self.supervisor.replaceable.add("actor")
        self.report("started", "learner", device_kind="cpu")
        for node in "actor", "learner":
            self.report("ready", node)
        yield

    def poll(self):
        self.ticks += 1
        for node in {"actor", "learner"}.difference(self.silent):
            self.report("alive", node)
        kind, node = self.events.pop(0) if self.events else (None, None)
        if kind == "exit":
            self.supervisor.lose(node, "It died.")
        elif kind:
            self.report(kind, node, traceback="It raised.")

    def tell(self, command):
        self.commands.add(command)
        if command is Command.SAVE and self.saves:
            self.report("saved", "learner")
        return True

    def log_stacks(self, node):
        return " Its stack is logged."

    def report(self, kind, node, **details):
        self.supervisor.handle({"kind": kind, "node": node, **details})


FINISH = "evaluated", "evaluator"


@pytest.fixture
def supervisor(tmp_path, monkeypatch):
    monkeypatch.setattr(supervising, "time", mock.Mock(monotonic=lambda: 0.0))
    (tmp_path / "logs").mkdir()
    settings = {"method": "online", "max_restarts": 2, "stall_timeout": 20}
    experiment = dataclasses.replace(experiment_of(CORRIDOR, **settings), folder=tmp_path)
    return Supervisor(experiment, RunStatus(RunFolder(tmp_path), mock.Mock(), Interrupt()))


@pytest.mark.parametrize(
    ("event", "are_threads", "generations", "restarts"),
    [
        (("exit", "actor"), False, 1, {"actor": 2}),
        (("crashed", "actor"), False, 1, {}),
        (("exit", "actor"), True, 3, {}),
        (("exit", "learner"), False, 3, {}),
        (("crashed", "learner"), False, 3, {}),
    ],
)
def test_only_a_node_without_state_restarts_alone(
    supervisor, event, are_threads, generations, restarts
):
    supervisor.run(
        launcher := Scripted(supervisor, [event, event, FINISH]), are_threads=are_threads
    )
    assert supervisor.run_status.status == "finished"
    assert (launcher.generations, supervisor.restarts) == (generations, restarts)


@pytest.mark.parametrize(("node", "saves"), [("actor", True), ("learner", False)])
def test_a_node_that_keeps_hanging_uses_up_its_restarts(supervisor, node, saves):
    supervisor.run(launcher := Scripted(supervisor, [], silent=[node]))
    failure = supervisor.run_status.failure
    assert failure.node == node and (Command.SAVE in launcher.commands) == saves
    assert str(failure).endswith("Its stack is logged.\nIt has used up max_restarts=2.")


@pytest.mark.parametrize(("node", "saves"), [("actor", True), ("learner", False)])
def test_an_exception_that_a_restart_cannot_mend_fails_the_run(supervisor, node, saves):
    supervisor.run(launcher := Scripted(supervisor, [("failed", node)]))
    assert "It raised." in str(supervisor.run_status.failure) and launcher.generations == 1
    assert (Command.SAVE in launcher.commands) == saves


def test_an_exception_that_a_lost_learner_host_explains_is_survived(supervisor):
    supervisor.experiment = dataclasses.replace(supervisor.experiment, placement=Placement(2))
    events = [("failed", "learner"), ("exit", "learner_1"), FINISH]
    supervisor.run(launcher := Scripted(supervisor, events))
    assert supervisor.run_status.status == "finished" and launcher.generations == 2


def test_a_learner_that_raises_after_the_end_leaves_the_run_finished(supervisor):
    supervisor.run(launcher := Scripted(supervisor, [FINISH]))
    launcher.report("failed", "learner", traceback="It raised.")
    assert supervisor.run_status.status == "finished"
    assert "It raised." in supervisor.run_status.folder.log("learner").read_text()


def test_a_run_that_is_stopping_restarts_nothing_and_waits_only_so_long(supervisor):
    supervisor.run_status.interrupt.stop()
    supervisor.run(launcher := Scripted(supervisor, [("exit", "actor")], saves=False))
    assert "did not save within 50 s" in str(supervisor.run_status.failure)
    assert not supervisor.restarts and launcher.ticks * TICK_SECONDS == pytest.approx(50, abs=1)


def test_what_must_never_restart_is_left_to_its_launcher(supervisor):
    supervisor.on_loss["robot"] = lost = mock.Mock()
    supervisor.run(launcher := Scripted(supervisor, [("exit", "robot"), FINISH]))
    lost.assert_called_once_with("It died.")
    assert launcher.generations == 1 and not supervisor.restarts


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
