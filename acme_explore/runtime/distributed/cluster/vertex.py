"""The Vertex AI engine. It chooses each host's machine, and `vertex_program` launches them."""

import dataclasses
import importlib.util
import json
import os
from typing import Any

from acme_explore.errors import InputError
from acme_explore.runtime.distributed.cluster.job import Job

_MAX_POOLS = 4
_MEMORY_GB_PER_CPU = 3
GPUS = ("T4", "P4", "P100", "V100", "A100")  # The GPUs that XManager can request.


def describe(job: Job) -> str:
    job = _checked(job)
    pools = [
        {"machine": machine(job, hosts[0]), "commands": [job.arguments(host) for host in hosts]}
        for hosts in _pools(job)
    ]
    return json.dumps({"display_name": job.name, "worker_pools": pools}, indent=2) + "\n"


def start(job: Job) -> str:
    job = _checked(job)
    if not importlib.util.find_spec("xmanager"):
        raise InputError('Vertex AI needs XManager. Install the extra: pip install ".[vertex]".')
    from acme_explore.runtime.distributed.cluster import vertex_program

    vertex_program.launch(job, {host: machine(job, host) for host in job.cluster.hosts})
    return ""


def machine(job: Job, host: str) -> dict[str, Any]:
    """Returns the arguments of XManager's `JobRequirements`."""
    entry, (kind, count) = job.cluster.hosts[host], job.accelerators(host)
    if kind == "tpu":
        raise InputError("Launchpad cannot reach TPU hosts on Vertex AI. Use kubernetes or ssh.")
    if count and entry.accelerator not in GPUS:
        raise InputError(f"Host '{host}' needs a GPU. Set its `accelerator`: {', '.join(GPUS)}.")
    memory_gb = entry.memory_gb or _MEMORY_GB_PER_CPU * job.cpus(host)
    gpus = {entry.accelerator: count} if count else {}
    return {"cpu": job.cpus(host), "ram": memory_gb * 2**30, **gpus}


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
    return dataclasses.replace(job, resume="auto")


def _pools(job: Job) -> list[list[str]]:
    """Groups hosts as Launchpad will: the head alone, and the others by their machine."""
    by_machine: dict[str, list[str]] = {}
    for host in job.cluster.hosts:
        if host != job.cluster.head:
            by_machine.setdefault(str(machine(job, host)), []).append(host)
    return [[job.cluster.head], *by_machine.values()]
