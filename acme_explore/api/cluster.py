"""`node`, `launch` and `firewall`: the functions for a run on several hosts."""

import dataclasses
import importlib
import os
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acme_explore.api.train import run_request
from acme_explore.config.cluster import read_cluster
from acme_explore.errors import InputError, suggest
from acme_explore.report.display import Display
from acme_explore.report.streams import LibraryOutput
from acme_explore.runtime.configure import settle
from acme_explore.runtime.network.tunnel import listen
from acme_explore.runtime.prepare import Request
from acme_explore.runtime.storage.restore import Resume, resumes
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils.installation import require_launchpad

if TYPE_CHECKING:
    from acme_explore.runtime.launchers.launchpad.cluster.job import Job

ENGINES = ("ssh", "slurm", "kubernetes", "vertex")

_FIREWALL_RULES = """\
table inet {table}
delete table inet {table}
table inet {table} {{
    chain input {{
        type filter hook input priority filter - 1
        iifname "lo" accept
        ip saddr {{ {addresses} }} accept
        tcp dport {{ {ports} }} reject with tcp reset
    }}
}}
"""


def node(
    source: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    cluster: str | Path,
    host: str,
    out: str | Path,
    resume: Resume = False,
    actors: int | None = None,
) -> dict[str, Any]:
    """Runs `host`'s nodes until the run ends. All other arguments are the same on every host.

    The head, which is the host with the learner, writes `out`, and returns or raises as `train`
    does. Any other host returns only the `status`. With `actors`, a host that the cluster file does
    not list joins with that many actors.
    """
    from acme_explore.runtime.launchers.launchpad.cluster.job import Job

    return run_host(Job.of(source, overrides, cluster, out, resume), host, actors=actors)


def run_host(
    job: "Job", host: str, *, actors: int | None = None, head: str | None = None
) -> dict[str, Any]:
    """Does the work of `node`. `head` is the head's `address[:port]`, if a scheduler chose it."""
    cluster = job.cluster
    if actors is not None:
        cluster = cluster.with_host(host, actors=actors)
    elif host not in cluster.hosts:
        listing = f"It has {', '.join(cluster.hosts)}. To join as another, add --actors N."
        raise InputError(
            f"The cluster has no host '{host}'. {suggest(host, cluster.hosts, listing)}"
        )
    if head:
        address, _, port = head.partition(":")
        cluster = dataclasses.replace(cluster, port=port or cluster.port)  # type: ignore[arg-type]
        cluster = cluster.with_host(cluster.head, address=address)
    job = dataclasses.replace(job, cluster=cluster)
    os.environ.update(job.environment(host))

    if job.config(host).task.control_hz:
        return _run_beside_robot(job, host)
    require_launchpad("A run on a cluster")
    if host == cluster.head:
        if job.scheduler == "kubernetes":
            from acme_explore.runtime.launchers.launchpad.cluster import kubernetes

            kubernetes.wait_for_pods(job, Display(sys.stderr))
        folder, overrides = RunFolder(job.out), job.overrides_on(host)
        resume = resumes(job.resume, folder)
        request = Request(job.source, overrides, folder, "local_mp", resume, cluster, job.values)
        return run_request(dataclasses.replace(request, key=job.key))
    with LibraryOutput() as output, Display(output.terminal) as display:
        from acme_explore.runtime.launchers.launchpad.cluster import worker

        return worker.run(job, host, display)


def _run_beside_robot(job: "Job", host: str) -> dict[str, Any]:
    """Runs a host under `control_hz`, which needs no Launchpad."""
    config = settle(job.config(host), "single")
    from acme_explore.runtime.launchers.robot import robot_host
    from acme_explore.runtime.launchers.robot.remote import RemoteRobot

    cluster, folder = job.cluster, RunFolder(job.out)
    robot = cluster.robot_host()
    if host != cluster.head:
        return robot_host.run(config, cluster, folder, job.resume, job.key)
    resume = resumes(job.resume, folder)
    request = Request(
        job.source, job.overrides_on(host), folder, "single", resume, None, job.values
    )
    if robot == host:
        return run_request(request)
    with RemoteRobot(listen(cluster, cluster.ports[0]), job.name, job.key) as remote:
        return run_request(dataclasses.replace(request, robot=remote))


def launch(
    engine: str,
    source: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    cluster: str | Path,
    out: str | Path,
    resume: Resume = False,
    dry_run: bool = False,
) -> str:
    """Starts every host in the `cluster` file, and returns the engine's output.

    `ssh` waits for the run to end, and raises as `train` does. The other engines return once the
    job is submitted. With `dry_run`, it starts nothing and returns what it would have sent,
    except for the key and the settings, which are in a private file that the text names.
    """
    require_launchpad("A run on a cluster")
    from acme_explore.runtime.launchers.launchpad.cluster.job import AUTO_DEVICE_REFUSAL, Job

    if engine not in ENGINES:
        raise InputError(f"Unknown engine '{engine}'. Use one of {', '.join(ENGINES)}.")
    job = Job.of(source, overrides, cluster, out, resume)
    if job.config(job.cluster.head).task.control_hz:
        job.cluster.robot_host()
        if engine != "ssh":
            raise InputError(
                f"{engine} starts a host again by itself, and so would reset a robot that has "
                "failed. With control_hz, run `acme-explore node` on each host, or use ssh."
            )
    module = importlib.import_module(f"acme_explore.runtime.launchers.launchpad.cluster.{engine}")
    if engine != "ssh" and _leaves_device_to_chance(job, engine):
        raise InputError(AUTO_DEVICE_REFUSAL)
    return module.describe(job) if dry_run else module.start(job)


def _leaves_device_to_chance(job: "Job", engine: str) -> bool:
    """Returns whether a learner would take an accelerator, though none is requested for it."""
    from acme_explore.runtime.launchers.launchpad.cluster.slurm import asks_for_gpus

    return any(
        job.config(host).run.device == "auto"
        and not job.accelerators(host)[1]
        and not (engine == "slurm" and asks_for_gpus(job.cluster.hosts[host].sbatch))
        for host in job.cluster.learners
    )


def firewall(cluster: str | Path) -> str:
    """Returns input for `nft -f` that lets only the cluster's hosts reach the run's ports.

    The rules are for the head. They add to the run's key, and also cover JAX's coordinator.
    """
    hosts = read_cluster(cluster)
    addresses = {found for host in hosts.hosts for found in _addresses(hosts.address(host))}
    return _FIREWALL_RULES.format(
        table=f"acme_explore_{hosts.ports[0]}",
        addresses=", ".join(sorted(addresses)),
        ports=", ".join(map(str, hosts.ports)),
    )


def _addresses(name: str) -> list[str]:
    try:
        return [str(entry[4][0]) for entry in socket.getaddrinfo(name, None, socket.AF_INET)]
    except OSError as error:
        raise InputError(
            f"'{name}' has no IPv4 address here. Set that host's `address`."
        ) from error
