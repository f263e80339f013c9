"""A robot on another host than the learner: both ends of the connection, which is HTTP over TLS.

Each request stands alone, so after a partition the next one simply succeeds.
"""

import contextlib
import dataclasses
import http.client
import http.server
import socket
import socketserver
import ssl
import threading
import time
import uuid
import weakref
from pathlib import Path
from typing import Any

import pydantic

from acme_explore.config.settings import Config
from acme_explore.envs.maze import Maze
from acme_explore.envs.spaces import Declared
from acme_explore.envs.task import UNTESTED_GOALS, Task
from acme_explore.envs.task_info import TaskInfo
from acme_explore.errors import InputError
from acme_explore.networks.image_features import Reduction
from acme_explore.runtime.identity import differences, run_identity
from acme_explore.runtime.launchers.robot.relay import Exchange, Message
from acme_explore.runtime.network.keys import other_key, tls_context
from acme_explore.runtime.network.tunnel import Tunnel, private_socket
from acme_explore.runtime.storage.bundle import UNREADABLE, Bundle
from acme_explore.specs.task_spec import TaskSpec

MAX_MESSAGE_BYTES = 2**30
_REDUCTION = "reduction"
_TIMEOUT_SECONDS = 3.0
_TELLING_SECONDS = 0.5
_REPLACEABLE_SECONDS = 5.0  # After this much silence, another process may be the robot.


@dataclasses.dataclass(frozen=True)
class _Introduction:
    """What comes with each of a robot's requests, since the learner's host may have restarted."""

    process: str
    identity: dict[str, Any]
    spec: TaskSpec
    maze: Maze | None
    min_reward: float | None
    episode_steps: int
    states_time_limit: bool
    declared: Declared


_INTRODUCTION = pydantic.TypeAdapter(_Introduction)


def connection_to(
    address: str, port: int, config: Config, task: Task, name: str, key: str
) -> Exchange:
    """Returns the robot's end, for the run called `name`.

    It raises `InputError` if the first server that answers has another key. Later, such a server
    counts as silence, so that no stranger can end the run.
    """
    own = _Introduction(
        uuid.uuid4().hex,
        run_identity(config, name),
        task.spec,
        task.maze,
        task.task_info.min_reward,
        task.episode_steps,
        task.states_time_limit,
        task.declared,
    )
    introduction = _INTRODUCTION.dump_python(own, mode="json", warnings=False)
    context, has_answered = tls_context(key, is_head=False), False
    # It stays open, since a handshake for each request would take time from the control loop.
    connection = http.client.HTTPSConnection(
        address, port, timeout=_TIMEOUT_SECONDS, context=context
    )

    def exchange(request: Message) -> Message:
        nonlocal has_answered
        content = request._replace(info=request.info | {"robot": introduction}).encode()
        try:
            connection.request("POST", "/", content)
            reply = Message.decode(connection.getresponse().read(MAX_MESSAGE_BYTES))
        except (OSError, http.client.HTTPException, *UNREADABLE) as error:
            connection.close()  # The next request opens it again.
            if isinstance(error, ssl.SSLCertVerificationError) and not has_answered:
                raise other_key(f"{address}:{port}") from error
            raise ConnectionError(f"{address}:{port} gave no reply: {error}") from error
        has_answered = True
        return reply

    weakref.finalize(exchange, connection.close)
    return exchange


def with_learners_reduction(task: Task, exchange: Exchange, seconds: float) -> Task:
    """Waits for the reduction of the cameras' features, since only the learner has the data.

    That may take long, so it gives up only after `seconds` without an answer.
    """
    answered_at = time.monotonic()
    while time.monotonic() - answered_at < seconds:
        with contextlib.suppress(ConnectionError):
            reply, answered_at = exchange(Message({_REDUCTION: True})), time.monotonic()
            if refusal := reply.info.get("refusal"):
                raise InputError(refusal)
            if bundle := dict(reply.items).get(_REDUCTION):
                return dataclasses.replace(task, reduction=Reduction(**bundle.arrays))
        time.sleep(_TELLING_SECONDS / 2)
    raise InputError(
        f"The learner's host has not answered for {seconds:.0f} s. Check that the run is going "
        "there, and the firewall, or raise node_timeout."
    )


class RemoteRobot(contextlib.AbstractContextManager):
    """The learner's `RobotConnection`. It serves one robot at a time, which must have `key`."""

    def __init__(self, listener: socket.socket, name: str, key: str) -> None:
        self.port, self._name = listener.getsockname()[1], name
        self._identity: dict[str, Any] | None = None
        self._robot: _Introduction | None = None
        self._relay: Exchange | None = None
        self._reduction: Reduction | None = None
        self._own_refusal: str | None = None
        self._heard_at, self._lock, self._has_joined = 0.0, threading.Lock(), threading.Event()
        with contextlib.ExitStack() as cleanup:
            path = cleanup.enter_context(private_socket())
            server = cleanup.enter_context(_Server(path, self._answer))
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            cleanup.callback(server.shutdown)
            cleanup.enter_context(Tunnel(listener, path, key))
            self._cleanup = cleanup.pop_all()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, InputError):  # Or the robot would wait for `node_timeout`.
            self._own_refusal = f"The learner's host has refused the run: {error}"
        with self._cleanup:
            if self._robot:
                time.sleep(_TELLING_SECONDS)

    def wait_for_task(self, config: Config) -> Task:
        """Returns the task as the robot's host describes it, since this host has no environment."""
        self._identity = run_identity(config, self._name)
        if not (self._has_joined.wait(config.run.node_timeout) and (robot := self._robot)):
            raise InputError(
                f"No robot has joined in {config.run.node_timeout:.0f} s. Start `acme-explore "
                "node` on its host with the same arguments and key, check the firewall, or raise "
                "node_timeout."
            )
        return Task(
            config.task,
            robot.spec,
            maze=robot.maze,
            task_info=TaskInfo(robot.min_reward),
            goal_criterion=UNTESTED_GOALS,
            episode_steps=robot.episode_steps,
            states_time_limit=robot.states_time_limit,
            declared=robot.declared,
        )

    def connect(self, relay: Exchange, reduction: Reduction | None = None) -> None:
        """Passes the robot's requests to `relay` from here on."""
        self._relay, self._reduction = relay, reduction

    def _answer(self, request: Message) -> Message:
        sender = _INTRODUCTION.validate_python(request.info["robot"])
        with self._lock:
            if self._identity is None:
                return Message({})
            if refusal := self._own_refusal or self._refusal(sender, self._identity):
                return Message({"refusal": refusal})
            self._robot, self._heard_at = sender, time.monotonic()
            self._has_joined.set()
        if request.info.get(_REDUCTION):
            arrays = self._reduction and self._reduction.arrays()
            return Message({}, ((_REDUCTION, Bundle({}, arrays)),) if arrays else ())
        return self._relay(request) if self._relay else Message({})

    def _refusal(self, sender: _Introduction, identity: dict[str, Any]) -> str | None:
        if found := differences(sender.identity, identity):
            return (
                f"This robot cannot join the run: {'; '.join(found)}. Give both hosts the same "
                "release and arguments."
            )
        if not self._robot or sender.process == self._robot.process:
            return None
        if sender.spec != self._robot.spec:
            return "This robot has other observations or actions than the one that began the run."
        if time.monotonic() - self._heard_at < _REPLACEABLE_SECONDS:
            return "Another robot is running in this run. Stop that one first."
        return None


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path: Path, answer: Exchange) -> None:
        super().__init__(str(path), _Handler)
        self.answer = answer


class _Handler(http.server.BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"  # Keeps the connection open.
    timeout = 20 * _TIMEOUT_SECONDS

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # The robot connects again.
            super().handle()

    def do_POST(self) -> None:
        try:
            if not 0 <= (size := int(self.headers["Content-Length"])) <= MAX_MESSAGE_BYTES:
                raise ValueError("The request is too large.")
            reply = self.server.answer(Message.decode(self.rfile.read(size))).encode()
        except UNREADABLE:
            return self.send_error(http.HTTPStatus.BAD_REQUEST)
        self.send_response(http.HTTPStatus.OK)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *arguments: Any) -> None:
        """Logs nothing, since there are twenty requests a second."""
