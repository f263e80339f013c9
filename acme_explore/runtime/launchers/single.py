"""`--launch single`: runs the nodes in lockstep in one thread, without sockets or Reverb.

Their turns come in a fixed order, so a run repeats bit for bit.
"""

import contextlib
import functools
import traceback
from collections.abc import Callable
from typing import TypeVar

from acme_explore.config.cluster import this_host_alone
from acme_explore.data.prior import Prior
from acme_explore.runtime.nodes.specs import Node, NodeSpec, node_specs
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.supervisor import StallWatch, Supervisor
from acme_explore.runtime.system import native
from acme_explore.runtime.transport.client import Command, Exit, NodeClient, NodeEvent
from acme_explore.runtime.transport.in_process import InProcessTables, InProcessTransport
from acme_explore.runtime.transport.interface import COMMITTED, CONTROL, REPORTS
from acme_explore.utils.deadlines import CLOSE_SECONDS, Hung, call_watched, close_or_warn

# An interrupted episode gets this long to end, since only then does a resumed run repeat exactly.
_EPISODE_GRACE_SECONDS = 5.0
T = TypeVar("T")


def run(
    supervisor: Supervisor,
    prior: Prior | None,
    cleanup: contextlib.ExitStack,
    abandon: Callable[[], None],
) -> None:
    """Runs all the nodes until the run ends. `cleanup` then closes them.

    Another thread calls `abandon` if this one hangs where no signal can unwind it.
    """
    settings = supervisor.experiment.config.run
    native.start_jax_here(settings.threads, settings.device)
    _Lockstep(supervisor, cleanup, abandon).run(prior)


class _Lockstep:
    """Steps the actor. Whenever it polls, the other nodes run until none has work left.

    It hands the supervisor the reports between turns, and not at the supervisor's ticks, so that
    the step at which a run saves or stops never depends on the clock.
    """

    def __init__(
        self, supervisor: Supervisor, cleanup: contextlib.ExitStack, abandon: Callable[[], None]
    ) -> None:
        self._supervisor, self._cleanup, self._abandon = supervisor, cleanup, abandon
        self._experiment, self._run_status = supervisor.experiment, supervisor.run_status
        self._tables = InProcessTables(self._experiment.tables())
        self._transport = InProcessTransport(self._tables, on_poll=lambda: None)
        self._workers: list[tuple[NodeSpec, Node]] = []
        self._watch = StallWatch(self._experiment.config.run, self._run_status)
        self._committed = 0

    def run(self, prior: Prior | None) -> None:
        try:
            call_watched(lambda: self._take_turns(prior), self._watch.is_hung, self._on_stuck)
        except Exit:
            self._save()
        except Hung:
            self._take_over()

    def _take_turns(self, prior: Prior | None) -> None:
        specs = node_specs(self._experiment, prior, this_host_alone(actors=1))
        self._supervisor.replaceable.update(s.name for s in specs if s.role.is_replaceable)
        *workers, spec = specs
        for worker in workers:
            self._workers.append((worker, self._start(worker, on_poll=self._supervise)))
        actor = self._start(spec, on_poll=self._run_workers)
        while True:
            self._run_workers()
            self._supervise(between_episodes=True)
            self._call_node(spec, actor.step)

    def _save(self) -> None:
        """Has the learner save, if the run ended in an environment and so left it whole."""
        if self._run_status.command() is Command.SAVE:
            with contextlib.suppress(Exit):
                self._supervise(between_episodes=True)
                self._run_workers()

    def _take_over(self) -> None:
        self._watch.take_over()
        if self._watch.can_save:
            self._save()

    def _on_stuck(self, hung: Hung) -> None:
        self._take_over()
        self._abandon()

    def _start(self, spec: NodeSpec, on_poll: Callable[[], None]) -> Node:
        client = NodeClient(spec.name, InProcessTransport(self._tables, on_poll))
        node = self._call_node(spec, lambda: spec.make(client))
        seconds = min(CLOSE_SECONDS, self._experiment.config.run.stall_timeout)
        warn = functools.partial(self._run_status.warn, spec.name)
        self._cleanup.callback(close_or_warn, spec.name, node.close, warn, seconds, self._abandon)
        self._run_status.log(spec.name, "Started.")
        self._supervise()
        return node

    def _run_workers(self) -> None:
        # Always the first node with work, so the order never depends on how long a step took.
        while any(self._call_node(spec, node.step) for spec, node in self._workers):
            self._supervise()
        self._supervise()

    def _supervise(self, between_episodes: bool = False) -> None:
        with self._watch.running(None):
            self._read_reports()
            command = self._run_status.command()
        if command is Command.EXIT:
            raise Exit
        if self._committed != self._run_status.committed:
            self._committed = self._run_status.committed
            self._publish(COMMITTED, number=self._committed)
        out_of_time = self._run_status.interrupt.seconds_ago > _EPISODE_GRACE_SECONDS
        if command and (between_episodes or out_of_time):
            self._publish(CONTROL, command=command)

    def _publish(self, table: str, **info: object) -> None:
        self._transport.put(table, Bundle(info), on_wait=lambda: None)

    def _read_reports(self) -> None:
        try:
            for report in self._transport.take(REPORTS):
                self._supervisor.handle(report.info)
        except Exception as error:  # Or it would be blamed on the node that polled.
            self._run_status.fail_launcher(error)

    def _call_node(self, spec: NodeSpec, work: Callable[[], T]) -> T:
        """Calls a node's code, and records any exception as that node's failure."""
        try:
            with self._watch.running(spec):
                return work()
        except (Exception, SystemExit) as error:
            details = traceback.format_exc()
            if spec.role.is_replaceable and self._run_status.interrupt.signal_number:
                self._run_status.log(spec.name, details)  # The signal may have hit its simulator.
            else:
                report = {"kind": NodeEvent.FAILED, "node": spec.name, "traceback": details}
                self._supervisor.handle(report)
            self._read_reports()
            raise Exit from error
