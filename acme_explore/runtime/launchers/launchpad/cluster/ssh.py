"""The ssh engine.

A host reads its job from standard input, and stops when that closes, so none outlives the launcher.
"""

import collections
import contextlib
import shlex
import signal
import subprocess
import sys
import threading
import time
from concurrent import futures

from acme_explore.errors import InputError, RunFailed, RunInterrupted
from acme_explore.runtime.launchers.launchpad.cluster import shell
from acme_explore.runtime.launchers.launchpad.cluster.job import Job
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.client import host_node
from acme_explore.utils import privacy

_OPTIONS = ("BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=10", "ServerAliveCountMax=4")
_REFUSED = 2  # The exit code for bad input.
_INTERRUPTED = [128 + number for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)]
_TICK_SECONDS = 0.2
_STOP_SECONDS = 60.0
_LEAVE_SECONDS = 5.0


def describe(job: Job) -> str:
    file = shlex.quote(str(privacy.write_private(job.encode())))
    commands = (_command(job, host, job.arguments(host, "-")) for host in job.cluster.hosts)
    lines = [f"{shlex.join(command)} < {file} &" for command in commands]
    return "\n".join([*lines, "wait", ""])


def start(job: Job) -> str:
    """Runs every host, and waits for the head to end. Raises as `train` does."""
    shell.require("ssh")
    with futures.ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda host: _check(job, host), job.cluster.hosts))
    interrupt, sessions = Interrupt(), {}
    with interrupt.catching():
        try:
            sessions.update({host: _Session(job, host) for host in job.cluster.hosts})
            refused = _wait_for_head(job, sessions, interrupt)
        finally:
            _close(list(sessions.values()))
    head, code = job.cluster.head, sessions[job.cluster.head].code
    if refused or code == _REFUSED:
        raise InputError(f"Host '{refused or head}' refused the run, for the reason above.")
    if code and (interrupt.signal_number or code in _INTERRUPTED):
        raise RunInterrupted(interrupt.signal_number or code - 128, {})
    if code:
        raise RunFailed(host_node(head), f"Its ssh session ended with code {code}.")
    return ""


def _command(job: Job, host: str, arguments: list[str]) -> list[str]:
    cluster = job.cluster
    program = shell.quote_path(cluster.command or "acme-explore")
    remote = f"exec {program} {shlex.join(arguments)}"
    if cluster.workdir:
        remote = f"cd -- {shell.quote_path(cluster.workdir)} && {remote}"
    # ssh takes the first value of an option, so the cluster file's options override these.
    defaults = [word for option in _OPTIONS for word in ("-o", option)]
    destination = cluster.hosts[host].ssh or cluster.address(host)
    return ["ssh", "-T", *cluster.ssh_options, *defaults, "--", destination, remote]


def _check(job: Job, host: str) -> None:
    """Raises `InputError` unless ssh can run `acme-explore` on the host."""
    result = subprocess.run(
        _command(job, host, ["--help"]),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        fix = "Set `command` and `workdir` in the cluster file."
        if result.returncode == 255:
            fix = "ssh must log in there without asking anything. See `ssh` and `ssh_options`."
        raise InputError(f"Cannot run acme-explore on '{host}': {result.stderr.strip()}\n{fix}")


class _Session:
    """One host's ssh process. Its output goes to standard error, prefixed with the host's name."""

    def __init__(self, job: Job, host: str) -> None:
        self._process = subprocess.Popen(
            _command(job, host, [*job.arguments(host, "-"), "--watch-input"]),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,  # Ctrl-C must not end ssh before the head has saved.
        )
        self._relay = threading.Thread(target=self._relay_output, args=(host,), daemon=True)
        self._relay.start()
        with contextlib.suppress(OSError):  # ssh has failed, which its exit code will show.
            print(job.encode(), end="", file=self._process.stdin, flush=True)

    @property
    def code(self) -> int | None:
        return self._process.poll()

    def stop(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def close(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self._process.kill()
        self._process.wait()
        self._relay.join(timeout=1)

    def _relay_output(self, host: str) -> None:
        for line in self._process.stdout or ():
            with contextlib.suppress(OSError):
                print(f"[{host}] {line}", end="", file=sys.stderr, flush=True)


def _wait_for_head(job: Job, sessions: dict[str, _Session], interrupt: Interrupt) -> str | None:
    """Restarts lost hosts until the head ends. Returns a host that refused the run, if any did."""
    head, restarts = sessions[job.cluster.head], collections.Counter[str]()
    config, refused = job.config(job.cluster.head), None
    limit = 0 if config.task.control_hz else config.run.max_restarts  # Never restart a robot.
    while head.code is None and not (refused or interrupt.signal_number):
        for host, session in sessions.items():
            if session.code == _REFUSED:
                refused = host
            elif session.code and session is not head and restarts[host] < limit:
                restarts[host] += 1
                session.stop()
                sessions[host] = _Session(job, host)
        time.sleep(_TICK_SECONDS)
    head.stop()  # The other hosts stay, since the checkpoint needs their labelers.
    head.close(_STOP_SECONDS)
    return refused


def _close(sessions: list[_Session]) -> None:
    deadline = time.monotonic() + _LEAVE_SECONDS
    for session in sessions:
        session.stop()
    for session in sessions:
        session.close(max(0.0, deadline - time.monotonic()))
