"""A node's life inside its Launchpad process."""

import contextlib
import os
import time
import traceback

import reverb
import tensorflow as tf

from acme_explore.runtime.nodes.node import NodeSpec
from acme_explore.runtime.transport.interface import ConnectionLost
from acme_explore.runtime.transport.link import Exit, Link, Report
from acme_explore.runtime.transport.over_reverb import ReverbTransport

RESTARTED = "ACME_EXPLORE_RESTARTED"  # Set when a command is run again in the same generation.
_PAUSE_SECONDS = 1.0


def serve(spec: NodeSpec, generation: str, patience_seconds: int, client: reverb.Client) -> None:
    """Works until it is told to exit, and reports how it ended.

    An actor or evaluator that raises starts again in place. The supervisor counts how often.
    """
    tf.config.set_visible_devices([], "GPU")  # TensorFlow would reserve what JAX needs.
    again = RESTARTED in os.environ
    while True:
        link = Link(spec.name, ReverbTransport(client, patience_seconds, generation))
        try:
            _work(spec, link, again)
        except Exit:
            break
        except (Exception, SystemExit) as error:
            may_pass = spec.role.is_replaceable or isinstance(error, ConnectionLost)
            kind = Report.CRASHED if may_pass else Report.FAILED
            link.report(kind, traceback=traceback.format_exc())
            if not spec.role.is_replaceable:
                break
        again = True
        time.sleep(_PAUSE_SECONDS)
    link.close()


def _work(spec: NodeSpec, link: Link, again: bool) -> None:
    link.poll()
    make = (again and spec.remake) or spec.make
    with contextlib.closing(make(link)) as node:
        link.report(Report.READY)
        while True:
            link.wait_until(node.step)
