"""Detects dead and hung nodes, and decides whether to restart a node, relaunch or fail."""

import collections
import time
from collections.abc import Mapping
from typing import Any

from acme_explore.runtime.launchers.launchpad.clients import SupervisorClient
from acme_explore.runtime.launchers.launchpad.heartbeats import HeartbeatTracker
from acme_explore.runtime.launchers.launchpad.process_group import ProcessGroup
from acme_explore.runtime.launchers.launchpad.program import Generation
from acme_explore.runtime.nodes.specs import Role
from acme_explore.runtime.status import SAVE_SECONDS, RunStatus, is_well_formed
from acme_explore.runtime.transport.client import Command, NodeEvent, host_node
from acme_explore.utils.deadlines import CLOSE_SECONDS

_TICK_SECONDS = 0.1
_EXIT_SECONDS = 3.0  # For the nodes to hear that the run is over.
_CAUSE_SECONDS = 2.0  # For the death of one learner host to explain an error on another.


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
        self._seconds_without_actors = self._seconds_saving = 0.0
        self._closing: set[str] = set()
        self._raised: tuple[str, str, float] | None = None  # Node, traceback and time.
        self._lost: str | None = None  # The vital node whose loss ends this generation.

    def run(self) -> str | None:
        """Returns the vital node that was lost, or None once the run is over."""
        while self._client.command is not Command.EXIT:
            self._tick()
            hung = self._heartbeats.overdue()
            losses = {name: hung[name] + self._processes.log_stacks(name) for name in hung}
            for name, details in (losses | self._processes.new_exits()).items():
                self._handle_loss(name, details)
            if self._lost:
                return self._lost
            self._check_run()
            self._processes.apply_restarts(self._restarts)
            self._publish()
        self._await_exits()
        return None

    def _await_exits(self) -> None:
        """Lets the nodes close their environments, and warns of those that cannot."""
        waited, longest = 0.0, _EXIT_SECONDS + CLOSE_SECONDS
        while self._heartbeats.tracked and waited < (longest if self._closing else _EXIT_SECONDS):
            self._tick()
            waited += _TICK_SECONDS
            for name, details in self._processes.new_exits().items():
                ended = self._heartbeats.tracked if self._threaded else {name}
                for node in sorted(ended & self._closing):
                    self._run_status.log(node, details)
                    text = f"{node} crashed while it closed. The details are in logs/{node}.log."
                    self._run_status.warn(node, text)
                for node in ended:
                    self._forget(node)
        for node in sorted(self._closing):
            where = self._processes.log_stacks(node)
            self._run_status.warn(node, f"Closing {node} hung, so it is killed.{where}")

    def _forget(self, node: str) -> None:
        self._heartbeats.forget(node)
        self._closing.discard(node)

    def _is_replaceable(self, node: str) -> bool:
        return node in self._actors or node in self._evaluators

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
        elif kind is NodeEvent.CRASHED and not self._is_replaceable(node):
            self._handle_loss(node, report["traceback"])
        elif kind is NodeEvent.CRASHED and self._may_recover(node, report["traceback"]):
            self._run_status.record_restart(node, report["traceback"])
            self._heartbeats.reset(node)
        elif kind is NodeEvent.FAILED and self._is_replaceable(node):
            self._run_status.fail(node, report["traceback"], can_save=True)
        elif kind is NodeEvent.FAILED:
            self._raised = self._raised or (node, report["traceback"], time.monotonic())
        elif kind is NodeEvent.CLOSING and self._client.command is Command.EXIT:
            self._closing.add(node)
        elif kind is NodeEvent.EXITED:
            self._forget(node)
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
        command, has_raised = self._run_status.command(), self._raised and self._raised[0] == name
        if self._lost or command is Command.EXIT or has_raised:
            return
        if name in self._vital_hosts and name not in self._owners:
            problem = f"It has not joined in {self._settings.node_timeout:.0f} s."
            advice = "Start `acme-explore node` there, check the firewall, or raise node_timeout."
            self._run_status.fail(name, f"{problem} {advice}")
        elif name in self._owners and name not in self._vital_hosts:
            del self._owners[name]
            self._heartbeats.forget(name)
            self._run_status.announce(f"{name} is gone, and its actors with it. {details}")
        elif self._is_replaceable(name) and (command or not self._threaded):
            if self._may_recover(name, details):
                self._run_status.record_restart(name, details)
                self._restarts[name] = self._restarts.get(name, 0) + 1
            self._heartbeats.reset(name)
        elif command:
            self._run_status.fail(name, details)
        elif self._may_recover(name, details):
            self._run_status.log(name, details)
            self._lost = name

    def _may_recover(self, name: str, details: str) -> bool:
        """Counts a failure and returns whether to restart. Fails the run past `max_restarts`."""
        if self._run_status.command():  # The run is ending, so nothing is restarted.
            return False
        self._failure_counts[name] += 1
        if self._failure_counts[name] > self._settings.max_restarts:
            used_up = f"It has used up max_restarts={self._settings.max_restarts}."
            can_save = self._is_replaceable(name)
            self._run_status.fail(name, f"{details.rstrip()}\n{used_up}", can_save=can_save)
        return not self._run_status.failure

    def _check_run(self) -> None:
        """Fails the run if a node has raised, a save is overdue, or no actor is running."""
        if self._raised:  # One learner host raises when another dies, which is then the cause.
            node, details, at = self._raised
            if not self._learner_spans_hosts or time.monotonic() - at > _CAUSE_SECONDS:
                self._run_status.fail(node, details)
        self._seconds_saving += _TICK_SECONDS * (self._client.command is Command.SAVE)
        if self._seconds_saving > SAVE_SECONDS:
            self._run_status.fail("learner", f"It did not save within {SAVE_SECONDS:.0f} s.")
        self._seconds_without_actors += _TICK_SECONDS
        if self._actors & self._heartbeats.tracked or self._run_status.command():
            self._seconds_without_actors = 0.0
        elif self._seconds_without_actors > self._settings.node_timeout:
            problem = f"None ran for {self._settings.node_timeout:.0f} s."
            advice = "Start `acme-explore node` on their hosts, or raise node_timeout."
            self._run_status.fail("actors", f"{problem} {advice}", can_save=True)

    def _publish(self) -> None:
        command = self._run_status.command()
        self._client.manifest = self._client.manifest | {
            "restarts": dict(self._restarts),
            "owners": dict(self._owners),
            "status": self._run_status.status if command is Command.EXIT else None,
        }
        self._client.committed, self._client.command = self._run_status.committed, command
