"""The entry point of a node in its Launchpad process."""

import faulthandler
import os
import signal
import time
import traceback

import reverb
import tensorflow as tf

from acme_explore.errors import NonFiniteError
from acme_explore.runtime.launchers.launchpad.reverb_transport import ReverbTransport
from acme_explore.runtime.nodes.base import NodeSpec
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.client import Exit, NodeClient, NodeEvent
from acme_explore.runtime.transport.interface import ConnectionLost
from acme_explore.utils.deadlines import close_or_warn

RESTARTED = "ACME_EXPLORE_RESTARTED"  # Set when a command is run again in the same generation.
_RESTART_DELAY_SECONDS = 1.0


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
