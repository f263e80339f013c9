"""Runs the Launchpad program's processes, watches them, and ends them with Reverb last."""

import contextlib
import tempfile
import time
from collections.abc import Sequence

from acme_explore.data.prior import Prior
from acme_explore.runtime.launchers.mailroom import Mailroom
from acme_explore.runtime.launchers.processes import NodeProcess, node_environment
from acme_explore.runtime.launchers.program import ALL_NODES, REVERB, make_commands
from acme_explore.runtime.monitor import Monitor
from acme_explore.runtime.nodes.roster import actor_specs, worker_specs
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.transport.link import Order, Report

_TICK_SECONDS = 0.1
_SAVE_SECONDS = 60.0
_EXIT_SECONDS = 3.0


def run(plan: Plan, prior: Prior | None, monitor: Monitor, *, threaded: bool) -> None:
    specs = [*worker_specs(plan, prior), *actor_specs(plan)]
    commands = make_commands(plan, specs, threaded=threaded)
    port = commands.reverb_address.rpartition(":")[2]
    monitor.announce(f"Reverb listens on port {port} of every interface, without authentication.")
    uses_jax = {REVERB: False, ALL_NODES: True, **{spec.name: spec.uses_jax for spec in specs}}

    with contextlib.ExitStack() as cleanup:
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        processes = {}
        for name, command in commands.by_process.items():  # Reverb is first, so it is ended last.
            variables = node_environment(
                uses_jax=uses_jax[name], threads=plan.config.run.threads, scratch=scratch
            )
            process = NodeProcess(command.command_as_list, variables, monitor.folder.log(name))
            cleanup.callback(process.kill)
            monitor.log(name, f"Process {process.pid}.")
            processes[name] = process
        mailroom = cleanup.enter_context(contextlib.closing(Mailroom(commands.reverb_address)))
        names = [spec.name for spec in specs]
        _Watch(monitor, mailroom, processes, names, plan.config.run.node_timeout).until_the_end()


class _Watch:
    def __init__(
        self,
        monitor: Monitor,
        mailroom: Mailroom,
        processes: dict[str, NodeProcess],
        nodes: Sequence[str],
        timeout: float,
    ) -> None:
        self._monitor, self._mailroom, self._processes = monitor, mailroom, processes
        self._timeout = timeout
        # Counted in ticks, so that a suspended supervisor does not wake to call everyone hung.
        self._silence = dict.fromkeys([*nodes, REVERB], 0.0)

    def until_the_end(self) -> None:
        while self._mailroom.order is not Order.EXIT:
            self._tick()
            self._check_exits()
            self._check_silence()
            if self._monitor.interrupt.seconds_ago > _SAVE_SECONDS:
                self._monitor.fail("learner", f"It did not save within {_SAVE_SECONDS:.0f} s.")
            self._mailroom.order = self._monitor.order()

        deadline = time.monotonic() + _EXIT_SECONDS  # For actors to close their environments.
        while self._silence.keys() - {REVERB} and time.monotonic() < deadline:
            self._tick()

    def _tick(self) -> None:
        time.sleep(_TICK_SECONDS)
        self._silence = {node: seconds + _TICK_SECONDS for node, seconds in self._silence.items()}
        for report in self._mailroom.collect():
            self._monitor.handle(report)
            self._silence[report["node"]] = 0.0
            if report["kind"] == Report.EXITED:
                del self._silence[report["node"]]

    def _check_exits(self) -> None:
        """No process ends before it is told to, unless it has failed."""
        for name, process in self._processes.items():
            if not process.running and not self._monitor.failure:
                for _ in range(5):  # Its own account, with the traceback, may be on its way.
                    self._tick()
                if not self._monitor.failure:
                    self._monitor.fail(name, process.describe_exit())

    def _check_silence(self) -> None:
        node = max(self._silence, key=self._silence.__getitem__)
        if self._silence[node] > self._timeout:
            culprit = REVERB if self._silence[REVERB] > self._timeout / 2 else node
            self._monitor.fail(
                culprit,
                f"It has been silent for {self._timeout:.0f} s, so it counts as hung. If it is "
                "only slow, raise node_timeout.",
            )
