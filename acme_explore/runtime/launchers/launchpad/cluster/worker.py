"""Runs the nodes of a host other than the head, following the head's manifest."""

import contextlib
import dataclasses
import functools
import signal
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

from acme_explore.envs.task import load_task
from acme_explore.errors import InputError, RunFailed, RunInterrupted
from acme_explore.report.display import Display
from acme_explore.runtime.configure import settle
from acme_explore.runtime.experiment import Experiment, Placement
from acme_explore.runtime.identity import config_from_head, differences, identity, task_from_head
from acme_explore.runtime.launchers.launchpad.clients import HostClient
from acme_explore.runtime.launchers.launchpad.cluster.job import Job, QueueTimeout
from acme_explore.runtime.launchers.launchpad.process_group import ProcessGroup
from acme_explore.runtime.launchers.launchpad.program import Generation
from acme_explore.runtime.launchers.launchpad.server import grpc_address
from acme_explore.runtime.network.keys import other_key
from acme_explore.runtime.network.tunnel import Tunnel, private_socket
from acme_explore.runtime.nodes.specs import Role, node_specs
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.supervisor import silence_limit
from acme_explore.runtime.system.checks import check_machine
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.client import NodeEvent, host_node
from acme_explore.specs.relative_actions import from_lists

_TICK_SECONDS = 0.1
_HEARTBEAT_SECONDS = 1.0
_EXIT_SECONDS = 2.0
# A scheduler signals all hosts at once, and the head needs this host's nodes until it has saved.
_LINGER_SECONDS = 20.0
_LOG_BYTES = 2**16  # The most that one heartbeat forwards of each log.


def run(job: Job, host: str, display: Display) -> dict[str, Any]:
    """Runs `host` until the run ends, and returns its `status`. Raises as `train` does."""
    config = settle(job.config(host), "local_mp")
    experiment = Experiment(config, load_task(config.task), RunFolder(job.out).path)
    check_machine(config.run, "local_mp", job.cluster, host)
    with (
        tempfile.TemporaryDirectory() as logs,
        private_socket() as socket,
        Tunnel.to_head(socket, job.cluster, job.key) as tunnel,
        contextlib.closing(HostClient(grpc_address(socket))) as client,
    ):
        worker = _Worker(job, host, experiment, socket, tunnel, client, Path(logs), display)
        return {"status": worker.run()}


class _Worker:
    """Joins each generation that the head announces, and forwards its nodes' logs and exits."""

    def __init__(
        self,
        job: Job,
        host: str,
        experiment: Experiment,
        socket: Path,
        tunnel: Tunnel,
        client: HostClient,
        logs: Path,
        display: Display,
    ) -> None:
        self._job, self._host, self._experiment = job, host, experiment
        self._socket, self._tunnel = socket, tunnel
        self._client, self._logs, self._display = client, logs, display
        self._node, self._worker_id = host_node(host), uuid.uuid4().hex
        self._interrupt = Interrupt()
        self._generation = ""
        self._contacts, self._silence = 0, 0.0
        self._forwarded: dict[Path, int] = {}

    def run(self) -> str:
        self._display.say(f"Waiting for the head at {self._job.cluster.endpoint()}.")
        with self._interrupt.catching():
            try:
                while not (manifest := self._tick()).get("status"):
                    if manifest.get("generation", "") != self._generation:
                        self._serve(self._join(manifest))
            finally:
                self._forward_logs()
                self._send(NodeEvent.LEFT, self._node, process=self._worker_id)
        if manifest["status"] == "failed":
            raise RunFailed(host_node(self._job.cluster.head), "Its run folder has the cause.")
        if manifest["status"] == "interrupted":
            raise RunInterrupted(self._interrupt.signal_number or signal.SIGTERM, {})
        return manifest["status"]

    def _join(self, manifest: dict[str, Any]) -> Generation:
        """Returns the manifest's generation. Raises `InputError` if the head has another run."""
        self._generation, cluster = manifest["generation"], self._job.cluster
        experiment = self._experiment
        if manifest["identity"]["the release"] == identity(experiment, cluster)["the release"]:
            config = config_from_head(functools.partial(self._job.config, self._host), manifest)
            experiment = dataclasses.replace(experiment, config=settle(config, "local_mp"))
        if found := differences(identity(experiment, cluster), manifest["identity"]):
            refusal = f"'{self._host}' cannot join the run at {cluster.endpoint()}: "
            refusal += f"{'; '.join(found)}. Give all hosts the same release and arguments."
            self._send(NodeEvent.REFUSED, self._node, text=refusal)
            raise InputError(refusal)
        placement = Placement.on(cluster, head_resumes=bool(manifest["resumes"]))
        task = task_from_head(experiment.task, manifest)
        relative = manifest["relative"] and from_lists(manifest["relative"])
        self._experiment = experiment = dataclasses.replace(
            experiment, task=task, placement=placement, relative=relative
        )
        specs = node_specs(experiment, None, cluster)
        return Generation(experiment, specs, self._generation, self._socket)

    def _serve(self, generation: Generation) -> None:
        """Runs this host's nodes from when the head admits the host until the generation ends."""
        own = [spec for spec in generation.specs if spec.host == self._host]
        actors = [spec.name for spec in own if spec.role is Role.ACTOR]
        others = [spec.name for spec in own if spec.role is not Role.ACTOR]
        processes, sent_at, linger = None, 0.0, _LINGER_SECONDS if others else 0.0
        with contextlib.ExitStack() as running:
            while (manifest := self._tick(linger))["generation"] == generation.name:
                if manifest.get("status"):
                    return _await_exits(processes)
                owner = manifest.get("owners", {}).get(self._node)
                if processes and owner not in (None, self._worker_id):
                    raise RunFailed(self._node, "Another process has joined under the same name.")
                if not processes and owner == self._worker_id:
                    processes = ProcessGroup(generation, self._host, self._log_path, is_head=False)
                    processes.apply_restarts(manifest["restarts"])
                    running.enter_context(processes)
                    self._display.say(f"Running {', '.join(others + actors)}.")
                if processes:
                    processes.apply_restarts(manifest["restarts"])
                    for name, details in processes.new_exits().items():
                        restarts = manifest["restarts"].get(name, 0)
                        self._send(NodeEvent.DIED, name, details=details, restarts=restarts)
                if self._client.is_idle and time.monotonic() - sent_at > _HEARTBEAT_SECONDS:
                    sent_at, names = time.monotonic(), {"nodes": others, "actors": actors}
                    self._send(NodeEvent.HOST, self._node, process=self._worker_id, **names)
                    self._forward_logs()

    def _tick(self, linger_seconds: float = 0.0) -> dict[str, Any]:
        """Sleeps for one tick, and returns the newest manifest.

        Raises if the head has been silent for too long, or `linger_seconds` after a signal.
        """
        time.sleep(_TICK_SECONDS)
        contacts, run = self._client.contacts, self._experiment.config.run
        self._silence = (self._silence + _TICK_SECONDS) * (contacts == self._contacts)
        self._contacts = contacts
        if self._tunnel.has_met_other_key and not contacts:  # Later, no stranger may end the run.
            raise other_key(self._job.cluster.endpoint())
        _, limit = silence_limit(run, has_started=contacts > 0)
        failure, advice = RunFailed, "Check that the run is going there, and the firewall."
        if self._job.scheduler and not contacts:
            failure, limit = QueueTimeout, self._job.cluster.queue_timeout
            advice += " If it is still queued, raise `queue_timeout` in the cluster file."
        if self._silence > limit:
            raise failure(
                host_node(self._job.cluster.head),
                f"Its Reverb server at {self._job.cluster.endpoint()} has not answered for "
                f"{limit:.0f} s. {advice}",
            )
        if self._interrupt.signal_number and self._interrupt.seconds_ago > linger_seconds:
            raise RunInterrupted(self._interrupt.signal_number, {})
        return self._client.manifest

    def _log_path(self, node: str) -> Path:
        return self._logs / f"{node}.log"

    def _forward_logs(self) -> None:
        for path in self._logs.iterdir():
            with path.open("rb") as file:
                file.seek(self._forwarded.get(path, 0))
                if new := file.read(_LOG_BYTES):
                    self._send(NodeEvent.OUTPUT, path.stem, text=new.decode(errors="replace"))
                self._forwarded[path] = file.tell()

    def _send(self, kind: NodeEvent, node: str, **details: Any) -> None:
        if self._generation:
            self._client.send(self._generation, kind, node, **details)


def _await_exits(processes: ProcessGroup | None) -> None:
    deadline = time.monotonic() + _EXIT_SECONDS
    while processes and processes.running and time.monotonic() < deadline:
        time.sleep(_TICK_SECONDS)
