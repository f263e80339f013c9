"""The cluster file: which host runs which nodes."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from acme_explore.config import sources
from acme_explore.config.keys import make_groups
from acme_explore.config.settings import MAX_ACTORS, Device, LabelerDevice, setting
from acme_explore.errors import InputError

DEFAULT_PORT = 7300
MAX_HOSTS = 256
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,62}", re.ASCII)
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)

Group = Literal["reverb", "learner", "labelers", "evaluator"]


@dataclasses.dataclass(frozen=True)
class Host:
    """A host"""

    nodes: tuple[Group, ...] = setting((), "Any of `reverb`, `learner`, `labelers`, `evaluator`.")
    actors: int = setting(0, "The number of actor nodes.", ge=0, le=MAX_ACTORS)
    address: str | None = setting(None, "The address that other hosts use. By default its name.")
    device: Device | None = setting(None, "Replaces the run's `device` on this host.")
    labeler_device: LabelerDevice | None = setting(
        None, "Replaces the run's `labeler_device` on this host."
    )
    environment: dict[str, str | int] = setting(
        {}, "Environment variables, such as `CUDA_VISIBLE_DEVICES`."
    )
    ssh: str | None = setting(None, "ssh: `user@name` or an alias. By default `address`.")
    cpus: int | None = setting(
        None, "Schedulers: the CPUs to request. By default one for each node.", ge=1
    )
    memory_gb: int | None = setting(
        None, "Schedulers: the memory to request. By default the scheduler's own.", ge=1
    )
    sbatch: tuple[str, ...] = setting((), "SLURM: more options, such as `--partition=gpu`.")
    node_selector: dict[str, str] = setting({}, "Kubernetes: the labels of suitable machines.")
    accelerator: str | None = setting(None, "Vertex AI: the GPU's model, such as `A100`.")


@dataclasses.dataclass(frozen=True)
class Cluster:
    """The cluster"""

    hosts: dict[str, Any] = setting({}, "The hosts, by name.", max_length=MAX_HOSTS)
    port: int | None = setting(
        None,
        "The head's port, by default 7300. JAX's coordinator takes the next.",
        ge=1024,
        le=65534,
    )
    listen_address: str | None = setting(
        None, "The head's own address, if a router forwards its `address` to it."
    )
    trusted_network: bool = setting(
        False, "Allows a learner on several hosts, whose ports cannot ask for the run's key."
    )
    command: str | None = setting(None, "ssh, SLURM: the path of `acme-explore` on the hosts.")
    workdir: str | None = setting(
        None, "The hosts' working directory. For Vertex AI, a folder to ship."
    )
    ssh_options: tuple[str, ...] = setting((), "ssh: more arguments, such as `[-p, '2222']`.")
    image: str | None = setting(None, "Kubernetes: an image built from `launch/Dockerfile`.")
    volume_claim: str | None = setting(None, "Kubernetes: the claim that holds the run folder.")
    queue_timeout: float = setting(
        6 * 3600.0, "Schedulers: seconds that a host waits for another to be started.", gt=0
    )

    @property
    def learners(self) -> list[str]:
        return [name for name, host in self.hosts.items() if "learner" in host.nodes]

    @property
    def head(self) -> str:
        """The host with Reverb, the run folder, the prior data and the first learner."""
        return self.learners[0]

    @property
    def actors(self) -> int:
        return sum(host.actors for host in self.hosts.values())

    @property
    def ports(self) -> list[int]:
        """The head's port, and the port of JAX's coordinator if the learner spans hosts."""
        first = self.port or DEFAULT_PORT
        return [first, first + 1] if len(self.learners) > 1 else [first]

    def host_of(self, group: Group) -> str:
        """Returns the name of the host that runs a group of nodes. The default is the head."""
        return next((name for name, host in self.hosts.items() if group in host.nodes), self.head)

    def robot_host(self) -> str:
        """Returns the host with the one actor. Refuses a cluster that `control_hz` cannot use."""
        robot = next(name for name, host in self.hosts.items() if host.actors)
        has_evaluator = "evaluator" in self.hosts[self.head].nodes and robot != self.head
        has_more = self.hosts.keys() - {robot, self.head} or self.host_of("labelers") != self.head
        if self.actors > 1 or len(self.learners) > 1 or has_evaluator or has_more:
            raise InputError(
                "With control_hz, a cluster has one host with `nodes: [learner]`, and the robot's "
                "host with `actors: 1`. Remove the rest."
            )
        return robot

    def address(self, name: str) -> str:
        return self.hosts[name].address or name

    def endpoint(self, offset: int = 0) -> str:
        """Returns the head's `address:port`, for its port plus `offset`."""
        return f"{self.address(self.head)}:{self.ports[0] + offset}"

    def with_host(self, name: str, **changes: Any) -> "Cluster":
        """Returns a checked copy in which the host `name` is changed or added."""
        host = dataclasses.asdict(self.hosts.get(name, Host())) | changes
        values = dataclasses.asdict(self)
        return parse_cluster(values | {"hosts": values["hosts"] | {name: host}}, "The cluster")


def this_host_alone(actors: int) -> Cluster:
    """Returns the cluster of a run without a cluster file: every node on localhost."""
    return Cluster({"localhost": Host(nodes=("learner",), actors=actors)})


def read_cluster(path: str | Path) -> Cluster:
    return parse_cluster(sources.read_file(Path(path).expanduser()), path)


def parse_cluster(values: Mapping[str, Any], where: object) -> Cluster:
    """Returns the checked cluster. Refusals start with `where`."""
    cluster: Cluster = _checked(values, Cluster, where)
    if cluster.listen_address:
        _check_address(cluster.listen_address, where)
    hosts = {}
    for name, entry in cluster.hosts.items():
        hosts[name] = host = _checked(entry, Host, f"{where}, host '{name}'")
        for text in filter(None, (name, host.address)):
            _check_address(text, where)
        if bad := [key for key in host.environment if not _VARIABLE.fullmatch(key)]:
            raise InputError(f"{where}, host '{name}': '{bad[0]}' cannot name a variable.")
        if not (host.nodes or host.actors):
            raise InputError(f"{where}: host '{name}' would run nothing. Give it nodes or actors.")
    cluster = dataclasses.replace(cluster, hosts=hosts)
    _check_placement(cluster, where)
    return cluster


def _check_address(text: str, where: object) -> None:
    if not all(map(_NAME.fullmatch, text.split("."))):
        raise InputError(
            f"{where}: '{text}' is no host name or IPv4 address. Use letters, digits, dots and "
            "dashes. A user goes under `ssh`, and a port under `port`."
        )


def _checked(values: Any, group: type, where: object) -> Any:
    keys = ", ".join(field.name for field in dataclasses.fields(group))
    if not isinstance(values, Mapping):
        raise InputError(f"{where} must be a mapping, with some of the keys {keys}.")
    try:
        return make_groups(sources.plain(values), [group], listing=f"The keys are {keys}.")[0]
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def _check_placement(cluster: Cluster, where: object) -> None:
    if not cluster.learners:
        raise InputError(f"{where} places no learner. Under `hosts`, give one `nodes: [learner]`.")
    for group in "reverb", "labelers", "evaluator":
        if len(names := [name for name, host in cluster.hosts.items() if group in host.nodes]) > 1:
            raise InputError(f"{where} places {group} on {' and '.join(names)}. Choose one.")
    if cluster.host_of("reverb") != cluster.head:
        raise InputError(f"{where}: reverb runs beside the learner. Move it to '{cluster.head}'.")
    if not 1 <= cluster.actors <= MAX_ACTORS:
        raise InputError(
            f"{where} has {cluster.actors} actors, and must have 1 to {MAX_ACTORS}. Set `actors` "
            "on its hosts."
        )
