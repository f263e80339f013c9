"""Peers that lack the run's key. Usage on another host: `strangers.py ADDRESS PORT`."""

import contextlib
import socket
import ssl
import sys

GRPC, HTTP = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"POST / HTTP/1.1\r\nContent-Length: 0\r\n\r\n"
NOISE = bytes(range(256)) * 64
_TLS_ALERT, _ALERT_BYTES = 21, 7


def anonymous_context():
    """Returns TLS settings that accept any server, and present no certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def answer(endpoint, request, context=None):
    """Returns what a server sends before it closes the connection, other than TLS's own alert."""
    received = b""
    with (
        socket.create_connection(endpoint, timeout=60) as plain,
        contextlib.suppress(ConnectionError, ssl.SSLError),
        context.wrap_socket(plain) if context else plain as connection,
    ):
        connection.sendall(request)
        while data := connection.recv(1000):
            received += data
    return b"" if len(received) == _ALERT_BYTES and received[0] == _TLS_ALERT else received


def answers(endpoint):
    """Returns everything that requests with and without TLS get out of a server."""
    contexts = None, anonymous_context()
    return b"".join(answer(endpoint, r, c) for r in (GRPC, HTTP, NOISE) for c in contexts)


if __name__ == "__main__":
    head = sys.argv[1], int(sys.argv[2])
    silent = [socket.create_connection(head) for _ in range(20)]
    print(answers(head), flush=True)
    sys.stdin.read()
