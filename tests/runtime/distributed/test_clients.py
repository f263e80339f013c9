"""The polling clients, on a real Reverb server."""

import contextlib
import time

import portpicker
import pytest
import reverb

from acme_explore.runtime.distributed.clients import SupervisorClient
from acme_explore.runtime.distributed.reverb_transport import make_reverb_tables
from acme_explore.runtime.transport.interface import Tables


@pytest.mark.faults
def test_a_server_that_starts_late_is_reached_without_backing_off():
    port = portpicker.pick_unused_port()
    with contextlib.closing(SupervisorClient(f"localhost:{port}", "late")) as client:
        time.sleep(18)  # By now gRPC's own pauses are ten seconds long.
        server = reverb.Server(make_reverb_tables(Tables({"reports": 9}, ()), "late"), port)
        time.sleep(3)
        reports = client.collect()
    server.stop()
    assert reports
