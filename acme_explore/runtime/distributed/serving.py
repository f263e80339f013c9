"""The entry point of a node in its Launchpad process."""

import contextlib
import os
import time
import traceback

import reverb
import tensorflow as tf

from acme_explore.runtime.distributed.reverb_transport import ReverbTransport
from acme_explore.runtime.nodes.base import NodeSpec
from acme_explore.runtime.transport.client import Exit, NodeClient, NodeEvent
from acme_explore.runtime.transport.interface import ConnectionLost

RESTARTED = "ACME_EXPLORE_RESTARTED"  # Set when a command is run again in the same generation.
_RESTART_DELAY_SECONDS = 1.0


def serve(spec: NodeSpec, generation: str, timeout_seconds: int, server: reverb.Client) -> None:
    """Runs a node until the supervisor tells it to exit, and reports how it ended.

    An actor or evaluator that raises is rebuilt in the same process. The supervisor limits how
    often that may happen.
    """
    tf.config.set_visible_devices([], "GPU")  # TensorFlow would reserve what JAX needs.
    is_restart = RESTARTED in os.environ
    while True:
        client = NodeClient(spec.name, ReverbTransport(server, timeout_seconds, generation))
        try:
            _run_node(spec, client, is_restart)
        except Exit:
            break
        except (Exception, SystemExit) as error:
            is_transient = spec.role.is_replaceable or isinstance(error, ConnectionLost)
            kind = NodeEvent.CRASHED if is_transient else NodeEvent.FAILED
            client.report(kind, traceback=traceback.format_exc())
            if not spec.role.is_replaceable:
                break
        is_restart = True
        time.sleep(_RESTART_DELAY_SECONDS)
    client.close()


def _run_node(spec: NodeSpec, client: NodeClient, is_restart: bool) -> None:
    client.poll()
    make = (is_restart and spec.remake) or spec.make
    with contextlib.closing(make(client)) as node:
        client.report(NodeEvent.READY)
        while True:
            client.wait_until(node.step)
