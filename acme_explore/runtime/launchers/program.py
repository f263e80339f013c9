"""The Launchpad program, and the commands that Launchpad makes from it."""

import contextlib
import functools
import traceback
from collections.abc import Sequence
from typing import NamedTuple

import launchpad as lp
import reverb
import tensorflow as tf
from launchpad.launch.local_multi_processing.commands import Command

from acme_explore.runtime.nodes.node import NodeSpec
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.transport.link import Exit, Link, Report
from acme_explore.runtime.transport.over_reverb import ReverbTransport, make_reverb_tables

REVERB = "reverb"
ALL_NODES = "nodes"  # The one process of `local_mt`.


class Commands(NamedTuple):
    by_process: dict[str, Command]
    reverb_address: str


def make_commands(plan: Plan, specs: Sequence[NodeSpec], *, threaded: bool) -> Commands:
    """Builds the program: a Reverb node, and a PyNode for each spec."""
    server = lp.ReverbNode(functools.partial(make_reverb_tables, plan.tables()))
    patience_seconds = round(plan.config.run.node_timeout)
    nodes = {REVERB: server}
    for spec in specs:
        serve = functools.partial(_serve, spec, patience_seconds)
        nodes[spec.name] = lp.PyNode(serve, server.create_handle())
    if threaded:
        nodes = {ALL_NODES: lp.MultiThreadingColocation(list(nodes.values()))}

    program = lp.Program("acme_explore")
    for name, node in nodes.items():
        program.add_node(node, label=name)
    return Commands(_commands(program), server.reverb_address.resolve())


def _commands(program: lp.Program) -> dict[str, Command]:
    """Does what `lp.launch` does, short of starting anything.

    Launchpad's own launcher cannot name a failed node, and kills a slow save after ten seconds. It
    has no public way to get the commands alone, so this is the one call of a private method.
    """
    for node in program.get_all_nodes():
        node._initialize_context(lp.LaunchType.LOCAL_MULTI_PROCESSING, launch_config=None)
        node.bind_addresses()
    commands = {}
    for label, (node,) in program.groups.items():
        (commands[label],) = node.to_executables([node], label, node.launch_context)
        # Nodes outlast a SIGTERM sent to the whole job, until the supervisor has had them save.
        commands[label].command_as_list += [
            "--lp_termination_notice_secs=-1",
            "--nolp_worker_manager_registers_signals",
        ]
    return commands


def _serve(spec: NodeSpec, patience_seconds: int, client: reverb.Client) -> None:
    """A node's life: works until it is told to exit, and reports how it ended."""
    tf.config.set_visible_devices([], "GPU")  # TensorFlow would reserve what JAX needs.
    link = Link(spec.name, ReverbTransport(client, patience_seconds))
    try:
        with contextlib.suppress(Exit):
            link.poll()
            with contextlib.closing(spec.make(link)) as node:
                link.note("Started.")
                while True:
                    link.wait_until(node.step)
    except (Exception, SystemExit):
        link.report(Report.FAILED, traceback=traceback.format_exc())
    link.close()
