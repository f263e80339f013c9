"""Reverb's server, which only its own user can reach."""

import os
import sys

import psutil
import pytest
import reverb
from helpers import require_root_and, run_python

from acme_explore.errors import InputError
from acme_explore.runtime.launchers.launchpad import server

CONNECT = """
import os, socket, sys
connection = socket.socket(socket.AF_UNIX)
os.setuid(int(sys.argv[1]))
connection.connect(sys.argv[2])
"""


def ports():
    return {each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"}


def test_a_server_answers_without_a_port_and_leaves_nothing():
    before, folder = ports(), os.getcwd()
    with server.temporary_server([reverb.Table.queue("a", 1)]) as address:
        assert "a" in reverb.Client(address).server_info(timeout=30)
        assert (ports(), os.getcwd()) == (before, folder)
    assert not os.path.exists(os.path.dirname(address.removeprefix("unix:")))


def test_another_user_cannot_connect():
    require_root_and(sys.executable)
    with server.temporary_server([reverb.Table.queue("a", 1)]) as address:
        path = address.removeprefix("unix:")
        os.chmod(path, 0o777)  # As under the widest umask.
        owner, other = (run_python("-S", "-c", CONNECT, user, path) for user in (0, 65534))
    assert owner.returncode == 0 and "PermissionError" in other.stderr


def test_no_server_starts_if_reverb_cannot_be_kept_off_the_network(monkeypatch):
    monkeypatch.setattr(server, "_LIBRARY", b"/another_build.so")
    monkeypatch.setattr(reverb, "Server", lambda *_: pytest.fail("It would have opened a port."))
    with pytest.raises(InputError, match="--launch single"), server.temporary_server([]):
        pass
