"""The Launchpad program: its nodes, the command of each process, and what that process runs."""

import dataclasses
import faulthandler
import functools
import os
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import launchpad as lp
import reverb
import tensorflow as tf
from launchpad import address as lp_address
from launchpad.launch import worker_manager

from acme_explore.errors import NonFiniteError
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.launchers.launchpad.reverb_transport import (
    ReverbTransport,
    make_reverb_tables,
)
from acme_explore.runtime.launchers.launchpad.server import grpc_address, start_server
from acme_explore.runtime.nodes.specs import NodeSpec
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.client import Exit, NodeClient, NodeEvent
from acme_explore.runtime.transport.interface import MANIFEST, REVERB, ConnectionLost, Tables
from acme_explore.utils.deadlines import close_or_warn

ALL_NODES = "nodes"  # The name of the only process under `local_mt`.
RESTARTED = "ACME_EXPLORE_RESTARTED"  # Set when a command is run again in the same generation.
_RESTART_DELAY_SECONDS = 1.0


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


def serve(spec: NodeSpec, generation: str, timeout_seconds: int, server: reverb.Client) -> None:
    """Runs a node until the supervisor tells it to exit, and reports how it ended.

    An actor or evaluator that raises is rebuilt in the same process. The supervisor limits how
    often that may happen.
    """
    tf.config.set_visible_devices([], "GPU")  # TensorFlow would reserve what JAX needs.
    faulthandler.register(signal.SIGUSR2)  # For `ForkedProcess.log_stacks`.
    is_restart = RESTARTED in os.environ
    # The node still outlives SIGTERM, but a simulator's own children do not inherit that.
    with Interrupt().catching():
        while True:
            client = NodeClient(spec.name, ReverbTransport(server, timeout_seconds, generation))
            if not _run_node(spec, client, is_restart):
                break
            is_restart = True
            time.sleep(_RESTART_DELAY_SECONDS)
        client.close()


def _run_node(spec: NodeSpec, client: NodeClient, is_restart: bool) -> bool:
    """Builds, runs and closes a node. Returns whether to do so again."""
    make, node = (is_restart and spec.remake) or spec.make, None
    try:
        client.poll()
        node = make(client)
        client.report(NodeEvent.READY)
        while True:
            client.wait_until(node.step)
    except Exit:
        return False
    except (Exception, SystemExit) as error:
        # A restart would hide a NaN from the simulator, and bias the data against its cause.
        may_restart = spec.role.is_replaceable and not isinstance(error, NonFiniteError)
        is_transient = may_restart or isinstance(error, ConnectionLost)
        kind = NodeEvent.CRASHED if is_transient else NodeEvent.FAILED
        client.report(kind, traceback=traceback.format_exc())
        return may_restart
    finally:
        if node:
            client.report(NodeEvent.CLOSING)
            close_or_warn(spec.name, node.close, client.warn)
