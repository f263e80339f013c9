"""The SLURM engine. A run is one heterogeneous job, with a component for each host."""

import os
import re
import shlex
import sys
from collections.abc import Sequence

from acme_explore.errors import InputError
from acme_explore.runtime.launchers.launchpad.cluster import shell
from acme_explore.runtime.launchers.launchpad.cluster.job import Job
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils import privacy

THIS_PROGRAM = shlex.join([sys.executable, "-m", "acme_explore"])
REQUEUE_OPTIONS = ("--requeue", "--open-mode=append", "--signal=B:USR1@90")
# The end of a batch script: waits for the last background command, and passes signals on to it.
# SLURM requeues a job that it pre-empts, but a job that nears its time limit must requeue itself.
# One task of an array has the array's own job ID, which would requeue all the tasks.
WAIT_AND_REQUEUE = """\
run=$!
trap 'kill -TERM $run' TERM
trap 'kill -TERM $run; out_of_time=1' USR1
while kill -0 $run 2>/dev/null; do wait $run; done
wait $run
status=$?
id=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
if [[ $out_of_time && $status == 143 ]]; then scontrol requeue "${id:-$SLURM_JOB_ID}"; fi
exit $status
"""
_JOB_PORT = "$((20000 + SLURM_JOB_ID % 5000 * 2))"  # Jobs on one machine need different ports.


def describe(job: Job) -> str:
    return shell.with_input(*_submission(job, on_one_machine=False))


def start(job: Job) -> str:
    if not job.resume:
        RunFolder(os.path.join(_workdir(job), os.path.expanduser(job.out))).check_unused()
    # Components never share a machine, so with too few the job would wait for ever.
    machines = len(set(shell.submit(["sinfo", "--noheader", "--Node", "--format=%N"], "").split()))
    if 1 < machines < len(job.cluster.hosts):
        raise InputError(
            f"SLURM has {machines} machines, and each host needs one. List fewer hosts."
        )
    return shell.submit(*_submission(job, on_one_machine=machines == 1))


def asks_for_gpus(options: Sequence[str]) -> bool:
    """Returns whether a user's own `sbatch` options request a GPU."""
    return bool(re.search(r"(^| )(-G|--gpus|--gres[= ]\S*gpu)", " ".join(options)))


def _submission(job: Job, on_one_machine: bool) -> tuple[list[str], str]:
    """Returns the `sbatch` command and its script.

    The options are arguments, because the quoting rules of `#SBATCH` lines could change them.
    """
    cluster, job = job.cluster, job.queued_by("slurm")
    hosts = sorted(cluster.hosts, key=lambda host: host != cluster.head)
    command = ["sbatch", *REQUEUE_OPTIONS, *_options(job, hosts if on_one_machine else hosts[:1])]
    for host in () if on_one_machine else hosts[1:]:
        command += [":", *_options(job, [host])]
    return command, _script(job, hosts, on_one_machine)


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


def _script(job: Job, hosts: Sequence[str], on_one_machine: bool) -> str:
    cluster = job.cluster
    program = shell.quote_path(cluster.command) if cluster.command else THIS_PROGRAM
    head_address = cluster.hosts[cluster.head].address or "$(hostname)"
    address = "localhost" if on_one_machine else head_address
    tries = 1 + job.config(cluster.head).run.max_restarts
    lines = [
        "#!/bin/bash",
        # A job that an array's task submits inherits these, and would requeue that task.
        "unset SLURM_ARRAY_JOB_ID SLURM_ARRAY_TASK_ID",
        f"job={shlex.quote(str(privacy.write_private(job.encode())))}",
        f'node=({program} node --job "$job" --head "{address}:{cluster.port or _JOB_PORT}")',
    ]
    for group, host in enumerate(hosts[1:], start=1):
        srun = f"srun --het-group={group} --cpus-per-task={job.cpus(host)} "
        step = "" if on_one_machine else srun
        run = f'{step}"${{node[@]}}" --host {host}'
        lines.append(f"for _ in {{1..{tries}}}; do {run} && break; done &")
    lines.append(f'"${{node[@]}}" --host {cluster.head} &')
    return "\n".join([*lines, WAIT_AND_REQUEUE])


def _workdir(job: Job) -> str:
    return os.path.abspath(os.path.expanduser(job.cluster.workdir or "."))
