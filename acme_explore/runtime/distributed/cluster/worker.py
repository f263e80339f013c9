"""A host other than the head: runs its share of each generation, as the head says."""

import contextlib
import dataclasses
import signal
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

from acme_explore.envs.task import load_task
from acme_explore.errors import InputError, RunFailed, RunInterrupted
from acme_explore.report.display import Display
from acme_explore.runtime.distributed.clients import HostClient
from acme_explore.runtime.distributed.cluster.identity import FROM_THE_HEAD, differences, identity
from acme_explore.runtime.distributed.cluster.job import Job
from acme_explore.runtime.distributed.process_group import ProcessGroup
from acme_explore.runtime.distributed.program import Generation
from acme_explore.runtime.distributed.watchdog import silence_limit
from acme_explore.runtime.experiment import Experiment, Placement
from acme_explore.runtime.nodes.base import Role
from acme_explore.runtime.nodes.specs import node_specs
from acme_explore.runtime.prepare import completed
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.system import native
from acme_explore.runtime.system.checks import check_machine
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.client import NodeEvent, host_node

_TICK_SECONDS = 0.1
_HEARTBEAT_SECONDS = 1.0
_EXIT_SECONDS = 2.0
_LINGER_SECONDS = 20.0  # A scheduler signals all hosts at once, and the head's save needs this one.
_LOG_BYTES = 2**16  # Of each log, with each heartbeat.


def run(job: Job, host: str, display: Display) -> dict[str, Any]:
    config = completed(job.config(host), "local_mp")
    experiment = Experiment(config, load_task(config.task), RunFolder(job.out).path)
    check_machine(config.run, "local_mp", job.cluster, host)
    native.dial_directly(job.cluster.address(job.cluster.head))
    with (
        tempfile.TemporaryDirectory() as logs,
        contextlib.closing(HostClient(job.cluster.endpoint())) as host_client,
    ):
        return {
            "status": _Worker(
                job, host, experiment, host_client, Path(logs), display
            ).until_the_end()
        }


class _Worker:
    def __init__(
        self,
        job: Job,
        host: str,
        experiment: Experiment,
        host_client: HostClient,
        logs: Path,
        display: Display,
    ) -> None:
        self._job, self._host, self._experiment = job, host, experiment
        self._host_client, self._logs, self._display = host_client, logs, display
        self._node, self._process = host_node(host), uuid.uuid4().hex
        self._interrupt = Interrupt()
        self._generation = ""
        self._contacts, self._silence = 0, 0.0
        self._forwarded: dict[Path, int] = {}

    def until_the_end(self) -> str:
        self._display.say(f"Waiting for the head at {self._job.cluster.endpoint()}.")
        with self._interrupt.catching():
            try:
                while not (manifest := self._tick()).get("status"):
                    if manifest.get("generation", "") != self._generation:
                        self._serve(self._join(manifest))
            finally:
                self._forward_logs()
                self._send(NodeEvent.LEFT, self._node, process=self._process)
        if manifest["status"] == "failed":
            raise RunFailed(host_node(self._job.cluster.head), "Its run folder has the cause.")
        if manifest["status"] == "interrupted":
            raise RunInterrupted(self._interrupt.signal_number or signal.SIGTERM, {})
        return manifest["status"]

    def _join(self, manifest: dict[str, Any]) -> Generation:
        self._generation, cluster = manifest["generation"], self._job.cluster
        if found := differences(identity(self._experiment, cluster), manifest["identity"]):
            refusal = f"'{self._host}' cannot join the run at {cluster.endpoint()}: "
            refusal += f"{'; '.join(found)}. Give all hosts the same release and arguments."
            self._send(NodeEvent.REFUSED, self._node, text=refusal)
            raise InputError(refusal)
        shared = {key: manifest["settings"][key] for key in FROM_THE_HEAD}
        self._experiment = experiment = dataclasses.replace(
            self._experiment,
            config=completed(self._job.config(self._host, shared), "local_mp"),
            placement=Placement.on(cluster, head_resumes=bool(manifest["resumes"])),
        )
        return Generation(
            experiment, node_specs(experiment, None, cluster), self._generation, cluster.endpoint()
        )

    def _serve(self, generation: Generation) -> None:
        """Runs this host's nodes for as long as the generation lasts and the head counts on it."""
        own = [spec for spec in generation.specs if spec.host == self._host]
        actors = [spec.name for spec in own if spec.role is Role.ACTOR]
        others = [spec.name for spec in own if spec.role is not Role.ACTOR]
        processes, sent_at, linger = None, 0.0, _LINGER_SECONDS if others else 0.0
        with contextlib.ExitStack() as running:
            while (manifest := self._tick(linger))["generation"] == generation.name:
                if manifest.get("status"):
                    return _await_exits(processes)
                owner = manifest.get("owners", {}).get(self._node)
                if processes and owner not in (None, self._process):
                    raise RunFailed(self._node, "Another process has joined under the same name.")
                if not processes and owner == self._process:
                    processes = ProcessGroup(generation, self._host, self._log, is_head=False)
                    processes.follow(manifest["restarts"])
                    running.enter_context(processes)
                    self._display.say(f"Running {', '.join(others + actors)}.")
                if processes:
                    processes.follow(manifest["restarts"])
                    for name, details in processes.deaths().items():
                        restarts = manifest["restarts"].get(name, 0)
                        self._send(NodeEvent.DIED, name, details=details, restarts=restarts)
                if self._host_client.is_idle and time.monotonic() - sent_at > _HEARTBEAT_SECONDS:
                    sent_at, names = time.monotonic(), {"nodes": others, "actors": actors}
                    self._send(NodeEvent.HOST, self._node, process=self._process, **names)
                    self._forward_logs()

    def _tick(self, linger_seconds: float = 0.0) -> dict[str, Any]:
        """Returns the manifest, unless it is time to give up."""
        time.sleep(_TICK_SECONDS)
        contacts, run = self._host_client.contacts, self._experiment.config.run
        self._silence = (self._silence + _TICK_SECONDS) * (contacts == self._contacts)
        self._contacts = contacts
        _, limit = silence_limit(run, has_started=contacts > 0)
        if self._silence > limit:
            raise RunFailed(
                host_node(self._job.cluster.head),
                f"Its Reverb server at {self._job.cluster.endpoint()} has not answered for "
                f"{limit:.0f} s. Check that the run is going there, and the firewall.",
            )
        if self._interrupt.signal_number and self._interrupt.seconds_ago > linger_seconds:
            raise RunInterrupted(self._interrupt.signal_number, {})
        return self._host_client.manifest

    def _log(self, node: str) -> Path:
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
            self._host_client.send(self._generation, kind, node, **details)


def _await_exits(processes: ProcessGroup | None) -> None:
    deadline = time.monotonic() + _EXIT_SECONDS
    while processes and processes.running and time.monotonic() < deadline:
        time.sleep(_TICK_SECONDS)
