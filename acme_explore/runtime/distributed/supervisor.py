"""Runs the Launchpad program on the head, and relaunches it when a vital node is lost."""

import collections
import contextlib
import dataclasses
import uuid

import portpicker

from acme_explore.config.cluster import Cluster, this_host_alone
from acme_explore.runtime.distributed.clients import SupervisorClient
from acme_explore.runtime.distributed.cluster.identity import run_manifest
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
    prepared: Prepared,
    cluster: Cluster | None,
    run_status: RunStatus,
    *,
    threaded: bool,
    key: str = "",
) -> None:
    """Launches generations until the run ends. `run_status` then holds the outcome.

    Each generation after the first resumes from the newest checkpoint. With `threaded`, all nodes
    are threads of one process.
    """
    experiment, settings = prepared.experiment, prepared.experiment.config.run
    port = cluster.ports[0] if cluster else portpicker.pick_unused_port()
    hosts = cluster or this_host_alone(settings.actors)
    native.bypass_http_proxy("localhost")
    failure_counts: collections.Counter[str] = collections.Counter()

    with contextlib.ExitStack() as cleanup:
        address = own_address = f"localhost:{port}"
        network_pid = None
        if settings.private_network:
            network_pid, own_address = cleanup.enter_context(private_network(port))
        has_coordinator = len(hosts.learners) > 1
        run_status.announce(_describe_ports(port, settings.private_network, has_coordinator))
        while True:
            specs = node_specs(experiment, prepared.prior, hosts)
            generation = Generation(experiment, specs, uuid.uuid4().hex[:8], address, threaded)
            processes = ProcessGroup(
                generation, hosts.head, run_status.folder.log, is_head=True, network_pid=network_pid
            )
            with (
                processes,
                contextlib.closing(SupervisorClient(own_address, generation.name)) as client,
            ):
                client.manifest = run_manifest(experiment, hosts) | {"generation": generation.name}
                watchdog = Watchdog(
                    generation, hosts.head, processes, client, run_status, failure_counts
                )
                lost = watchdog.run()
            if not lost:
                return
            start = find_resume_point(experiment, run_status.folder)
            run_status.begin_again(lost, start)
            experiment = dataclasses.replace(experiment, checkpoint=start.checkpoint)


def _describe_ports(port: int, is_private: bool, has_coordinator: bool) -> str:
    if is_private:
        return f"Reverb listens on port {port} of a private network, which no other host can reach."
    coordinator = f" JAX's coordinator listens on port {port + 1}." if has_coordinator else ""
    return f"Reverb listens on port {port} of every interface, without authentication.{coordinator}"
