"""Detects dead and hung nodes, and decides whether to restart a node, relaunch or fail."""

import collections
import dataclasses
import time
from collections.abc import Iterable, Mapping
from typing import Any

from acme_explore.config.settings import RunSettings
from acme_explore.runtime.distributed.clients import SupervisorClient
from acme_explore.runtime.distributed.process_group import ProcessGroup
from acme_explore.runtime.distributed.program import Generation
from acme_explore.runtime.nodes.base import Role
from acme_explore.runtime.status import RunStatus, is_well_formed
from acme_explore.runtime.transport.client import Command, NodeEvent, host_node
from acme_explore.runtime.transport.interface import REVERB

_TICK_SECONDS = 0.1
_SAVE_SECONDS = 50.0  # For the learner's last checkpoint after a signal.
_EXIT_SECONDS = 3.0  # For actors to close their environments.
_CAUSE_SECONDS = 2.0  # For the death of one learner host to explain an error on another.
_UNREACHABLE_SECONDS = 3.0  # A relay that is silent for this long passes on no heartbeats.


class Watchdog:
    """Supervises one generation.

    A lost actor or evaluator is restarted alone, unless the nodes are threads. The run goes on
    without a lost host that had only actors. Any other loss ends the generation. `failure_counts`
    counts each node's failures over all generations, and the run fails when one exceeds
    `max_restarts`.
    """

    def __init__(
        self,
        generation: Generation,
        head: str,
        processes: ProcessGroup,
        client: SupervisorClient,
        run_status: RunStatus,
        failure_counts: collections.Counter[str],
    ) -> None:
        self._processes, self._client, self._run_status = processes, client, run_status
        self._failure_counts = failure_counts
        self._settings, self._threaded = generation.experiment.config.run, generation.threaded
        specs = generation.specs
        self._actors = {spec.name for spec in specs if spec.role is Role.ACTOR}
        self._evaluators = {spec.name for spec in specs if spec.role is Role.EVALUATOR}
        self._heartbeats = HeartbeatTracker(self._settings)
        self._heartbeats.expect(spec.name for spec in specs if spec.host == head)
        # A host that runs only actors may join and leave. The run waits for every other host.
        self._vital_hosts = {
            host_node(s.host) for s in specs if s.host != head and s.role is not Role.ACTOR
        }
        self._heartbeats.expect(self._vital_hosts)
        self._learner_spans_hosts = generation.experiment.placement.learner_hosts > 1
        self._restarts: dict[str, int] = {}
        self._owners: dict[str, str] = {}  # For each host, the ID of its worker process.
        self._seconds_without_actors = 0.0
        self._raised: tuple[str, str, float] | None = None  # Node, traceback and time.
        self._lost: str | None = None  # The vital node whose loss ends this generation.

    def run(self) -> str | None:
        """Returns the vital node that was lost, or None once the run is over."""
        while self._client.command is not Command.EXIT:
            self._tick()
            for name, details in (self._heartbeats.overdue() | self._processes.new_exits()).items():
                self._handle_loss(name, details)
            if self._lost:
                return self._lost
            self._check_run()
            self._processes.apply_restarts(self._restarts)
            self._publish()

        deadline = time.monotonic() + _EXIT_SECONDS
        while self._heartbeats.tracked and time.monotonic() < deadline:
            self._tick()
        return None

    def _tick(self) -> None:
        time.sleep(_TICK_SECONDS)
        self._heartbeats.tick(_TICK_SECONDS)
        for report in filter(is_well_formed, self._client.collect()):
            self._handle(NodeEvent(report["kind"]), report["node"], report)

    def _handle(self, kind: NodeEvent, node: str, report: Mapping[str, Any]) -> None:
        if kind is NodeEvent.HOST:
            self._register_host(node, report)
        elif kind is NodeEvent.LEFT and self._owners.get(node) == report["process"]:
            self._handle_loss(node, "It has left the run.")
        elif kind is NodeEvent.DIED and report["restarts"] == self._restarts.get(node, 0):
            self._handle_loss(node, report["details"])
        elif kind is NodeEvent.CRASHED and node not in self._actors | self._evaluators:
            self._handle_loss(node, report["traceback"])
        elif kind is NodeEvent.CRASHED and self._may_recover(node, report["traceback"]):
            self._run_status.record_restart(node, report["traceback"])
            self._heartbeats.reset(node)
        elif kind is NodeEvent.FAILED:
            self._raised = self._raised or (node, report["traceback"], time.monotonic())
        elif kind is NodeEvent.EXITED:
            self._heartbeats.forget(node)
        else:
            self._run_status.handle(report)
        self._heartbeats.record(node, is_ready=kind in (NodeEvent.READY, NodeEvent.HOST))

    def _register_host(self, host: str, report: Mapping[str, Any]) -> None:
        """Admits a host when a new worker process sends its first heartbeat."""
        if self._owners.get(host) == report["process"] or self._client.command:
            return
        if host in self._owners:
            self._handle_loss(host, "It was started again.")
        self._owners[host] = report["process"]
        self._actors.update(report["actors"])
        self._heartbeats.expect([host])
        self._heartbeats.expect([*report["nodes"], *report["actors"]], relay=host)
        self._run_status.announce(f"{host} has joined, with {len(report['actors'])} actors.")

    def _handle_loss(self, name: str, details: str) -> None:
        """Responds to a node or host that has died, hung or left."""
        if self._lost or self._client.command is Command.EXIT or self._has_known_cause(name):
            return
        if name in self._vital_hosts and name not in self._owners:
            problem = f"It has not joined in {self._settings.node_timeout:.0f} s."
            advice = "Start `acme-explore node` there, check the firewall, or raise node_timeout."
            self._run_status.fail(name, f"{problem} {advice}")
        elif name in self._owners and name not in self._vital_hosts:
            del self._owners[name]
            self._heartbeats.forget(name)
            self._run_status.announce(f"{name} is gone, and its actors with it. {details}")
        elif name in self._actors | self._evaluators and not self._threaded:
            if self._may_recover(name, details):
                self._run_status.record_restart(name, details)
                self._restarts[name] = self._restarts.get(name, 0) + 1
            self._heartbeats.reset(name)
        elif self._run_status.interrupt.signal_number:
            self._run_status.fail(name, details)
        elif self._may_recover(name, details):
            self._run_status.log(name, details)
            self._lost = name

    def _has_known_cause(self, name: str) -> bool:
        """Whether the run has failed or this node has raised. A restart would only raise again."""
        return bool(self._run_status.failure or (self._raised and self._raised[0] == name))

    def _may_recover(self, name: str, details: str) -> bool:
        """Counts a failure and returns whether to restart. Fails the run past `max_restarts`."""
        if self._run_status.command():  # The run is ending, so nothing is restarted.
            return False
        self._failure_counts[name] += 1
        if self._failure_counts[name] > self._settings.max_restarts:
            used_up = f"It has used up max_restarts={self._settings.max_restarts}."
            self._run_status.fail(name, f"{details.rstrip()}\n{used_up}")
        return not self._run_status.failure

    def _check_run(self) -> None:
        """Fails the run if a node has raised, a save is overdue, or no actor is running."""
        if self._raised:  # One learner host raises when another dies, which is then the cause.
            node, details, at = self._raised
            if not self._learner_spans_hosts or time.monotonic() - at > _CAUSE_SECONDS:
                self._run_status.fail(node, details)
        if self._run_status.interrupt.seconds_ago > _SAVE_SECONDS:
            self._run_status.fail("learner", f"It did not save within {_SAVE_SECONDS:.0f} s.")
        self._seconds_without_actors += _TICK_SECONDS
        if self._actors & self._heartbeats.tracked:
            self._seconds_without_actors = 0.0
        elif self._seconds_without_actors > self._settings.node_timeout:
            problem = f"None ran for {self._settings.node_timeout:.0f} s."
            advice = "Start `acme-explore node` on their hosts, or raise node_timeout."
            self._run_status.fail("actors", f"{problem} {advice}")

    def _publish(self) -> None:
        command = self._run_status.command()
        self._client.manifest = self._client.manifest | {
            "restarts": dict(self._restarts),
            "owners": dict(self._owners),
            "status": self._run_status.status if command is Command.EXIT else None,
        }
        self._client.command = command


@dataclasses.dataclass
class _Heartbeat:
    relay: str | None
    is_ready: bool = False
    silence: float = 0.0


class HeartbeatTracker:
    """Measures how long Reverb, each host and each node has been silent.

    Heartbeats pass through a relay: Reverb, or the node's host. Silence counts only while that
    relay is reachable. Time is counted in ticks, so that a supervisor that was suspended does not
    find every node hung when it wakes.
    """

    def __init__(self, run: RunSettings) -> None:
        self._settings = run
        self._entries = {REVERB: _Heartbeat(None)}

    @property
    def tracked(self) -> set[str]:
        """The hosts and nodes that are expected to send heartbeats."""
        return self._entries.keys() - {REVERB}

    def expect(self, names: Iterable[str], relay: str = REVERB) -> None:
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
                found[name] = (
                    f"It has been silent for {limit:.0f} s, so it counts as hung. If it is "
                    f"only slow, raise {key}."
                )
        return found

    def _is_reachable(self, entry: _Heartbeat) -> bool:
        if entry.relay is None:
            return True
        relay = self._entries[entry.relay]
        is_relaying = relay.is_ready and relay.silence < _UNREACHABLE_SECONDS
        return is_relaying and self._is_reachable(relay)


def silence_limit(run: RunSettings, has_started: bool) -> tuple[str, float]:
    """Returns the name of the timeout setting that applies, and its value in seconds."""
    if has_started and run.stall_timeout < run.node_timeout:
        return "stall_timeout", run.stall_timeout
    return "node_timeout", run.node_timeout
