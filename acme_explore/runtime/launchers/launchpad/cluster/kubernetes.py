"""The Kubernetes engine.

A run is a Job for each host, a Secret with the encoded job, a Service that gives the pods their
names, and a NetworkPolicy that admits only the run's own pods.
"""

import base64
import dataclasses
import io
import re
import shlex
import socket
import time
from pathlib import PurePosixPath
from typing import Any

from ruamel.yaml import YAML

from acme_explore.config import sources
from acme_explore.errors import InputError, RunInterrupted
from acme_explore.report.display import Display
from acme_explore.runtime.launchers.launchpad.cluster import shell
from acme_explore.runtime.launchers.launchpad.cluster.job import Job, QueueTimeout
from acme_explore.runtime.network.tunnel import EVERY_INTERFACE
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.transport.client import host_node
from acme_explore.utils import privacy
from acme_explore.utils.files import digest_of

_RUN_LABEL = "acme-explore/run"
_ACCELERATORS = {"gpu": "nvidia.com/gpu", "tpu": "google.com/tpu"}
_SECRET_FOLDER = "/etc/acme_explore"
_SAVE_SECONDS = 60
_POLL_SECONDS = 2.0


def describe(job: Job) -> str:
    secret, *others = map(_document, _manifests(job))
    file = shlex.quote(str(privacy.write_private(secret)))
    note = f"# The run's Secret is not shown. Apply it with: kubectl apply --filename {file}\n"
    return "".join([note, *others])


def start(job: Job) -> str:
    manifests = "".join(map(_document, _manifests(job)))
    answer = shell.submit(["kubectl", "apply", "--filename", "-"], manifests)
    return f"{answer}To follow it: kubectl logs --follow job/{_pod(job, job.cluster.head)}\n"


def wait_for_pods(job: Job, display: Display) -> None:
    """Waits, on the head, until the pods that the run cannot start without have machines.

    Each host is a Job of its own, so one may be pending long after the others have started. The
    Service publishes a pod's name once it has a machine.
    """
    cluster, interrupt, announced = job.cluster, Interrupt(), None
    deadline = time.monotonic() + cluster.queue_timeout
    with interrupt.catching():
        while host := _pending_host(job):
            if host != announced:
                display.say(f"Waiting for the pod of '{(announced := host)}'.")
            if interrupt.signal_number:
                raise RunInterrupted(interrupt.signal_number, {})
            if time.monotonic() > deadline:
                raise QueueTimeout(
                    host_node(host),
                    f"Its pod has not started in {cluster.queue_timeout:.0f} s. See `kubectl "
                    "describe pod`, or raise `queue_timeout` in the cluster file.",
                )
            time.sleep(_POLL_SECONDS)


def _pending_host(job: Job) -> str | None:
    """Returns a host without a pod that has nodes, or that has actors while no others run."""
    cluster, hosts = job.cluster, job.cluster.hosts
    pending = [h for h in hosts if h != cluster.head and not _resolves(cluster.address(h))]
    has_actors = any(hosts[host].actors for host in hosts.keys() - pending)
    return next((host for host in pending if hosts[host].nodes or not has_actors), None)


def _resolves(name: str) -> bool:
    try:
        return bool(socket.getaddrinfo(name, None))
    except OSError:
        return False


def _manifests(job: Job) -> list[dict[str, Any]]:
    """Returns the run's objects, the Secret first."""
    _check(job)
    name, cluster = _name(job), job.cluster
    for host in cluster.hosts:
        cluster = cluster.with_host(host, address=f"{_pod(job, host)}.{name}")
    # A pod has one interface, and its name may not resolve yet when it starts.
    cluster = dataclasses.replace(cluster, listen_address=EVERY_INTERFACE)
    job = dataclasses.replace(job, cluster=cluster).queued_by("kubernetes")
    content = {"job": base64.b64encode(job.encode().encode()).decode()}
    run_pods = {"matchLabels": {_RUN_LABEL: name}}
    service = {
        "clusterIP": "None",
        "selector": {_RUN_LABEL: name},
        "publishNotReadyAddresses": True,
        "ports": [{"name": "reverb", "port": cluster.ports[0]}],
    }
    policy = {
        "podSelector": run_pods,
        "policyTypes": ["Ingress"],
        "ingress": [{"from": [{"podSelector": run_pods}]}],
    }
    return [
        _object(job, "v1", "Secret", _secret(job), data=content, immutable=True),
        _object(job, "v1", "Service", name, spec=service),
        _object(job, "networking.k8s.io/v1", "NetworkPolicy", name, spec=policy),
        *(
            _object(job, "batch/v1", "Job", _pod(job, host), spec=_job_spec(job, host))
            for host in cluster.hosts
        ),
    ]


def _check(job: Job) -> None:
    if missing := [key for key in ("image", "volume_claim") if not getattr(job.cluster, key)]:
        raise InputError(f"Kubernetes needs {' and '.join(missing)} in the cluster file.")
    out = PurePosixPath(_workdir(job), job.out)
    if not _workdir(job).startswith("/"):
        raise InputError("`workdir` is where the volume is mounted. Make it an absolute path.")
    if job.out.startswith("~") or ".." in out.parts or not out.is_relative_to(_workdir(job)):
        raise InputError(
            f"--out {job.out} would vanish with its pod. Choose a path in {_workdir(job)}, which "
            "is the volume."
        )


def _object(job: Job, version: str, kind: str, name: str, **fields: Any) -> dict[str, Any]:
    metadata = {"name": name, "labels": {_RUN_LABEL: _name(job)}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def _job_spec(job: Job, host: str) -> dict[str, Any]:
    pod: dict[str, Any] = {
        "hostname": _pod(job, host),
        "subdomain": _name(job),
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": _SAVE_SECONDS,
        "nodeSelector": job.cluster.hosts[host].node_selector,
        "containers": [_container(job, host)],
        "volumes": [{"name": "job", "secret": {"secretName": _secret(job), "defaultMode": 0o440}}],
    }
    if host == job.cluster.head:
        claim = {"claimName": job.cluster.volume_claim}
        pod["volumes"].append({"name": "data", "persistentVolumeClaim": claim})
    if host in job.cluster.learners:  # A pod's own has 64 MB, which NCCL can fill.
        pod["volumes"].append({"name": "shared-memory", "emptyDir": {"medium": "Memory"}})
    final = [2, QueueTimeout.EXIT_CODE]
    rules = [
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
        # A host exits with 143 once it has saved after a SIGTERM, and with 2 on bad input.
        {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [143]}},
        {"action": "FailJob", "onExitCodes": {"operator": "In", "values": final}},
    ]
    return {
        "backoffLimit": job.config(host).run.max_restarts,
        "podFailurePolicy": {"rules": rules},
        "template": {"metadata": {"labels": {_RUN_LABEL: _name(job)}}, "spec": pod},
    }


def _container(job: Job, host: str) -> dict[str, Any]:
    cluster, (kind, count) = job.cluster, job.accelerators(host)
    memory = cluster.hosts[host].memory_gb
    container: dict[str, Any] = {
        "name": "node",
        "image": cluster.image,
        "args": job.arguments(host, f"{_SECRET_FOLDER}/job"),
        "workingDir": _workdir(job),
        "volumeMounts": [{"name": "job", "mountPath": _SECRET_FOLDER, "readOnly": True}],
        "resources": {
            "requests": {"cpu": str(job.cpus(host))} | ({"memory": f"{memory}G"} if memory else {}),
            "limits": {_ACCELERATORS[kind]: str(count)} if count else {},
        },
    }
    variables = {}
    if host in cluster.learners:
        container["volumeMounts"].append({"name": "shared-memory", "mountPath": "/dev/shm"})
    if host == cluster.head:
        container["volumeMounts"].append({"name": "data", "mountPath": _workdir(job)})
        # Downloads, converted data and pre-training would otherwise vanish with the pod.
        variables["ACME_EXPLORE_CACHE"] = str(PurePosixPath(_workdir(job), ".cache/acme_explore"))
    if kind == "tpu":  # GKE sets these only for the pods of one indexed Job.
        variables["TPU_WORKER_ID"] = str(cluster.learners.index(host))
        variables["TPU_WORKER_HOSTNAMES"] = ",".join(map(cluster.address, cluster.learners))
    # Kubernetes expands `$(NAME)` in a value, and reads `$$` as `$`.
    container["env"] = [{"name": k, "value": v.replace("$", "$$")} for k, v in variables.items()]
    return container


def _workdir(job: Job) -> str:
    return job.cluster.workdir or "/data"


def _name(job: Job) -> str:
    return f"run-{_slug(job.name)}{digest_of(job.out)[:6]}"


def _secret(job: Job) -> str:
    """Returns the Secret's name. Other settings change it, so they cannot reach older Jobs."""
    return f"{_name(job)}-{digest_of(job.encode())[:8]}"


def _pod(job: Job, host: str) -> str:
    return f"{_name(job)}-{_slug(host)}{list(job.cluster.hosts).index(host)}"


def _slug(text: str) -> str:
    return "".join(f"{word}-" for word in re.findall("[a-z0-9]+", text.lower()[:18]))


def _document(manifest: dict[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.version, yaml.width = (1, 1), 2**20  # kubectl reads YAML 1.1, where `on` is true.
    yaml.dump(sources.plain(manifest), text)
    return text.getvalue().removeprefix("%YAML 1.1\n")
