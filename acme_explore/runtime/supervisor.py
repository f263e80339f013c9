"""`Supervisor`: the restart policy and the deadlines of every run, whichever launcher runs it.

Time is counted in ticks, so that a supervisor that was suspended does not find every node hung when
it wakes.
"""

import collections
import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

from acme_explore.config.settings import RunSettings
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.specs import NodeSpec
from acme_explore.runtime.status import RunStatus
from acme_explore.runtime.storage.restore import find_resume_point
from acme_explore.runtime.transport.client import Command, NodeEvent
from acme_explore.utils.deadlines import TICK_SECONDS, Hung, Where

_SAVE_SECONDS = 50.0  # For the learner's last checkpoint, once it has been told to save.
_CAUSE_SECONDS = 2.0  # For the death of one learner host to explain an error on another.
_UNREACHABLE_SECONDS = 3.0  # A relay that is silent for this long passes on no heartbeats.
_SIGNAL_SECONDS = 5.0  # After a signal, how long one call of an environment may still take.


class Launcher(Protocol):
    """Runs nodes in other processes, for `Supervisor.run`."""

    def start(self, experiment: Experiment) -> contextlib.AbstractContextManager[object]:
        """Starts a generation, and tells the supervisor whom to expect. Leaving stops its nodes."""

    def poll(self) -> None:
        """Passes new reports to the supervisor's `handle`, and ended processes to its `lose`."""

    def tell(self, command: Command | None) -> bool:
        """Passes on the command and `committed`. Returns whether the learner gets the command."""

    def log_stacks(self, node: str) -> str:
        """Has a hung node log its stack. Returns a sentence that says where, or else ""."""


class Supervisor:
    """Decides what follows when a node raises, dies or hangs.

    A replaceable node is restarted alone. Any other loss ends the generation, and the next one
    starts from the newest checkpoint. The run fails once a node has used up `max_restarts`, over
    all generations. An exception that a restart cannot mend fails it at once.

    A launcher fills in the first three attributes for each generation.

    Attributes:
      heartbeats: The nodes and hosts that must not fall silent.
      replaceable: The nodes that hold no state.
      on_loss: For a host or a robot that nothing here may restart, what to call instead.
      restarts: How often each node is to have been restarted alone in this generation.
    """

    def __init__(self, experiment: Experiment, run_status: RunStatus) -> None:
        self.experiment, self.run_status = experiment, run_status
        self._settings = experiment.config.run
        self._failures: collections.Counter[str] = collections.Counter()
        self._are_threads = self._is_cancelled = False
        self._begin_generation()

    def _begin_generation(self) -> None:
        self.heartbeats = Heartbeats(self._settings)
        self.replaceable: set[str] = set()
        self.on_loss: dict[str, Callable[[str], None]] = {}
        self.restarts: dict[str, int] = {}
        self._raised: tuple[str, str, float] | None = None  # Node, traceback and time.
        self._lost: str | None = None  # The node whose loss ends this generation.

    def run(self, launcher: Launcher, *, are_threads: bool = False) -> None:
        """Runs generations until the run ends. Nodes that `are_threads` cannot restart alone."""
        self._are_threads = are_threads
        while True:
            with launcher.start(self.experiment):
                self._watch(launcher)
            if not self._lost:
                return
            start = find_resume_point(self.experiment, self.run_status.folder)
            self.run_status.begin_again(self._lost, start)
            self.experiment = dataclasses.replace(self.experiment, checkpoint=start.checkpoint)
            self._begin_generation()

    def cancel(self) -> None:
        """Makes `run`, in another thread, stop the nodes without waiting for a checkpoint."""
        self._is_cancelled = True

    def handle(self, report: Mapping[str, Any]) -> None:
        """Responds to a node's report, which also counts as its heartbeat."""
        kind, node = NodeEvent(report["kind"]), report["node"]
        if kind is NodeEvent.FAILED:
            self._handle_exception(node, report["traceback"])
        elif kind is NodeEvent.CRASHED and node not in self.replaceable:
            self.lose(node, report["traceback"])
        elif kind is NodeEvent.CRASHED and self._may_recover(node, report["traceback"]):
            self.run_status.record_restart(node, report["traceback"])  # It rebuilds itself.
            self.heartbeats.reset(node)
        elif kind is NodeEvent.DIED and report["restarts"] == self.restarts.get(node, 0):
            self.lose(node, report["details"])
        elif kind is NodeEvent.EXITED:
            self.heartbeats.forget(node)
        else:
            self.run_status.handle(report)
        self.heartbeats.record(node, is_ready=kind in (NodeEvent.READY, NodeEvent.HOST))

    def lose(self, name: str, details: str) -> None:
        """Responds to a node or host that has died, hung or left."""
        command, has_raised = self.run_status.command(), self._raised and self._raised[0] == name
        if self._lost or command is Command.EXIT or has_raised:
            return
        if name in self.on_loss:
            self.on_loss[name](details)
        elif name in self.replaceable and (command or not self._are_threads):
            if self._may_recover(name, details):
                self.run_status.record_restart(name, details)
                self.restarts[name] = self.restarts.get(name, 0) + 1
            self.heartbeats.reset(name)
        elif command:
            self.run_status.fail(name, details)
        elif self._may_recover(name, details):
            self.run_status.log(name, details)
            self._lost = name

    def _watch(self, launcher: Launcher) -> None:
        """Returns once the generation is lost, or its nodes have been told to exit."""
        command, seconds_saving = None, 0.0
        while not (command is Command.EXIT or self._is_cancelled):
            time.sleep(TICK_SECONDS)
            self.heartbeats.tick(TICK_SECONDS)
            launcher.poll()
            for name, message in self.heartbeats.overdue().items():
                self.lose(name, message + launcher.log_stacks(name))
            if self._lost:
                return
            if self._raised and time.monotonic() - self._raised[2] > _CAUSE_SECONDS:
                self.run_status.fail(*self._raised[:2])
            if seconds_saving > _SAVE_SECONDS:
                self.run_status.fail("learner", f"It did not save within {_SAVE_SECONDS:.0f} s.")
            command = self.run_status.command()
            if launcher.tell(command) and command is Command.SAVE:
                seconds_saving += TICK_SECONDS

    def _handle_exception(self, node: str, details: str) -> None:
        if node in self.replaceable:
            self.run_status.fail(node, details, can_save=True)
        elif self.run_status.finished:  # Its work is saved and evaluated.
            self.run_status.log(node, details)
        elif self._lost or self.experiment.placement.learner_hosts > 1:
            # One learner host raises when another dies, which is then the cause.
            self._raised = self._raised or (node, details, time.monotonic())
        else:
            self.run_status.fail(node, details)

    def _may_recover(self, name: str, details: str) -> bool:
        """Counts a failure and returns whether to restart. Fails the run past `max_restarts`."""
        if self.run_status.command():  # The run is ending, so nothing is restarted.
            return False
        self._failures[name] += 1
        if self._failures[name] > self._settings.max_restarts:
            used_up = f"It has used up max_restarts={self._settings.max_restarts}."
            can_save = name in self.replaceable
            self.run_status.fail(name, f"{details.rstrip()}\n{used_up}", can_save=can_save)
        return not self.run_status.failure


def silence_limit(run: RunSettings, has_started: bool) -> tuple[str, float]:
    """Returns the name of the timeout setting that applies, and its value in seconds."""
    if has_started and run.stall_timeout < run.node_timeout:
        return "stall_timeout", run.stall_timeout
    return "node_timeout", run.node_timeout


def _describe_hang(key: str, seconds: float) -> str:
    return (
        f"It has been silent for {seconds:.0f} s, so it counts as hung. If it is only slow, raise "
        f"{key}."
    )


@dataclasses.dataclass
class _Heartbeat:
    relay: str | None
    is_ready: bool = False
    silence: float = 0.0


class Heartbeats:
    """Finds the nodes and hosts whose heartbeats are overdue.

    Heartbeats may pass through a relay: Reverb, or the node's host. Silence counts only while that
    relay is reachable.
    """

    def __init__(self, run: RunSettings) -> None:
        self._settings = run
        self._entries: dict[str, _Heartbeat] = {}

    @property
    def expected(self) -> set[str]:
        return set(self._entries)

    def expect(self, names: Iterable[str], relay: str | None = None) -> None:
        self._entries.update({name: _Heartbeat(relay) for name in names})

    def record(self, name: str, is_ready: bool = False) -> None:
        if entry := self._entries.get(name):
            entry.silence = 0.0
            entry.is_ready |= is_ready

    def reset(self, name: str) -> None:
        """Marks a node as starting again, so that the timeout for starting applies."""
        if entry := self._entries.get(name):
            entry.silence, entry.is_ready = 0.0, False

    def forget(self, name: str) -> None:
        """Stops tracking a node, or a host and all its nodes."""
        self._entries = {
            other: entry
            for other, entry in self._entries.items()
            if name not in (other, entry.relay)
        }

    def tick(self, seconds: float) -> None:
        for entry in self._entries.values():
            if self._is_reachable(entry):
                entry.silence += seconds

    def overdue(self) -> dict[str, str]:
        """Returns a message for each node or host that has been silent for too long."""
        found = {}
        for name, entry in self._entries.items():
            key, limit = silence_limit(self._settings, entry.is_ready)
            if entry.silence > limit:
                found[name] = _describe_hang(key, limit)
        return found

    def _is_reachable(self, entry: _Heartbeat) -> bool:
        if entry.relay is None:
            return True
        relay = self._entries[entry.relay]
        is_relaying = relay.is_ready and relay.silence < _UNREACHABLE_SECONDS
        return is_relaying and self._is_reachable(relay)


class StallWatch:
    """The deadlines of nodes that take turns in the supervisor's own thread, and never restart.

    Only actors and the evaluator, which run environments, are timed while the run goes on. The
    other nodes may compile for as long as they need, and so may a user's logger.

    Attributes:
      can_save: Whether the node that was given up has left the learner's state whole.
    """

    def __init__(self, run: RunSettings, run_status: RunStatus) -> None:
        self.can_save = False
        self._run, self._run_status = run, run_status
        self._lock = threading.Lock()
        self._node: NodeSpec | None = None
        self._silence = 0.0
        self._warned: set[str] = set()
        self._given_up = False
        self._successor: int | None = None  # The only thread that may run nodes from then on.

    @contextlib.contextmanager
    def running(self, node: NodeSpec | None) -> Iterator[None]:
        """Marks the block as a node's work, or with None as the launcher's own."""
        outer = self._switch_to(node)
        try:
            yield
        finally:
            self._switch_to(outer)

    def take_over(self) -> None:
        """Lets this thread run the nodes in place of the one that was given up."""
        self._successor = threading.get_ident()

    def is_hung(self, where: Where) -> bool:
        """Counts one tick of silence, and tells the user about a long one. See `call_watched`."""
        self._run_status.interrupt.poll()
        with self._lock:
            self._silence += TICK_SECONDS
            name = self._node.name if self._node else "launcher"
            self.can_save = bool(self._node and self._node.role.is_replaceable)
            if self._run_status.interrupt.signal_number:
                self._given_up = self._blocks_stopping(name, where)
            elif self.can_save:
                self._given_up = self._has_stalled(name, where)
            return self._given_up

    def _blocks_stopping(self, name: str, where: Where) -> bool:
        waited = min(self._silence, self._run_status.interrupt.seconds_ago)
        if self._silence > _SIGNAL_SECONDS if self.can_save else waited > _SAVE_SECONDS:
            self._run_status.warn(name, f"The run stops without {name}, which is here:\n{where()}")
            return True
        return False

    def _has_stalled(self, name: str, where: Where) -> bool:
        stall, patience = self._run.stall_timeout, self._run.node_timeout
        if self._silence > stall + patience:
            details = f"{_describe_hang('stall_timeout', stall + patience)} It was here:\n{where()}"
            self._run_status.fail(name, details, can_save=True)
            return True
        if self._silence > stall and name not in self._warned:
            self._warned.add(name)
            self._run_status.warn(
                name,
                f"{name} has been silent for {stall:.0f} s, and may have hung. Ctrl-C saves and "
                f"stops, as the run does by itself in {patience:.0f} s. If it is only slow, raise "
                f"stall_timeout. It is here:\n{where()}",
            )
        return False

    def _switch_to(self, node: NodeSpec | None) -> NodeSpec | None:
        with self._lock:
            # A call that returns after all must not touch the nodes, which may be saving.
            if self._given_up and threading.get_ident() != self._successor:
                raise Hung
            outer, self._node, self._silence = self._node, node, 0.0
            return outer
