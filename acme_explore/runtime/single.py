"""`--launch single`: runs the nodes in lockstep in one thread, without sockets or Reverb.

Their turns come in a fixed order, so a run repeats bit for bit.
"""

import contextlib
import traceback
from collections.abc import Callable
from typing import TypeVar

from acme_explore.config.cluster import this_host_alone
from acme_explore.data.prior import Prior
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.base import Node, NodeSpec
from acme_explore.runtime.nodes.specs import node_specs
from acme_explore.runtime.status import RunStatus
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.system import native
from acme_explore.runtime.transport.client import Command, Exit, NodeClient
from acme_explore.runtime.transport.in_process import InProcessTables, InProcessTransport
from acme_explore.runtime.transport.interface import CONTROL, REPORTS

# An interrupted episode gets this long to end, since only then does a resumed run repeat exactly.
_EPISODE_GRACE_SECONDS = 5.0
T = TypeVar("T")


def run(experiment: Experiment, prior: Prior | None, run_status: RunStatus) -> None:
    """Runs all the nodes until `run_status` ends the run."""
    native.start_jax_here(experiment.config.run.threads, experiment.config.run.device)
    with contextlib.suppress(Exit), contextlib.ExitStack() as cleanup:
        _Lockstep(experiment, run_status, cleanup).run(prior)


class _Lockstep:
    """Steps the actor. Whenever it polls, the other nodes run until none has work left."""

    def __init__(
        self, experiment: Experiment, run_status: RunStatus, cleanup: contextlib.ExitStack
    ) -> None:
        self._experiment, self._run_status, self._cleanup = experiment, run_status, cleanup
        self._tables = InProcessTables(experiment.tables())
        self._transport = InProcessTransport(self._tables, on_poll=lambda: None)
        self._workers: dict[str, Node] = {}

    def run(self, prior: Prior | None) -> None:
        *workers, spec = node_specs(self._experiment, prior, this_host_alone(actors=1))
        for worker in workers:
            self._workers[worker.name] = self._start(worker, on_poll=self._supervise)
        actor = self._start(spec, on_poll=self._run_workers)
        while True:
            self._run_workers()
            self._supervise(between_episodes=True)
            self._call_node(spec.name, actor.step)

    def _start(self, spec: NodeSpec, on_poll: Callable[[], None]) -> Node:
        client = NodeClient(spec.name, InProcessTransport(self._tables, on_poll))
        node = self._call_node(spec.name, lambda: spec.make(client))
        self._cleanup.callback(node.close)
        self._run_status.log(spec.name, "Started.")
        self._supervise()
        return node

    def _run_workers(self) -> None:
        # Always the first node with work, so the order never depends on how long a step took.
        while any(self._call_node(name, node.step) for name, node in self._workers.items()):
            self._supervise()
        self._supervise()

    def _supervise(self, between_episodes: bool = False) -> None:
        self._read_reports()
        command = self._run_status.command()
        if command is Command.EXIT:
            raise Exit
        out_of_time = self._run_status.interrupt.seconds_ago > _EPISODE_GRACE_SECONDS
        if command and (between_episodes or out_of_time):
            self._transport.put(CONTROL, Bundle({"command": command}), on_wait=lambda: None)

    def _read_reports(self) -> None:
        for report in self._transport.take(REPORTS):
            self._run_status.handle(report.info)

    def _call_node(self, name: str, work: Callable[[], T]) -> T:
        """Calls a node's code, and records any exception as that node's failure."""
        try:
            return work()
        except (Exception, SystemExit) as error:
            self._run_status.fail(name, traceback.format_exc())
            self._read_reports()
            raise Exit from error
