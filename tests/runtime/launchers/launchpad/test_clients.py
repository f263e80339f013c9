"""The polling clients, on a real Reverb server."""

import contextlib
import subprocess
import sys
import time

import pytest

from acme_explore.runtime.launchers.launchpad.clients import SupervisorClient
from acme_explore.runtime.launchers.launchpad.reverb_transport import (
    ReverbTransport,
    make_reverb_tables,
)
from acme_explore.runtime.launchers.launchpad.server import grpc_address, start_server
from acme_explore.runtime.network.tunnel import private_socket
from acme_explore.runtime.transport.interface import REPORTS, Tables

SERVER = """
from acme_explore.runtime.system.native import load_libpython; load_libpython()
import pathlib, sys, reverb
from acme_explore.runtime.launchers.launchpad import reverb_transport as rt, server
tables = rt.make_reverb_tables(rt.Tables({"reports": 9}, ()), "old")
running = server.start_server(tables, pathlib.Path(sys.argv[1]))
client = reverb.Client(f"unix:{sys.argv[1]}")
rt.ReverbTransport(client, 9, "old").put("reports", rt.Bundle({}), print)
sys.stdin.read()
"""


@pytest.fixture
def socket():
    with private_socket() as path:
        yield path


@pytest.mark.faults
def test_a_late_server_is_reached_without_backing_off_after_a_read_from_a_killed_one(
    monkeypatch, socket
):
    address, take = grpc_address(socket), ReverbTransport.take
    killed = subprocess.Popen([sys.executable, "-c", SERVER, str(socket)], stdin=subprocess.PIPE)

    def kill_and_take(transport, table):
        if transport._sizes.get(table):  # Between the poll that counted the report, and its read.
            killed.kill()
            killed.wait()
            time.sleep(0.5)
        return take(transport, table)

    monkeypatch.setattr(ReverbTransport, "take", kill_and_take)
    with killed, contextlib.closing(SupervisorClient(address, "old")):
        killed.wait(200)
        time.sleep(1)
    with contextlib.closing(SupervisorClient(address, "late")) as client:
        time.sleep(17)  # By now gRPC's own pauses are ten seconds long.
        server = start_server(make_reverb_tables(Tables({REPORTS: 9}, ()), "late"), socket)
        time.sleep(3)
        reports = client.collect()
    server.stop()
    assert reports
