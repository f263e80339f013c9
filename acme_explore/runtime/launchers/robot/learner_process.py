"""The learner in a process of its own, so that it can neither delay the robot nor take it down."""

import contextlib
import dataclasses
import faulthandler
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

from acme_explore.data.prior import Prior
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.launchers.robot.relay import LEARNER, Exchange, Message
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.system.processes import NodeProcess, node_environment
from acme_explore.runtime.transport.client import Exit, NodeClient, NodeEvent
from acme_explore.runtime.transport.interface import INCOMING
from acme_explore.utils.files import append_log

_NICENESS = 10  # The robot comes first where the two share a core.


class LearnerProcess(contextlib.ExitStack):
    """A context manager that starts the process, has `answer` serve it, and then kills it."""

    def __init__(self, experiment: Experiment, prior: Prior | None, answer: Exchange) -> None:
        super().__init__()
        self._answer = answer
        run, log = experiment.config.run, RunFolder(experiment.folder).log(LEARNER)
        scratch = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        connection, child_end = multiprocessing.Pipe()
        with child_end:
            command = [sys.executable, "-m", __name__, str(child_end.fileno())]
            variables = node_environment(run.device, run.threads, scratch)
            self.process = NodeProcess(command, variables, log, False, [child_end.fileno()])
        append_log(log, f"Process {self.process.pid}.")
        task = dataclasses.replace(experiment.task, only_environment=None)
        arguments = connection, (dataclasses.replace(experiment, task=task), prior)
        server = threading.Thread(target=self._serve, args=arguments, daemon=True)
        server.start()
        self.callback(server.join, 5)  # So that no request of this learner follows the next one's.
        self.callback(self.process.kill)

    def _serve(self, connection: Connection, arguments: object) -> None:
        with connection, contextlib.suppress(EOFError, OSError):  # The supervisor sees the exit.
            connection.send(arguments)
            while True:
                request = Message.decode(connection.recv_bytes())
                connection.send_bytes(self._answer(request).encode())


class _PipeTransport:
    """The learner's `ChunkReader`. Every write also refreshes its copy of the tables."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._versions: dict[str, str] = {}
        self._slots: dict[str, Bundle] = {}
        self._chunks: list[Chunk] = []

    def poll(self) -> None:
        self._exchange()

    def put(self, table: str, bundle: Bundle, on_wait: Callable[[], None]) -> None:
        self._exchange((table, bundle))

    def latest(self, table: str) -> Bundle | None:
        return self._slots.get(table)

    def take_chunks(self, table: str) -> list[Chunk]:
        chunks, self._chunks = self._chunks, []
        return chunks

    def _exchange(self, *items: tuple[str, Bundle]) -> None:
        try:
            self._connection.send_bytes(Message({"versions": self._versions}, items).encode())
            reply = Message.decode(self._connection.recv_bytes())
        except (EOFError, OSError) as error:  # The supervisor has gone.
            raise Exit from error
        self._versions = reply.info["versions"]
        for table, bundle in reply.items:
            if table == INCOMING:
                self._chunks.append(Chunk.from_item(bundle.arrays))
            else:
                self._slots[table] = bundle


def _learn(connection: Connection) -> None:
    from acme_explore.runtime.nodes.learner import LearnerNode

    experiment, prior = connection.recv()
    client = NodeClient(LEARNER, _PipeTransport(connection))
    with contextlib.suppress(Exit):
        try:
            node = LearnerNode(experiment, prior, client)
            client.report(NodeEvent.READY)
            while True:
                client.wait_until(node.step)
        except Exception:
            client.report(NodeEvent.FAILED, traceback=traceback.format_exc())


if __name__ == "__main__":
    os.nice(_NICENESS)
    faulthandler.register(signal.SIGUSR2)  # For `NodeProcess.log_stacks`.
    _learn(Connection(int(sys.argv[1])))
