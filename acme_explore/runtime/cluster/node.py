"""`node`: runs one host's share of a run."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acme_explore.errors import InputError, suggest
from acme_explore.report.display import Display
from acme_explore.report.quiet import LibraryOutput
from acme_explore.runtime.cluster.job import Job
from acme_explore.runtime.preparation import Request
from acme_explore.runtime.storage.resumption import Resume, resumes
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.train import run_request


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
    """Runs `host`'s nodes until the run ends. Every host is given the same other arguments.

    The head, which has the learner, writes `out`, and returns or raises as `train` does. Another
    host returns only the `status`. With `actors`, a host that the file does not list joins.
    """
    return run_host(Job.of(source, overrides, cluster, out, resume), host, actors=actors)


def run_host(
    job: Job, host: str, *, actors: int | None = None, head: str | None = None
) -> dict[str, Any]:
    """`head` is Reverb's `address:port`, where a scheduler chose it."""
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
    os.environ.update({key: str(value) for key, value in cluster.hosts[host].environment.items()})

    if host == cluster.head:
        folder, overrides = RunFolder(job.out), job.overrides_on(host)
        resume = resumes(job.resume, folder)
        return run_request(
            Request(job.source, overrides, folder, "local_mp", resume, cluster, job.values)
        )
    with LibraryOutput() as output, Display(output.terminal) as display:
        from acme_explore.runtime.cluster import worker

        return worker.run(job, host, display)
