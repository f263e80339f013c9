"""Builds the Launchpad program, and has Launchpad make the command of each process."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import launchpad as lp
import reverb
from launchpad import address as lp_address
from launchpad.launch import worker_manager

from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.launchers.launchpad.reverb_transport import make_reverb_tables
from acme_explore.runtime.launchers.launchpad.server import grpc_address, start_server
from acme_explore.runtime.launchers.launchpad.serving import serve
from acme_explore.runtime.nodes.base import NodeSpec
from acme_explore.runtime.transport.interface import MANIFEST, REVERB, Tables

ALL_NODES = "nodes"  # The name of the only process under `local_mt`.


@dataclasses.dataclass(frozen=True)
class Generation:
    """One launch of the program. A run starts a new one whenever it loses a vital node.

    `name` prefixes the names of the tables, so a node left over from an earlier generation cannot
    read or write them. `socket` leads to Reverb from this host. With `threaded`, all nodes are
    threads of one process.
    """

    experiment: Experiment
    specs: Sequence[NodeSpec]
    name: str
    socket: Path
    threaded: bool = False


def make_commands(generation: Generation, processes: Sequence[str]) -> dict[str, list[str]]:
    """Builds the whole program, and returns the commands of one host's `processes`."""
    make_tables = functools.partial(_tables, generation.experiment.tables(), generation.name)
    server = _ReverbNode(make_tables, generation.socket)
    timeout_seconds = round(generation.experiment.config.run.node_timeout)
    nodes = {REVERB: server}
    for spec in generation.specs:
        entry_point = functools.partial(serve, spec, generation.name, timeout_seconds)
        nodes[spec.name] = lp.PyNode(entry_point, server.create_handle())
    if generation.threaded:
        nodes = {ALL_NODES: lp.MultiThreadingColocation(list(nodes.values()))}
    program = lp.Program("acme_explore")
    for name, node in nodes.items():
        program.add_node(node, label=name)

    server.reverb_address.bind(_FixedAddress(grpc_address(generation.socket)))
    # Nodes ignore a SIGTERM sent to the whole job, so that the supervisor can have them save.
    flags = ["--lp_termination_notice_secs=-1", "--nolp_worker_manager_registers_signals"]
    return {name: _executable(nodes[name], name).command_as_list + flags for name in processes}


def _executable(node: lp.PyNode, label: str) -> Any:
    """Does for one node what `lp.launch` does, without starting it.

    Launchpad's own launcher cannot name a failed node, and kills a slow save after ten seconds.
    Launchpad has no public way to get only the commands, so this calls a private method.
    """
    node._initialize_context(lp.LaunchType.LOCAL_MULTI_PROCESSING, launch_config=None)
    return node.to_executables([node], label, node.launch_context)[0]


def _tables(tables: Tables, generation: str) -> list[reverb.Table]:
    return make_reverb_tables(tables, generation) + make_reverb_tables(Tables({}, (MANIFEST,)))


class _ReverbNode(lp.ReverbNode):
    """Serves on a Unix socket. Launchpad's own node would open a port on every interface."""

    def __init__(self, make_tables: Callable[[], list[reverb.Table]], socket: Path) -> None:
        super().__init__(make_tables)
        self._make_tables, self._socket = make_tables, socket

    def run(self) -> None:
        self._server = start_server(self._make_tables(), self._socket)
        worker_manager.wait_for_stop()


@dataclasses.dataclass(frozen=True)
class _FixedAddress(lp_address.AbstractAddressBuilder):
    address: str

    def build(self) -> str:
        return self.address
