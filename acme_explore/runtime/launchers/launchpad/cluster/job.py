"""`Job`: everything that a host needs to know about a run, which travels as one line of JSON.

That line holds the run's key and `env_kwargs`, so it is never an argument of a command.
"""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acme_explore.config import sources, unused
from acme_explore.config.cluster import Cluster, parse_cluster, read_cluster
from acme_explore.config.settings import Config
from acme_explore.errors import InputError, RunFailed, check_format_version
from acme_explore.runtime import configure
from acme_explore.runtime.network.keys import run_key
from acme_explore.runtime.storage.restore import Resume

FORMAT_VERSION = 2
AUTO_DEVICE_REFUSAL = (
    "A scheduler gives only what it is asked for, so with device=auto the learner would get no "
    "accelerator. Set device=gpu to ask for one, or device=cpu."
)


class QueueTimeout(RunFailed):
    """The scheduler has not started another host within the cluster's `queue_timeout`."""

    EXIT_CODE = 75  # EX_TEMPFAIL. It tells Kubernetes not to start the wait again.


@dataclasses.dataclass(frozen=True)
class Job:
    """The arguments of a run on a cluster.

    `values` holds the contents of `source` if that is a file, which other hosts cannot read.
    `scheduler` is the engine that queues the hosts, which may then start hours apart.
    """

    source: str
    values: dict[str, Any] | None
    overrides: dict[str, Any]
    cluster: Cluster
    out: str
    resume: Resume
    key: str = dataclasses.field(repr=False)
    scheduler: str | None = None

    @classmethod
    def of(
        cls,
        source: str | Path,
        overrides: Mapping[str, Any] | None,
        cluster: str | Path,
        out: str | Path,
        resume: Resume,
    ) -> "Job":
        """Reads and checks the user's files and settings, and returns their job."""
        changes = sources.plain(overrides or {})
        values = sources.read_source(str(source), changes)
        if "actors" in changes:
            raise InputError(f"actors= has no effect here. Set `actors` on the hosts in {cluster}.")
        shipped = None if str(source) in sources.presets() else sources.plain(values)
        hosts, key = read_cluster(cluster), run_key(Path(out).name)
        job = cls(str(source), shipped, changes, hosts, str(out), resume, key)
        unused.check_typed(config := job.config(hosts.head))
        if len(hosts.learners) > 1 and config.run.private_network:
            raise InputError("private_network would part the learner's hosts. Set it to false.")
        if len(hosts.learners) > 1 and not hosts.trusted_network:
            raise InputError(
                "A learner on several hosts opens ports for JAX, which cannot ask for a key. "
                "Whoever reaches them can disturb or stop the run. If only people whom you trust "
                f"can reach these hosts, add `trusted_network: true` to {cluster}. If not, put "
                "`learner` on one host."
            )
        return job

    @classmethod
    def decode(cls, line: str | bytes) -> "Job":
        try:
            fields = json.loads(line)
            check_format_version(fields.pop("format_version"), FORMAT_VERSION, "The job")
            return cls(**fields | {"cluster": parse_cluster(fields["cluster"], "The job")})
        except (json.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
            raise InputError("--job takes what `acme-explore launch` writes.") from error

    def encode(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}) + "\n"

    @property
    def name(self) -> str:
        return Path(self.out).name

    @staticmethod
    def arguments(host: str, file: str) -> list[str]:
        """Returns what follows `acme-explore` to run a host. `file` holds the encoded job there."""
        return ["node", "--host", host, "--job", file]

    def queued_by(self, scheduler: str) -> "Job":
        """Returns the job as a scheduler runs it. It resumes, since it may be started again."""
        return dataclasses.replace(self, resume="auto", scheduler=scheduler)

    def environment(self, host: str) -> dict[str, str]:
        """Returns the environment variables to set on a host."""
        variables = {}
        if len(self.cluster.learners) > 1 and host in self.cluster.learners:
            # JAX writes its cache on the first host alone. That host would then skip compiling,
            # while the others wait for its share of the GPU autotuning.
            variables["JAX_ENABLE_COMPILATION_CACHE"] = "false"
        return variables | {k: str(v) for k, v in self.cluster.hosts[host].environment.items()}

    def overrides_on(self, host: str) -> dict[str, Any]:
        """Returns the user's overrides, with the host's devices and the cluster's actor count."""
        entry = self.cluster.hosts[host]
        devices = {"device": entry.device, "labeler_device": entry.labeler_device}
        chosen = {key: kind for key, kind in devices.items() if kind}
        return self.overrides | chosen | {"actors": self.cluster.actors}

    def config(self, host: str, changes: Mapping[str, Any] = {}) -> Config:
        values = self.values or sources.read_source(self.source)
        return configure.resolve(values, {**self.overrides_on(host), **changes})

    def accelerators(self, host: str) -> tuple[str, int]:
        """Returns the kind and number of accelerators that a scheduler must give a host."""
        run, cluster = self.config(host).run, self.cluster
        if host in cluster.learners and run.device in ("gpu", "tpu"):
            return run.device, run.learner_devices
        hosts_of_labelers = cluster.head, cluster.host_of("labelers")
        has_labelers = run.labelers != "learner" and host in hosts_of_labelers
        return ("gpu", 1) if has_labelers and run.labeler_device == "gpu" else ("cpu", 0)

    def cpus(self, host: str) -> int:
        """Returns the cores to request for a host: its `cpus`, or else enough for its nodes."""
        entry = self.cluster.hosts[host]
        cores = int(host == self.cluster.host_of("evaluator"))
        cores += 2 * (host == self.cluster.host_of("labelers")) + (host in self.cluster.learners)
        return entry.cpus or entry.actors + cores + 2 * (host == self.cluster.head)
