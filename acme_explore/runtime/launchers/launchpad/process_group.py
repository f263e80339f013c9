"""The processes that one host runs in one generation."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from acme_explore.runtime.launchers.launchpad.forking import ForkedProcess, ForkServer
from acme_explore.runtime.launchers.launchpad.program import (
    ALL_NODES,
    RESTARTED,
    Generation,
    make_commands,
)
from acme_explore.runtime.nodes.specs import Role
from acme_explore.runtime.system.processes import node_environment, pausing_children
from acme_explore.runtime.transport.interface import REVERB

# An exit is reported this late, so that the node's own report, with the traceback, arrives first.
_GRACE_SECONDS = 0.5
# What every node imports. A user's modules are left out, since they may not survive a fork.
_SHARED_MODULES = (
    "acme_explore.runtime.launchers.launchpad.program",
    "acme_explore.runtime.nodes.specs",
)


class ProcessGroup(contextlib.ExitStack):
    """A context manager for the node processes of `host`.

    Entering starts them, and leaving kills them, Reverb last. `log_path` gives a node's log file.

    Libraries read their environment variables when they are imported, and those depend on a node's
    device. So the nodes of each device are forks of one server.
    """

    def __init__(
        self,
        generation: Generation,
        host: str,
        log_path: Callable[[str], Path],
        *,
        is_head: bool,
    ) -> None:
        super().__init__()
        run = generation.experiment.config.run
        by_role = {Role.LEARNER: run.device, Role.LABELER: run.labeler_device}
        self._devices: dict[str, str] = {REVERB: "cpu"} if is_head else {}
        own_specs = (spec for spec in generation.specs if spec.host == host)
        self._devices |= {spec.name: by_role.get(spec.role, "cpu") for spec in own_specs}
        if generation.threaded:
            self._devices = {ALL_NODES: run.device}
        self._commands = make_commands(generation, list(self._devices))
        self._threads, self._log_path, self._offline = run.threads, log_path, run.private_network
        self._processes: dict[str, ForkedProcess] = {}
        self._servers: dict[str, ForkServer] = {}
        self._restarts = dict.fromkeys(self._commands, 0)
        self._ended_at: dict[str, float] = {}

    def __enter__(self) -> "ProcessGroup":
        self._scratch = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self.enter_context(pausing_children())
        try:
            for device in dict.fromkeys(self._devices.values()):
                self._start_server(device)
            self.callback(self._kill_all)
            for name in self._commands:
                self._start(name)
        except BaseException:
            self.close()
            raise
        return self

    def apply_restarts(self, restarts: Mapping[str, int]) -> None:
        """Restarts each process whose count in `restarts` has risen since the last call."""
        for name, count in self._restarts.items():
            if restarts.get(name, 0) > count:
                self._restarts[name] = restarts[name]
                if name in self._processes:
                    self._processes[name].kill()
                    self._ended_at.pop(name, None)
                    self._start(name)

    def new_exits(self) -> dict[str, str]:
        """Returns a description of each process that has ended and was not reported before."""
        now, found = time.monotonic(), {}
        for name, process in self._processes.items():
            if not process.running and now - self._ended_at.setdefault(name, now) > _GRACE_SECONDS:
                self._ended_at[name] = float("inf")  # So that it is never reported again.
                found[name] = process.describe_exit()
        return found

    def log_stacks(self, node: str) -> str:
        """Has a hung node log its stack. Returns a sentence that says where, if it runs here."""
        name = ALL_NODES if ALL_NODES in self._processes else node
        if name not in self._processes:
            return ""
        self._processes[name].log_stacks()
        return f" Unless it is frozen, its stack is in logs/{name}.log."

    @property
    def running(self) -> bool:
        return any(process.running for process in self._processes.values())

    def _start_server(self, device: str) -> None:
        variables = node_environment(device, self._threads, self._scratch)
        log = Path(self._scratch, f"fork_server_{device}.log")
        self._servers[device] = ForkServer(_SHARED_MODULES, variables, log, self._offline)
        self.callback(self._servers[device].close)

    def _start(self, name: str) -> None:
        _, *arguments = self._commands[name]  # The first word is this Python.
        variables = {RESTARTED: "1"} if self._restarts[name] else {}
        server = self._servers[self._devices[name]]
        self._processes[name] = server.start(arguments, variables, self._log_path(name))

    def _kill_all(self) -> None:
        for process in reversed(self._processes.values()):
            process.kill()
