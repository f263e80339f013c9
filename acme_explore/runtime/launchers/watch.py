"""Watches one generation, and decides what each loss costs: a node, the generation or the run."""

import collections
import time
from collections.abc import Mapping
from typing import Any

from acme_explore.runtime.launchers.attendance import Attendance
from acme_explore.runtime.launchers.crew import Crew
from acme_explore.runtime.launchers.mailroom import Mailroom
from acme_explore.runtime.launchers.program import Generation
from acme_explore.runtime.monitor import Monitor, is_well_formed
from acme_explore.runtime.nodes.node import Role
from acme_explore.runtime.transport.link import Order, Report, host_node

_TICK_SECONDS = 0.1
_SAVE_SECONDS = 50.0
_EXIT_SECONDS = 3.0
_CAUSE_SECONDS = 2.0


class Watch:
    """`losses` counts by node, over all generations."""

    def __init__(
        self,
        generation: Generation,
        head: str,
        crew: Crew,
        mailroom: Mailroom,
        monitor: Monitor,
        losses: collections.Counter[str],
    ) -> None:
        self._crew, self._mailroom, self._monitor, self._losses = crew, mailroom, monitor, losses
        self._run, self._threaded = generation.plan.config.run, generation.threaded
        specs = generation.specs
        self._actors = {spec.name for spec in specs if spec.role is Role.ACTOR}
        self._evaluators = {spec.name for spec in specs if spec.role is Role.EVALUATOR}
        self._attendance = Attendance(self._run)
        self._attendance.expect(spec.name for spec in specs if spec.host == head)
        # A host with nothing but actors may come and go. The others are awaited.
        self._vital_hosts = {
            host_node(s.host) for s in specs if s.host != head and s.role is not Role.ACTOR
        }
        self._attendance.expect(self._vital_hosts)
        self._learner_spans_hosts = generation.plan.placement.learner_hosts > 1
        self._restarts: dict[str, int] = {}
        self._owners: dict[str, str] = {}  # By host, the process that runs its share.
        self._seconds_without_actors = 0.0
        self._raised: tuple[str, str, float] | None = None
        self._lost: str | None = None

    def until_the_end(self) -> str | None:
        """Returns the node whose loss calls for a new generation, or None if the run is over."""
        while self._mailroom.order is not Order.EXIT:
            self._tick()
            for name, details in (self._attendance.overdue() | self._crew.deaths()).items():
                self._lose(name, details)
            if self._lost:
                return self._lost
            self._check_the_whole()
            self._crew.follow(self._restarts)
            self._publish()

        deadline = time.monotonic() + _EXIT_SECONDS  # For actors to close their environments.
        while self._attendance.others and time.monotonic() < deadline:
            self._tick()
        return None

    def _tick(self) -> None:
        time.sleep(_TICK_SECONDS)
        self._attendance.tick(_TICK_SECONDS)
        for report in filter(is_well_formed, self._mailroom.collect()):
            self._handle(Report(report["kind"]), report["node"], report)

    def _handle(self, kind: Report, node: str, report: Mapping[str, Any]) -> None:
        if kind is Report.HOST:
            self._meet(node, report)
        elif kind is Report.LEFT and self._owners.get(node) == report["process"]:
            self._lose(node, "It has left the run.")
        elif kind is Report.DIED and report["restarts"] == self._restarts.get(node, 0):
            self._lose(node, report["details"])
        elif kind is Report.CRASHED and node not in self._actors | self._evaluators:
            self._lose(node, report["traceback"])
        elif kind is Report.CRASHED and self._may_recover(node, report["traceback"]):
            self._monitor.record_restart(node, report["traceback"])
            self._attendance.reset(node)
        elif kind is Report.FAILED:
            self._raised = self._raised or (node, report["traceback"], time.monotonic())
        elif kind is Report.EXITED:
            self._attendance.forget(node)
        else:
            self._monitor.handle(report)
        self._attendance.hear(node, is_ready=kind in (Report.READY, Report.HOST))

    def _meet(self, host: str, report: Mapping[str, Any]) -> None:
        if self._owners.get(host) == report["process"] or self._mailroom.order:
            return
        if host in self._owners:
            self._lose(host, "It was started again.")
        self._owners[host] = report["process"]
        self._actors.update(report["actors"])
        self._attendance.expect([host])
        self._attendance.expect([*report["nodes"], *report["actors"]], through=host)
        self._monitor.announce(f"{host} has joined, with {len(report['actors'])} actors.")

    def _lose(self, name: str, details: str) -> None:
        if self._lost or self._mailroom.order is Order.EXIT or self._is_explained(name):
            return
        if name in self._vital_hosts and name not in self._owners:
            advice = "Start `acme-explore node` there, check the firewall, or raise node_timeout."
            self._monitor.fail(
                name, f"It has not joined in {self._run.node_timeout:.0f} s. {advice}"
            )
        elif name in self._owners and name not in self._vital_hosts:
            del self._owners[name]
            self._attendance.forget(name)
            self._monitor.announce(f"{name} is gone, and its actors with it. {details}")
        elif name in self._actors | self._evaluators and not self._threaded:
            if self._may_recover(name, details):
                self._monitor.record_restart(name, details)
                self._restarts[name] = self._restarts.get(name, 0) + 1
            self._attendance.reset(name)
        elif self._monitor.interrupt.signal_number:
            self._monitor.fail(name, details)
        elif self._may_recover(name, details):
            self._monitor.log(name, details)
            self._lost = name

    def _is_explained(self, name: str) -> bool:
        """A node that has raised goes on to exit, and would only raise again."""
        return bool(self._monitor.failure or (self._raised and self._raised[0] == name))

    def _may_recover(self, name: str, details: str) -> bool:
        if self._monitor.order():  # The run is ending, so nothing is worth starting.
            return False
        self._losses[name] += 1
        if self._losses[name] > self._run.max_restarts:
            used_up = f"It has used up max_restarts={self._run.max_restarts}."
            self._monitor.fail(name, f"{details.rstrip()}\n{used_up}")
        return not self._monitor.failure

    def _check_the_whole(self) -> None:
        if self._raised:  # One learner host raises when another dies, which is then the cause.
            node, details, at = self._raised
            if not self._learner_spans_hosts or time.monotonic() - at > _CAUSE_SECONDS:
                self._monitor.fail(node, details)
        if self._monitor.interrupt.seconds_ago > _SAVE_SECONDS:
            self._monitor.fail("learner", f"It did not save within {_SAVE_SECONDS:.0f} s.")
        self._seconds_without_actors += _TICK_SECONDS
        if self._actors & self._attendance.others:
            self._seconds_without_actors = 0.0
        elif self._seconds_without_actors > self._run.node_timeout:
            advice = "Start `acme-explore node` on their hosts, or raise node_timeout."
            self._monitor.fail("actors", f"None ran for {self._run.node_timeout:.0f} s. {advice}")

    def _publish(self) -> None:
        order = self._monitor.order()
        self._mailroom.manifest = self._mailroom.manifest | {
            "restarts": dict(self._restarts),
            "owners": dict(self._owners),
            "status": self._monitor.status if order is Order.EXIT else None,
        }
        self._mailroom.order = order
