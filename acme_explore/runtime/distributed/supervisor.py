"""Runs the Launchpad program on its first host, and starts it again when a vital node is lost."""

import collections
import contextlib
import dataclasses
import uuid

import portpicker

from acme_explore.config.cluster import Cluster, this_host_alone
from acme_explore.runtime.distributed.clients import SupervisorClient
from acme_explore.runtime.distributed.cluster.identity import introduction
from acme_explore.runtime.distributed.process_group import ProcessGroup
from acme_explore.runtime.distributed.program import Generation
from acme_explore.runtime.distributed.watchdog import Watchdog
from acme_explore.runtime.nodes.specs import node_specs
from acme_explore.runtime.prepare import Prepared
from acme_explore.runtime.status import RunStatus
from acme_explore.runtime.storage.restore import find_resume_point
from acme_explore.runtime.system import native
from acme_explore.runtime.system.private_network import private_network


def run(
    prepared: Prepared, cluster: Cluster | None, run_status: RunStatus, *, threaded: bool
) -> None:
    experiment, settings = prepared.experiment, prepared.experiment.config.run
    port = cluster.ports[0] if cluster else portpicker.pick_unused_port()
    hosts = cluster or this_host_alone(settings.actors)
    native.dial_directly("localhost")
    losses: collections.Counter[str] = collections.Counter()

    with contextlib.ExitStack() as cleanup:
        address, network, door = f"localhost:{port}", None, None
        if settings.private_network:
            network, door = cleanup.enter_context(private_network(port))
        run_status.announce(_exposure(port, settings.private_network, len(hosts.learners) > 1))
        while True:
            specs = node_specs(experiment, prepared.prior, hosts)
            generation = Generation(experiment, specs, uuid.uuid4().hex[:8], address, threaded)
            route = _fresh_route(door, port, losses.total())
            processes = ProcessGroup(
                generation, hosts.head, run_status.folder.log, is_head=True, network=network
            )
            with (
                processes,
                contextlib.closing(SupervisorClient(route, generation.name)) as supervisor_client,
            ):
                supervisor_client.manifest = introduction(experiment, hosts) | {
                    "generation": generation.name
                }
                watch = Watchdog(
                    generation, hosts.head, processes, supervisor_client, run_status, losses
                )
                lost = watch.until_the_end()
            if not lost:
                return
            start = find_resume_point(experiment, run_status.folder)
            run_status.begin_again(lost, start)
            experiment = dataclasses.replace(experiment, checkpoint=start.checkpoint)


def _fresh_route(door: str | None, port: int, losses: int) -> str:
    """Spells Reverb's address anew for each generation.

    A read from a killed server may never return, and gRPC would share its back-off with any new
    client of the same address.
    """
    if door:
        folder, _, name = door.rpartition("/")
        return f"{folder}/{'./' * (losses % 16)}{name}"
    host = f"127.0.0.{1 + losses % 250}"
    native.dial_directly(host)
    return f"{host}:{port}"


def _exposure(port: int, is_private: bool, has_coordinator: bool) -> str:
    if is_private:
        return f"Reverb listens on port {port} of a private network, which no other host can reach."
    coordinator = f" JAX's coordinator listens on port {port + 1}." if has_coordinator else ""
    return f"Reverb listens on port {port} of every interface, without authentication.{coordinator}"
