"""Who gets through the head's port, over loopback."""

import contextlib
import os
import socket
import socketserver
import ssl
import threading
import time

import psutil
import pytest
import strangers
from cryptography import x509

from acme_explore.config.cluster import parse_cluster
from acme_explore.errors import InputError
from acme_explore.runtime.network import tunnel
from acme_explore.runtime.network.forwarder import MAX_HANDSHAKES
from acme_explore.runtime.network.keys import run_key, tls_context
from acme_explore.runtime.network.tunnel import Tunnel, private_socket

KEY, OTHER_KEY = "01" * 32, "02" * 32


def cluster_at(address, port=7300, name="head", **settings):
    hosts = {name: {"nodes": ["learner"], "address": address}, "b": {"actors": 1}}
    return parse_cluster({"hosts": hosts, "port": port, **settings}, "The cluster")


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connections += 1
        with contextlib.suppress(ConnectionError):
            while data := self.request.recv(2**16):
                self.request.sendall(data)


@contextlib.contextmanager
def echoing(port=0):
    """Yields a server that is behind a tunnel, with the tunnel's `endpoint`."""
    listener = socket.create_server(("127.0.0.1", port), backlog=socket.SOMAXCONN)
    with (
        private_socket() as path,
        socketserver.ThreadingUnixStreamServer(str(path), Echo) as server,
    ):
        server.daemon_threads, server.connections = True, 0
        server.endpoint = listener.getsockname()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        with Tunnel(listener, path, KEY):
            yield server
        server.shutdown()


@pytest.fixture(scope="module")
def head():
    with echoing() as server:
        yield server


@contextlib.contextmanager
def node(endpoint, key=KEY):
    """Yields a node's connection on another host, and that host's tunnel."""
    with (
        private_socket() as path,
        Tunnel.to_head(path, cluster_at(*endpoint), key) as own_tunnel,
        socket.socket(socket.AF_UNIX) as connection,
    ):
        connection.settimeout(60)
        connection.connect(str(path))
        yield connection, own_tunnel


def is_echoed(connection, content=b"hello"):
    sending = threading.Thread(target=connection.sendall, args=(content,))
    sending.start()
    with connection.makefile("rb") as replies:
        return replies.read(len(content)) == content


def test_a_host_with_the_key_gets_through_and_no_process_shows_the_key(head):
    with node(head.endpoint) as (connection, _):
        assert is_echoed(connection, os.urandom(5 * 2**20))
        shown = [(each.cmdline(), each.environ()) for each in psutil.Process().children()]
    assert str(shown).count("forwarder") == 2 and KEY not in str(shown)


def test_a_peer_without_the_key_reaches_nothing_and_is_told_nothing(head):
    before, other = head.connections, tls_context(OTHER_KEY, is_head=False)
    other.verify_mode = ssl.CERT_NONE  # So that it is the head that refuses.
    assert strangers.answers(head.endpoint) + strangers.answer(head.endpoint, b"hi", other) == b""
    assert head.connections == before
    shown = x509.load_pem_x509_certificate(ssl.get_server_certificate(head.endpoint).encode())
    assert shown.subject.rfc4514_string() == "CN=host" and not list(shown.extensions)


def test_a_host_sends_nothing_to_a_server_without_the_key():
    impostor = tls_context(OTHER_KEY, is_head=True)
    impostor.verify_mode = ssl.CERT_NONE
    listener = socket.create_server(("127.0.0.1", 0))
    with listener, node(listener.getsockname()) as (connection, own_tunnel):
        connection.sendall(b"experience")
        while not own_tunnel.has_met_other_key:
            with pytest.raises(OSError), listener.accept()[0] as accepted:
                impostor.wrap_socket(accepted, server_side=True)


def test_silent_peers_make_way_for_a_host_with_the_key(head):
    with contextlib.ExitStack() as cleanup:
        early, _ = cleanup.enter_context(node(head.endpoint))
        assert is_echoed(early)
        silent = [
            cleanup.enter_context(socket.create_connection(head.endpoint))
            for _ in range(MAX_HANDSHAKES + 20)
        ]
        late = tls_context(KEY, is_head=False).wrap_socket(socket.create_connection(head.endpoint))
        late.sendall(b"!")
        assert cleanup.enter_context(late).recv(1) == b"!" and is_echoed(early)
        assert silent[0].recv(1, socket.MSG_DONTWAIT) == b""
        with pytest.raises(BlockingIOError):
            silent[-1].recv(1, socket.MSG_DONTWAIT)


def test_a_node_waits_for_a_late_head_and_a_killed_tunnel_is_started_again():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = probe.getsockname()
    with node(endpoint) as (connection, own_tunnel):
        connection.sendall(b"early")
        time.sleep(0.5)
        with echoing(endpoint[1]), socket.socket(socket.AF_UNIX) as again:
            assert connection.recv(5) == b"early"
            again.settimeout(60)
            path = connection.getpeername()
            own_tunnel._process.kill()
            assert connection.recv(1) == b""
            again.connect(path)
            assert is_echoed(again)


def test_each_run_and_each_user_has_a_key_of_their_own(tmp_path, monkeypatch):
    keys = [run_key("a"), run_key("a"), run_key("b")]
    monkeypatch.setenv("ACME_EXPLORE_SECRETS", str(tmp_path))
    assert keys[0] == keys[1] and len({*keys, run_key("a")}) == 3


@pytest.mark.parametrize(
    ("address", "settings", "bound"),
    [
        ("127.0.0.1", {}, "127.0.0.1"),
        ("localhost", {}, "127.0.0.1"),
        ("192.0.2.1", {"listen_address": "127.0.0.1"}, "127.0.0.1"),
    ],
)
def test_the_head_listens_on_its_address_alone(address, settings, bound):
    with tunnel.listen(cluster_at(address, **settings), 0) as listener:
        assert listener.getsockname()[0] == bound


def test_an_address_that_is_not_the_heads_is_refused():
    with pytest.raises(InputError, match=r"'192\.0\.2\.1' is not an address of this machine"):
        tunnel.listen(cluster_at("192.0.2.1"), 0)


def test_a_name_that_only_the_head_takes_for_loopback_is_served_on_every_interface(monkeypatch):
    as_on_debian = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", 0))]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: as_on_debian)
    assert tunnel.own_address("gpu-box") == "0.0.0.0"
