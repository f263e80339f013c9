"""Measures the CPU time that a Reverb server spends on each request, at the paper's size."""

import json
import subprocess
import sys
from collections.abc import Callable

import dm_env
import jax
import numpy as np
import psutil

from acme_explore.benchmarks.transport import NULL_ENV, UncachedTransport, experiment_for
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.launchers.launchpad.reverb_transport import make_reverb_tables
from acme_explore.runtime.launchers.launchpad.server import temporary_server
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.transport.client import NodeClient

_REQUESTS = 1000
_SETTINGS = NULL_ENV | {"method": "explore", "labelers": "nodes"}


def _serve() -> None:
    with temporary_server(make_reverb_tables(experiment_for(_SETTINGS).tables())) as address:
        print(address, flush=True)
        sys.stdin.read()


def _chunk(length: int) -> Chunk:
    chunks: list[Chunk] = []
    adder = ChunkAdder(length, chunks.append)
    observations = np.random.default_rng(0).random((length, 29), "f")
    adder.add_first(dm_env.restart(observations[0]))
    for observation in observations:
        adder.add(observation[:8], dm_env.transition(0.0, observation))
    return chunks[0]


def _measure(server: psutil.Popen, address: str) -> dict[str, float]:
    """Returns the server's CPU milliseconds for each kind of request."""
    import reverb  # It needs the libpython that importing the benchmarks has loaded.

    experiment = experiment_for(_SETTINGS)
    rule = experiment.agent_spec.rule
    weights = jax.tree.map(np.array, rule.weights(rule.init(jax.random.key(0))))

    def connect() -> NodeClient:
        return NodeClient("benchmark", UncachedTransport(reverb.Client(address), 30))

    def milliseconds(request: Callable[[], object]) -> float:
        before = sum(server.cpu_times()[:2])
        for _ in range(_REQUESTS):
            request()
        return 1000 * (sum(server.cpu_times()[:2]) - before) / _REQUESTS

    def chunk_request(length: int) -> Callable[[], None]:
        client, chunk = connect(), _chunk(length)

        def put_and_take() -> None:
            client.put_chunks(experiment.actor_tables, [chunk], length)
            client.transport.poll()
            for table in experiment.actor_tables:
                client.transport.take_chunks(table)

        return put_and_take

    client = connect()

    def fetch() -> None:
        client.transport.poll()
        client.get_variables([rule.name])

    poll = milliseconds(client.transport.poll)
    return {
        "poll": poll,
        "publish_weights": milliseconds(lambda: client.publish_weights(rule.name, weights, 0)),
        "fetch_weights": milliseconds(fetch) - poll,
        **{f"chunk_of_{n}": milliseconds(chunk_request(n)) - poll for n in (4, 64)},
    }


def main() -> None:
    command = [sys.executable, __file__, "--serve"]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        costs = _measure(server, server.stdout.readline().strip())
    print(json.dumps({f"{name}_ms": round(cost, 2) for name, cost in costs.items()}))


if __name__ == "__main__":
    _serve() if "--serve" in sys.argv else main()
