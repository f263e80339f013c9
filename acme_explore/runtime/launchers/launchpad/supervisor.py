"""Runs the Launchpad program on the head, and relaunches it when a vital node is lost."""

import collections
import contextlib
import dataclasses
import uuid

from acme_explore.config.cluster import Cluster, this_host_alone
from acme_explore.errors import InputError
from acme_explore.runtime.identity import run_manifest
from acme_explore.runtime.launchers.launchpad.clients import SupervisorClient
from acme_explore.runtime.launchers.launchpad.process_group import ProcessGroup
from acme_explore.runtime.launchers.launchpad.program import Generation
from acme_explore.runtime.launchers.launchpad.server import grpc_address, unix_sockets_only
from acme_explore.runtime.launchers.launchpad.watchdog import Watchdog
from acme_explore.runtime.network.tunnel import Tunnel, describe_port, listen, private_socket
from acme_explore.runtime.nodes.specs import node_specs
from acme_explore.runtime.prepare import Prepared
from acme_explore.runtime.status import RunStatus
from acme_explore.runtime.storage.restore import find_resume_point
from acme_explore.runtime.transport.interface import REVERB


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
    are threads of one process. The other hosts of `cluster` must have `key`.
    """
    experiment, settings = prepared.experiment, prepared.experiment.config.run
    hosts = cluster or this_host_alone(settings.actors)
    failure_counts: collections.Counter[str] = collections.Counter()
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
        while True:
            specs = node_specs(experiment, prepared.prior, hosts)
            generation = Generation(experiment, specs, uuid.uuid4().hex[:8], socket, threaded)
            processes = ProcessGroup(generation, hosts.head, run_status.folder.log, is_head=True)
            with (
                processes,
                contextlib.closing(
                    SupervisorClient(grpc_address(socket), generation.name)
                ) as client,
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
