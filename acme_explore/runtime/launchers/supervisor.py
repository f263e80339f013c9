"""Runs the Launchpad program on its first host, and starts it again when a vital node is lost."""

import collections
import contextlib
import dataclasses
import uuid

import portpicker

from acme_explore.config.cluster import Cluster, this_host_alone
from acme_explore.runtime import native
from acme_explore.runtime.cluster.identity import introduction
from acme_explore.runtime.launchers.crew import Crew
from acme_explore.runtime.launchers.mailroom import Mailroom
from acme_explore.runtime.launchers.private_network import private_network
from acme_explore.runtime.launchers.program import Generation
from acme_explore.runtime.launchers.watch import Watch
from acme_explore.runtime.monitor import Monitor
from acme_explore.runtime.nodes.roster import roster
from acme_explore.runtime.preparation import Prepared
from acme_explore.runtime.storage.resumption import resumption


def run(prepared: Prepared, cluster: Cluster | None, monitor: Monitor, *, threaded: bool) -> None:
    plan, settings = prepared.plan, prepared.plan.config.run
    port = cluster.ports[0] if cluster else portpicker.pick_unused_port()
    hosts = cluster or this_host_alone(settings.actors)
    native.dial_directly("localhost")
    losses: collections.Counter[str] = collections.Counter()

    with contextlib.ExitStack() as cleanup:
        address, network, door = f"localhost:{port}", None, None
        if settings.private_network:
            network, door = cleanup.enter_context(private_network(port))
        monitor.announce(_exposure(port, settings.private_network, len(hosts.learners) > 1))
        while True:
            specs = roster(plan, prepared.prior, hosts)
            generation = Generation(plan, specs, uuid.uuid4().hex[:8], address, threaded)
            route = _fresh_route(door, port, losses.total())
            crew = Crew(generation, hosts.head, monitor.folder.log, is_head=True, network=network)
            with crew, contextlib.closing(Mailroom(route, generation.name)) as mailroom:
                mailroom.manifest = introduction(plan, hosts) | {"generation": generation.name}
                watch = Watch(generation, hosts.head, crew, mailroom, monitor, losses)
                lost = watch.until_the_end()
            if not lost:
                return
            start = resumption(plan, monitor.folder)
            monitor.begin_again(lost, start)
            plan = dataclasses.replace(plan, checkpoint=start.checkpoint)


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
