"""SLURM: a run is one job with a component for each host, and a sweep is an array."""

import dataclasses
import os
import shlex
import sys
from collections.abc import Sequence

from acme_explore.errors import InputError
from acme_explore.runtime.distributed.cluster import shell
from acme_explore.runtime.distributed.cluster.job import Job
from acme_explore.runtime.storage.run_folder import RunFolder

THIS_PROGRAM = shlex.join([sys.executable, "-m", "acme_explore"])
REQUEUEING = ("--requeue", "--open-mode=append", "--signal=B:USR1@90")
# SLURM requeues a job that it pre-empts. One that nears its time limit must ask.
SAVING_ON_SIGNALS = """\
run=$!
trap 'kill -TERM $run' TERM
trap 'kill -TERM $run; out_of_time=1' USR1
while kill -0 $run 2>/dev/null; do wait $run; done
wait $run
status=$?
if [[ $out_of_time && $status == 143 ]]; then scontrol requeue "$SLURM_JOB_ID"; fi
exit $status
"""
_PORT_OF_THE_JOB = "$((20000 + SLURM_JOB_ID % 5000 * 2))"  # Jobs may share a machine.


def describe(job: Job) -> str:
    return shell.with_input(*_submission(job, together=False))


def start(job: Job) -> str:
    if not job.resume:
        RunFolder(os.path.join(_workdir(job), os.path.expanduser(job.out))).check_unused()
    # Components never share a machine, so with too few the job would wait for ever.
    machines = len(set(shell.submit(["sinfo", "--noheader", "--Node", "--format=%N"], "").split()))
    if 1 < machines < len(job.cluster.hosts):
        raise InputError(
            f"SLURM has {machines} machines, and each host needs one. List fewer hosts."
        )
    return shell.submit(*_submission(job, together=machines == 1))


def _submission(job: Job, together: bool) -> tuple[list[str], str]:
    """Options are arguments, where no quoting rule of `#SBATCH` lines can change them."""
    cluster, job = job.cluster, dataclasses.replace(job, resume="auto")
    hosts = sorted(cluster.hosts, key=lambda host: host != cluster.head)
    command = ["sbatch", *REQUEUEING, *_options(job, hosts if together else hosts[:1])]
    for host in () if together else hosts[1:]:
        command += [":", *_options(job, [host])]
    return command, _script(job, hosts, together)


def _options(job: Job, hosts: Sequence[str]) -> list[str]:
    memory_gb = sum(job.cluster.hosts[host].memory_gb or 0 for host in hosts)
    gpus = sum(count for kind, count in map(job.accelerators, hosts) if kind == "gpu")
    return [
        f"--job-name={job.name}",
        f"--chdir={_workdir(job)}",
        *("--nodes=1", "--ntasks=1", f"--cpus-per-task={sum(map(job.cpus, hosts))}"),
        *([f"--mem={memory_gb}G"] if memory_gb else []),
        *([f"--gres=gpu:{gpus}"] if gpus else []),
        *job.cluster.hosts[hosts[0]].sbatch,
    ]


def _script(job: Job, hosts: Sequence[str], together: bool) -> str:
    cluster = job.cluster
    program = shell.quote_path(cluster.command) if cluster.command else THIS_PROGRAM
    address = "localhost" if together else cluster.hosts[cluster.head].address or "$(hostname)"
    tries = 1 + job.config(cluster.head).run.max_restarts
    lines = [
        "#!/bin/bash",
        f"job={shlex.quote(job.encode())}",
        f'node=({program} node --job "$job" --head "{address}:{cluster.port or _PORT_OF_THE_JOB}")',
    ]
    for group, host in enumerate(hosts[1:], start=1):
        step = "" if together else f"srun --het-group={group} --cpus-per-task={job.cpus(host)} "
        run = f'{step}"${{node[@]}}" --host {host}'
        lines.append(f"for _ in {{1..{tries}}}; do {run} && break; done &")
    lines.append(f'"${{node[@]}}" --host {cluster.head} &')
    return "\n".join([*lines, SAVING_ON_SIGNALS])


def _workdir(job: Job) -> str:
    return os.path.abspath(os.path.expanduser(job.cluster.workdir or "."))
