"""Who has been heard from, and who has been silent for too long.

Watches one generation, and decides what each loss costs: a node, the generation or the run.
"""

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

_OUT_OF_TOUCH_SECONDS = 3.0


@dataclasses.dataclass
class _Entry:
    heard_through: str | None
    is_ready: bool = False
    silence: float = 0.0


def silence_limit(run: RunSettings, has_started: bool) -> tuple[str, float]:
    """Returns the setting that applies, and its seconds."""
    if has_started and run.stall_timeout < run.node_timeout:
        return "stall_timeout", run.stall_timeout
    return "node_timeout", run.node_timeout


class HeartbeatTracker:
    """Follows Reverb, hosts and nodes. One that cannot be heard is not blamed for its silence.

    Time is counted in ticks, so that a suspended supervisor does not wake to call everyone hung.
    """

    def __init__(self, run: RunSettings) -> None:
        self._run = run
        self._entries = {REVERB: _Entry(None)}

    @property
    def others(self) -> set[str]:
        return self._entries.keys() - {REVERB}

    def expect(self, names: Iterable[str], through: str = REVERB) -> None:
        self._entries.update({name: _Entry(through) for name in names})

    def hear(self, name: str, is_ready: bool = False) -> None:
        if entry := self._entries.get(name):
            entry.silence = 0.0
            entry.is_ready |= is_ready

    def reset(self, name: str) -> None:
        """Gives a node the time to start again."""
        if entry := self._entries.get(name):
            entry.silence, entry.is_ready = 0.0, False

    def forget(self, name: str) -> None:
        """Drops it, and all who are heard through it."""
        self._entries = {
            other: entry
            for other, entry in self._entries.items()
            if name not in (other, entry.heard_through)
        }

    def tick(self, seconds: float) -> None:
        for entry in self._entries.values():
            if self._is_audible(entry):
                entry.silence += seconds

    def overdue(self) -> dict[str, str]:
        """Returns a reason for each that counts as hung."""
        found = {}
        for name, entry in self._entries.items():
            key, limit = silence_limit(self._run, entry.is_ready)
            if entry.silence > limit:
                found[name] = (
                    f"It has been silent for {limit:.0f} s, so it counts as hung. If it is "
                    f"only slow, raise {key}."
                )
        return found

    def _is_audible(self, entry: _Entry) -> bool:
        if entry.heard_through is None:
            return True
        carrier = self._entries[entry.heard_through]
        is_in_touch = carrier.is_ready and carrier.silence < _OUT_OF_TOUCH_SECONDS
        return is_in_touch and self._is_audible(carrier)


_TICK_SECONDS = 0.1
_SAVE_SECONDS = 50.0
_EXIT_SECONDS = 3.0
_CAUSE_SECONDS = 2.0


class Watchdog:
    """`losses` counts by node, over all generations."""

    def __init__(
        self,
        generation: Generation,
        head: str,
        processes: ProcessGroup,
        supervisor_client: SupervisorClient,
        run_status: RunStatus,
        losses: collections.Counter[str],
    ) -> None:
        self._processes, self._supervisor_client, self._run_status, self._losses = (
            processes,
            supervisor_client,
            run_status,
            losses,
        )
        self._run, self._threaded = generation.experiment.config.run, generation.threaded
        specs = generation.specs
        self._actors = {spec.name for spec in specs if spec.role is Role.ACTOR}
        self._evaluators = {spec.name for spec in specs if spec.role is Role.EVALUATOR}
        self._heartbeats = HeartbeatTracker(self._run)
        self._heartbeats.expect(spec.name for spec in specs if spec.host == head)
        # A host with nothing but actors may come and go. The others are awaited.
        self._vital_hosts = {
            host_node(s.host) for s in specs if s.host != head and s.role is not Role.ACTOR
        }
        self._heartbeats.expect(self._vital_hosts)
        self._learner_spans_hosts = generation.experiment.placement.learner_hosts > 1
        self._restarts: dict[str, int] = {}
        self._owners: dict[str, str] = {}  # By host, the process that runs its share.
        self._seconds_without_actors = 0.0
        self._raised: tuple[str, str, float] | None = None
        self._lost: str | None = None

    def until_the_end(self) -> str | None:
        """Returns the node whose loss calls for a new generation, or None if the run is over."""
        while self._supervisor_client.order is not Command.EXIT:
            self._tick()
            for name, details in (self._heartbeats.overdue() | self._processes.deaths()).items():
                self._lose(name, details)
            if self._lost:
                return self._lost
            self._check_the_whole()
            self._processes.follow(self._restarts)
            self._publish()

        deadline = time.monotonic() + _EXIT_SECONDS  # For actors to close their environments.
        while self._heartbeats.others and time.monotonic() < deadline:
            self._tick()
        return None

    def _tick(self) -> None:
        time.sleep(_TICK_SECONDS)
        self._heartbeats.tick(_TICK_SECONDS)
        for report in filter(is_well_formed, self._supervisor_client.collect()):
            self._handle(NodeEvent(report["kind"]), report["node"], report)

    def _handle(self, kind: NodeEvent, node: str, report: Mapping[str, Any]) -> None:
        if kind is NodeEvent.HOST:
            self._meet(node, report)
        elif kind is NodeEvent.LEFT and self._owners.get(node) == report["process"]:
            self._lose(node, "It has left the run.")
        elif kind is NodeEvent.DIED and report["restarts"] == self._restarts.get(node, 0):
            self._lose(node, report["details"])
        elif kind is NodeEvent.CRASHED and node not in self._actors | self._evaluators:
            self._lose(node, report["traceback"])
        elif kind is NodeEvent.CRASHED and self._may_recover(node, report["traceback"]):
            self._run_status.record_restart(node, report["traceback"])
            self._heartbeats.reset(node)
        elif kind is NodeEvent.FAILED:
            self._raised = self._raised or (node, report["traceback"], time.monotonic())
        elif kind is NodeEvent.EXITED:
            self._heartbeats.forget(node)
        else:
            self._run_status.handle(report)
        self._heartbeats.hear(node, is_ready=kind in (NodeEvent.READY, NodeEvent.HOST))

    def _meet(self, host: str, report: Mapping[str, Any]) -> None:
        if self._owners.get(host) == report["process"] or self._supervisor_client.order:
            return
        if host in self._owners:
            self._lose(host, "It was started again.")
        self._owners[host] = report["process"]
        self._actors.update(report["actors"])
        self._heartbeats.expect([host])
        self._heartbeats.expect([*report["nodes"], *report["actors"]], through=host)
        self._run_status.announce(f"{host} has joined, with {len(report['actors'])} actors.")

    def _lose(self, name: str, details: str) -> None:
        if self._lost or self._supervisor_client.order is Command.EXIT or self._is_explained(name):
            return
        if name in self._vital_hosts and name not in self._owners:
            advice = "Start `acme-explore node` there, check the firewall, or raise node_timeout."
            self._run_status.fail(
                name, f"It has not joined in {self._run.node_timeout:.0f} s. {advice}"
            )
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

    def _is_explained(self, name: str) -> bool:
        """A node that has raised goes on to exit, and would only raise again."""
        return bool(self._run_status.failure or (self._raised and self._raised[0] == name))

    def _may_recover(self, name: str, details: str) -> bool:
        if self._run_status.order():  # The run is ending, so nothing is worth starting.
            return False
        self._losses[name] += 1
        if self._losses[name] > self._run.max_restarts:
            used_up = f"It has used up max_restarts={self._run.max_restarts}."
            self._run_status.fail(name, f"{details.rstrip()}\n{used_up}")
        return not self._run_status.failure

    def _check_the_whole(self) -> None:
        if self._raised:  # One learner host raises when another dies, which is then the cause.
            node, details, at = self._raised
            if not self._learner_spans_hosts or time.monotonic() - at > _CAUSE_SECONDS:
                self._run_status.fail(node, details)
        if self._run_status.interrupt.seconds_ago > _SAVE_SECONDS:
            self._run_status.fail("learner", f"It did not save within {_SAVE_SECONDS:.0f} s.")
        self._seconds_without_actors += _TICK_SECONDS
        if self._actors & self._heartbeats.others:
            self._seconds_without_actors = 0.0
        elif self._seconds_without_actors > self._run.node_timeout:
            advice = "Start `acme-explore node` on their hosts, or raise node_timeout."
            self._run_status.fail(
                "actors", f"None ran for {self._run.node_timeout:.0f} s. {advice}"
            )

    def _publish(self) -> None:
        order = self._run_status.order()
        self._supervisor_client.manifest = self._supervisor_client.manifest | {
            "restarts": dict(self._restarts),
            "owners": dict(self._owners),
            "status": self._run_status.status if order is Command.EXIT else None,
        }
        self._supervisor_client.order = order
