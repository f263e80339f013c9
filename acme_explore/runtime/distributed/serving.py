"""A node's life inside its Launchpad process."""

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
_PAUSE_SECONDS = 1.0


def serve(spec: NodeSpec, generation: str, patience_seconds: int, server: reverb.Client) -> None:
    """Works until it is told to exit, and reports how it ended.

    An actor or evaluator that raises starts again in place. The supervisor counts how often.
    """
    tf.config.set_visible_devices([], "GPU")  # TensorFlow would reserve what JAX needs.
    again = RESTARTED in os.environ
    while True:
        client = NodeClient(spec.name, ReverbTransport(server, patience_seconds, generation))
        try:
            _work(spec, client, again)
        except Exit:
            break
        except (Exception, SystemExit) as error:
            may_pass = spec.role.is_replaceable or isinstance(error, ConnectionLost)
            kind = NodeEvent.CRASHED if may_pass else NodeEvent.FAILED
            client.report(kind, traceback=traceback.format_exc())
            if not spec.role.is_replaceable:
                break
        again = True
        time.sleep(_PAUSE_SECONDS)
    client.close()


def _work(spec: NodeSpec, client: NodeClient, again: bool) -> None:
    client.poll()
    make = (again and spec.remake) or spec.make
    with contextlib.closing(make(client)) as node:
        client.report(NodeEvent.READY)
        while True:
            client.wait_until(node.step)
