"""Checks that this machine can run its share: devices, ports and a private network."""

import socket

from acme_explore.config.cluster import Cluster, this_host_alone
from acme_explore.config.settings import RunSettings
from acme_explore.errors import InputError
from acme_explore.runtime.devices import probe_devices
from acme_explore.runtime.launchers.private_network import private_network


def check_machine(
    run: RunSettings, launch: str, cluster: Cluster | None = None, host: str | None = None
) -> None:
    hosts = cluster or this_host_alone(run.actors)
    host = host or hosts.head
    if hosts.learners == [host]:  # A slice opens only as a whole, so its learners check for it.
        probe_devices("device", run.device, run.learner_devices)
    if run.labelers == "nodes" and host in (hosts.head, hosts.host_of("labelers")):
        probe_devices("labeler_device", run.labeler_device)
    if cluster and host == cluster.head:
        for port in cluster.ports:
            _check_port(port)
    if run.private_network and launch != "single":
        with private_network(port=0):
            pass


def _check_port(port: int) -> None:
    """gRPC would share a port with another run, and each would get half of the connections."""
    try:
        socket.create_server(("", port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} is in use here, perhaps by another run. Set another `port` in the "
            "cluster file."
        ) from error
