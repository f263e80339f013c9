"""Runs the Launchpad program on the head, and lets the other hosts join and leave."""

import contextlib
import functools
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acme_explore.config.cluster import Cluster, this_host_alone
from acme_explore.data.prior import Prior
from acme_explore.errors import InputError
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.identity import run_manifest
from acme_explore.runtime.launchers.launchpad.clients import SupervisorClient
from acme_explore.runtime.launchers.launchpad.process_group import ProcessGroup
from acme_explore.runtime.launchers.launchpad.program import Generation
from acme_explore.runtime.launchers.launchpad.server import grpc_address, unix_sockets_only
from acme_explore.runtime.network.tunnel import Tunnel, describe_port, listen, private_socket
from acme_explore.runtime.nodes.specs import NodeSpec, Role, node_specs
from acme_explore.runtime.status import is_well_formed
from acme_explore.runtime.supervisor import Supervisor
from acme_explore.runtime.transport.client import Command, NodeEvent, host_node
from acme_explore.runtime.transport.interface import REVERB
from acme_explore.utils.deadlines import CLOSE_SECONDS, TICK_SECONDS

_EXIT_SECONDS = 3.0  # For the nodes to hear that the run is over.


def run(
    supervisor: Supervisor,
    prior: Prior | None,
    cluster: Cluster | None,
    *,
    threaded: bool,
    key: str = "",
) -> None:
    """Runs the program until the run ends.

    With `threaded`, all nodes are threads of one process. The other hosts of `cluster` must have
    `key`.
    """
    run_status = supervisor.run_status
    try:
        with unix_sockets_only():  # Reverb's own process would only be restarted, in vain.
            pass
    except InputError as refusal:
        return run_status.fail(REVERB, str(refusal))

    with contextlib.ExitStack() as cleanup:
        socket = cleanup.enter_context(private_socket())
        if cluster:
            listener = listen(cluster, cluster.ports[0])
            cleanup.enter_context(Tunnel(listener, socket, key))
            run_status.announce(describe_port(listener))
            for port in cluster.ports[1:]:
                run_status.announce(f"JAX's coordinator listens on port {port}, and needs no key.")
        hosts = cluster or this_host_alone(supervisor.experiment.config.run.actors)
        launcher = _LaunchpadLauncher(supervisor, prior, hosts, socket, threaded)
        supervisor.run(launcher, are_threads=threaded)


class _LaunchpadLauncher:
    """The `Launcher` whose nodes are this host's `ProcessGroup`, and those of the other hosts."""

    def __init__(
        self,
        supervisor: Supervisor,
        prior: Prior | None,
        cluster: Cluster,
        socket: Path,
        threaded: bool,
    ) -> None:
        self._supervisor, self._run_status = supervisor, supervisor.run_status
        self._prior, self._cluster, self._socket, self._threaded = prior, cluster, socket, threaded
        self._closing: set[str] = set()

    @contextlib.contextmanager
    def start(self, experiment: Experiment) -> Iterator[None]:
        cluster, name = self._cluster, uuid.uuid4().hex[:8]
        specs = node_specs(experiment, self._prior, cluster)
        self._hosts = _Hosts(self._supervisor, specs, cluster.head)
        generation = Generation(experiment, specs, name, self._socket, self._threaded)
        log_path, address = self._run_status.folder.log, grpc_address(self._socket)
        with (
            ProcessGroup(generation, cluster.head, log_path, is_head=True) as self._processes,
            contextlib.closing(SupervisorClient(address, name)) as self._client,
        ):
            self._client.manifest = run_manifest(experiment, cluster) | {"generation": name}
            yield
            if self._client.command is Command.EXIT:
                self._await_exits()

    def poll(self) -> None:
        self._read_reports()
        for name, details in self._processes.new_exits().items():
            self._supervisor.lose(name, details)

    def tell(self, command: Command | None) -> bool:
        self._hosts.count_tick()
        self._processes.apply_restarts(self._supervisor.restarts)
        self._client.manifest = self._client.manifest | {
            "restarts": dict(self._supervisor.restarts),
            "owners": dict(self._hosts.owners),
            "status": self._run_status.status if command is Command.EXIT else None,
        }
        self._client.committed, self._client.command = self._run_status.committed, command
        return True

    def log_stacks(self, node: str) -> str:
        return self._processes.log_stacks(node)

    def _read_reports(self) -> None:
        for report in filter(is_well_formed, self._client.collect()):
            kind, node = NodeEvent(report["kind"]), report["node"]
            if kind is NodeEvent.HOST and not self._client.command:
                self._hosts.admit(node, report)
            elif kind is NodeEvent.LEFT and self._hosts.owners.get(node) == report["process"]:
                self._supervisor.lose(node, "It has left the run.")
            elif kind is NodeEvent.CLOSING and self._client.command is Command.EXIT:
                self._closing.add(node)
            elif kind is NodeEvent.EXITED:
                self._closing.discard(node)
            self._supervisor.handle(report)

    def _await_exits(self) -> None:
        """Lets the nodes close their environments, and warns of those that cannot."""
        heartbeats, waited = self._supervisor.heartbeats, 0.0
        while heartbeats.expected - {REVERB}:
            if waited >= _EXIT_SECONDS + CLOSE_SECONDS * bool(self._closing):
                break
            time.sleep(TICK_SECONDS)
            waited += TICK_SECONDS
            self._read_reports()
            for name, details in self._processes.new_exits().items():
                ended = heartbeats.expected if self._threaded else {name}
                for node in sorted(ended & self._closing):
                    self._run_status.log(node, details)
                    text = f"{node} crashed while it closed. The details are in logs/{node}.log."
                    self._run_status.warn(node, text)
                for node in ended:
                    heartbeats.forget(node)
                self._closing -= ended
        for node in sorted(self._closing):
            where = self._processes.log_stacks(node)
            self._run_status.warn(node, f"Closing {node} hung, so it is killed.{where}")


class _Hosts:
    """Tells the supervisor whom to expect in one generation, as hosts come and go.

    A host that runs only actors may join and leave. The run waits for every other host, and the
    loss of one ends the generation.

    Attributes:
      owners: For each host that has joined, the ID of its worker process.
    """

    def __init__(self, supervisor: Supervisor, specs: list[NodeSpec], head: str) -> None:
        self.owners: dict[str, str] = {}
        self._supervisor, self._run_status = supervisor, supervisor.run_status
        self._patience = supervisor.experiment.config.run.node_timeout
        self._actors = {spec.name for spec in specs if spec.role is Role.ACTOR}
        self._seconds_without_actors = 0.0
        self._vital = {
            host_node(s.host) for s in specs if s.host != head and s.role is not Role.ACTOR
        }
        own = [spec.name for spec in specs if spec.host == head]
        supervisor.heartbeats.expect([REVERB])
        supervisor.heartbeats.expect([*own, *self._vital], relay=REVERB)
        supervisor.replaceable.update(spec.name for spec in specs if spec.role.is_replaceable)
        for host in self._vital:
            supervisor.on_loss[host] = functools.partial(self._give_up_waiting, host)

    def admit(self, host: str, report: Mapping[str, Any]) -> None:
        """Admits a host when a new worker process sends its first heartbeat."""
        supervisor = self._supervisor
        if self.owners.get(host) == report["process"]:
            return
        if host in self.owners:
            supervisor.lose(host, "It was started again.")
        self.owners[host] = report["process"]
        if host in self._vital:
            supervisor.on_loss.pop(host, None)
        else:
            supervisor.on_loss[host] = functools.partial(self._go_on_without, host)
        self._actors.update(report["actors"])
        supervisor.replaceable.update(report["actors"])
        supervisor.heartbeats.expect([host], relay=REVERB)
        supervisor.heartbeats.expect([*report["nodes"], *report["actors"]], relay=host)
        self._run_status.announce(f"{host} has joined, with {len(report['actors'])} actors.")

    def count_tick(self) -> None:
        """Fails the run once no actor has run for `node_timeout`."""
        self._seconds_without_actors += TICK_SECONDS
        if self._actors & self._supervisor.heartbeats.expected or self._run_status.command():
            self._seconds_without_actors = 0.0
        elif self._seconds_without_actors > self._patience:
            problem = f"None ran for {self._patience:.0f} s."
            advice = "Start `acme-explore node` on their hosts, or raise node_timeout."
            self._run_status.fail("actors", f"{problem} {advice}", can_save=True)

    def _give_up_waiting(self, host: str, details: str) -> None:
        problem = f"It has not joined in {self._patience:.0f} s."
        advice = "Start `acme-explore node` there, check the firewall, or raise node_timeout."
        self._run_status.fail(host, f"{problem} {advice}")

    def _go_on_without(self, host: str, details: str) -> None:
        del self.owners[host]
        self._supervisor.heartbeats.forget(host)
        self._run_status.announce(f"{host} is gone, and its actors with it. {details}")
