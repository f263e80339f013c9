"""`launch`: hands a run to an engine that starts its hosts."""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acme_explore.errors import InputError
from acme_explore.runtime.cluster.job import Job
from acme_explore.runtime.storage.resumption import Resume

ENGINES = ("ssh", "slurm", "kubernetes", "vertex")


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
    """Starts every host in the `cluster` file, and returns the engine's answer.

    `ssh` waits for the run's end and raises as `train` does. The others return once the job is
    submitted. With `dry_run`, it starts nothing and returns what it would have sent.
    """
    if engine not in ENGINES:
        raise InputError(f"Unknown engine '{engine}'. Use one of {', '.join(ENGINES)}.")
    job = Job.of(source, overrides, cluster, out, resume)
    module = importlib.import_module(f"{__package__}.{engine}")
    return module.describe(job) if dry_run else module.start(job)
