"""The Vertex AI engine. It chooses each host's machine, and `vertex_program` launches them."""

import dataclasses
import importlib.util
import json
import os
from typing import Any, NamedTuple

from acme_explore.errors import InputError
from acme_explore.runtime.launchers.launchpad.cluster.job import Job
from acme_explore.runtime.network.tunnel import EVERY_INTERFACE

JOB_FILE = "acme_explore_job.json"  # In the image's working directory.
_MAX_POOLS = 4
_MEMORY_GB_PER_CPU = 3
GPUS = ("T4", "P4", "P100", "V100", "A100")  # The GPUs that XManager can request.


class _MachineType(NamedTuple):
    cpus: int
    memory_gb: int
    name: str


# The machine types that XManager can request, from the smallest. A100s come with their own.
_N1 = sorted(
    [_MachineType(n, n * 15 // 4, f"n1-standard-{n}") for n in (4, 8, 16, 32, 64, 96)]
    + [_MachineType(n, n * 13 // 2, f"n1-highmem-{n}") for n in (2, 4, 8, 16, 32, 64, 96)]
    + [_MachineType(n, n * 9 // 10, f"n1-highcpu-{n}") for n in (16, 32, 64, 96)]
)
_BY_A100S = {n: _MachineType(12 * n, 85 * n, f"a2-highgpu-{n}g") for n in (1, 2, 4, 8)}
_BY_A100S[16] = _MachineType(96, 1360, "a2-megagpu-16g")
# The most CPUs that an N1 machine may have, for each number of each GPU that it can have.
_MAX_CPUS = {
    "T4": {1: 48, 2: 48, 4: 96},
    "P4": {1: 24, 2: 48, 4: 96},
    "P100": {1: 16, 2: 32, 4: 96},
    "V100": {1: 12, 2: 24, 4: 48, 8: 96},
}


def describe(job: Job) -> str:
    job = _checked(job)
    pools = [
        {
            "machine_type": _machine_type(job, hosts[0]).name,
            "machine": machine(job, hosts[0]),
            "commands": [job.arguments(host, JOB_FILE) for host in hosts],
        }
        for hosts in _pools(job)
    ]
    return json.dumps({"display_name": job.name, "worker_pools": pools}, indent=2) + "\n"


def start(job: Job) -> str:
    job = _checked(job)
    if not importlib.util.find_spec("xmanager"):
        raise InputError('Vertex AI needs XManager. Install the extra: pip install ".[vertex]".')
    from acme_explore.runtime.launchers.launchpad.cluster import vertex_program

    vertex_program.launch(job, {host: machine(job, host) for host in job.cluster.hosts})
    return ""


def machine(job: Job, host: str) -> dict[str, Any]:
    """Returns the arguments of XManager's `JobRequirements`.

    They are exactly those of one machine type. Otherwise XManager takes the type with the least
    spare memory, however many CPUs it has.
    """
    chosen, (_, count) = _machine_type(job, host), job.accelerators(host)
    gpus = {job.cluster.hosts[host].accelerator: count} if count else {}
    return {"cpu": chosen.cpus, "ram": chosen.memory_gb * 2**30, **gpus}


def _machine_type(job: Job, host: str) -> _MachineType:
    """Returns the type with the fewest CPUs, and then the least memory, that holds the host."""
    entry, (kind, count) = job.cluster.hosts[host], job.accelerators(host)
    if kind == "tpu":
        raise InputError("Launchpad cannot reach TPU hosts on Vertex AI. Use kubernetes or ssh.")
    if count and entry.accelerator not in GPUS:
        raise InputError(f"Host '{host}' needs a GPU. Set its `accelerator`: {', '.join(GPUS)}.")
    types, cpus = _N1, job.cpus(host)
    if count:
        limits = _MAX_CPUS.get(entry.accelerator)
        if count not in (counts := limits or _BY_A100S):
            raise InputError(
                f"No machine has {count} {entry.accelerator}s. Set learner_devices to one of "
                f"{', '.join(map(str, counts))}."
            )
        types = [n1 for n1 in _N1 if n1.cpus <= limits[count]] if limits else [_BY_A100S[count]]
    memory_gb = entry.memory_gb or _MEMORY_GB_PER_CPU * cpus
    for each in types:
        if each.cpus >= cpus and each.memory_gb >= memory_gb:
            return each
    raise InputError(
        f"Host '{host}' needs {cpus} CPUs and {memory_gb} GB, and the largest machine for it has "
        f"{types[-1].cpus} and {types[-1].memory_gb}. Lower its `cpus`, `memory_gb` or `actors`."
    )


def _checked(job: Job) -> Job:
    if not job.out.startswith("/gcs/"):
        raise InputError(f"--out {job.out} would vanish with its machine. Use /gcs/BUCKET/NAME.")
    if job.cluster.workdir and not os.path.isdir(os.path.expanduser(job.cluster.workdir)):
        raise InputError(f"workdir {job.cluster.workdir} is no folder here, so it cannot be sent.")
    if len(_pools(job)) > _MAX_POOLS:
        raise InputError(
            f"Vertex AI takes {_MAX_POOLS - 1} kinds of machine beside the head. Give more hosts "
            "the same `cpus` and `memory_gb`."
        )
    # The head's name may lead to its container through the platform's own routing.
    cluster = dataclasses.replace(job.cluster, listen_address=EVERY_INTERFACE)
    return dataclasses.replace(job, cluster=cluster).queued_by("vertex")


def _pools(job: Job) -> list[list[str]]:
    """Groups hosts as Launchpad will: the head alone, and the others by their machine."""
    by_machine: dict[str, list[str]] = {}
    for host in job.cluster.hosts:
        if host != job.cluster.head:
            by_machine.setdefault(str(machine(job, host)), []).append(host)
    return [[job.cluster.head], *by_machine.values()]
