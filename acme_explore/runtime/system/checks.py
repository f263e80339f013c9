"""Checks that this machine has the devices, ports and private network that a run needs."""

import importlib.util
import os
import subprocess
import sys

from acme_explore.config.cluster import Cluster, this_host_alone
from acme_explore.config.settings import RunSettings
from acme_explore.errors import InputError
from acme_explore.runtime.network.tunnel import listen
from acme_explore.runtime.system.native import jax_environment
from acme_explore.runtime.system.processes import child_command, python_path

_COUNT_DEVICES = "from acme_explore.runtime.system import native; print(native.count_devices({!r}))"
_PROBE_SECONDS = 120
_FIXES = {
    "gpu": 'Install the extra, as in pip install ".[cuda]", and check nvidia-smi.',
    "tpu": 'Install the extra, as in pip install ".[tpu]", on a TPU host.',
    "cpu": "For virtual ones, set XLA_FLAGS=--xla_force_host_platform_device_count=N.",
    "auto": "Lower learner_devices, or set device to learn what is missing.",
}


def check_machine(
    run: RunSettings, launch: str, cluster: Cluster | None = None, host: str | None = None
) -> None:
    """Raises `InputError` if this machine cannot run the nodes of `host`, by default the head."""
    hosts = cluster or this_host_alone(run.actors)
    host = host or hosts.head
    # A TPU slice opens only on all its hosts at once, so a learner on several checks for itself.
    if hosts.learners == [host]:
        probe_devices("device", run.device, run.learner_devices)
    if run.labelers == "nodes" and host in (hosts.head, hosts.host_of("labelers")):
        probe_devices("labeler_device", run.labeler_device)
    if cluster and host == cluster.head:
        for port in cluster.ports:
            listen(cluster, port).close()
    if run.private_network and launch != "single":
        _check_private_network()


def _check_private_network() -> None:
    command = child_command([sys.executable, "-I", "-S", "-c", ""], offline=True)
    trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if trial.returncode:
        cause = trial.stderr.strip().rpartition("\n")[2]
        raise InputError(
            f"private_network: this system refuses a network namespace ({cause}). Allow "
            "unprivileged user namespaces, or remove the setting, since the run itself needs none."
        )


def probe_devices(setting: str, kind: str, count: int = 1) -> None:
    """Raises `InputError` unless JAX finds `count` devices of this kind."""
    if kind not in ("auto", "cpu") or count > 1:
        check_count(setting, kind, count, *_probe(setting, kind))


def check_count(setting: str, kind: str, wanted: int, found: int, error: str = "") -> None:
    if found < wanted:
        asked = f"{setting}={kind}" + (f" with learner_devices={wanted}" if wanted > 1 else "")
        problem = f"{asked}, but JAX finds {found} such devices here. {_FIXES[kind]}"
        raise InputError(f"{problem}\nJAX says: {error}" if error else problem)


def visible_gpus() -> list[str]:
    """Returns the GPUs that JAX can use here, as `CUDA_VISIBLE_DEVICES` names them."""
    if not importlib.util.find_spec("jax_plugins"):  # The CUDA plugin installs itself there.
        return []
    count, _ = _probe("device", "gpu")
    if listed := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return [name.strip() for name in listed.split(",")][:count]
    return [str(index) for index in range(count)]


def _probe(setting: str, kind: str) -> tuple[int, str]:
    """Returns the number of devices of this kind, and JAX's error if it could not start.

    It asks in a child process, because a process that has opened an accelerator holds it until it
    exits.
    """
    try:
        answer = subprocess.run(
            [sys.executable, "-c", _COUNT_DEVICES.format(kind)],
            env=os.environ | jax_environment(None, kind) | {"PYTHONPATH": python_path()},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(f"{setting}={kind}: JAX did not start. Is the device in use?") from error
    if answer.returncode:
        return 0, answer.stderr.strip().rpartition("\n")[2]
    return int(answer.stdout.split()[-1]), ""
