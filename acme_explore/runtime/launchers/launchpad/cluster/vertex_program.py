"""A Launchpad program whose nodes are hosts, launched with Launchpad's Vertex AI launch type."""

import importlib.metadata
import importlib.resources
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import docker
import launchpad as lp
from launchpad.nodes.python.xm_docker import DockerConfig
from packaging.requirements import Requirement
from xmanager import xm
from xmanager.cloud import docker_lib

import acme_explore
from acme_explore.errors import InputError
from acme_explore.runtime.launchers.launchpad.cluster.job import Job
from acme_explore.runtime.launchers.launchpad.cluster.vertex import JOB_FILE

_NOT_SHIPPED = shutil.ignore_patterns(".*", "__pycache__")


def launch(job: Job, machines: Mapping[str, Mapping[str, Any]]) -> None:
    """Submits the job. `machines` holds each host's arguments for `xm.JobRequirements`."""
    program, head = lp.Program(job.name), lp.Address()
    resources = {}
    with tempfile.TemporaryDirectory() as scratch:
        code = _gather_code(job, Path(scratch, "code"))
        for host in sorted(machines, key=lambda host: host != job.cluster.head):
            node = _HostNode(_exec_host, job.arguments(host, JOB_FILE), head)
            if host == job.cluster.head:
                head.assign(node)
            program.add_node(node, label=host)
            # Launchpad makes a pool for each requirements file, and the head must be alone in one.
            requirements = Path(scratch, "head.txt" if host == job.cluster.head else "others.txt")
            requirements.write_text(_requirements(job), "utf-8")
            hardware = xm.JobRequirements(**machines[host])
            resources[host] = DockerConfig(str(code), str(requirements), hardware)
        # XManager 0.3.0 takes a push for failed unless the answer has a field that newer Docker
        # leaves out.
        with mock.patch.object(docker_lib, "push_docker_image", _push):
            lp.launch(program, lp.LaunchType.VERTEX_AI, xm_resources=resources)


def _push(image: str) -> str:
    """Pushes an image. Docker reports a failure in its stream of progress, and raises nothing."""
    for progress in docker.from_env().images.push(image, stream=True, decode=True):
        if "errorDetail" in progress:
            raise InputError(
                f"Docker could not push {image}: {progress['errorDetail'].get('message')}\n"
                "`gcloud auth configure-docker` gives it your credentials."
            )
    return image


class _HostNode(lp.PyNode):
    """A Launchpad node that runs one whole host."""

    @staticmethod
    def to_executables(nodes: Sequence[Any], label: str, launch_context: Any) -> Any:
        """Replaces Launchpad's Docker instructions, which install a libpython that Debian lacks."""
        ((container, hardware),) = lp.PyNode.to_executables(nodes, label, launch_context)
        folder = Path(container.path).name
        # Bash would not pass SIGTERM on to a child, so a stopped job would not save.
        (command,) = container.entrypoint.commands
        container.entrypoint = xm.CommandList([f"exec {command}"])
        container.base_image = "python:3.10-bookworm"
        container.docker_instructions = [
            "RUN apt-get update && apt-get install --yes --no-install-recommends "
            "libegl1 libgl1 libosmesa6",
            "ENV MUJOCO_GL=osmesa",
            "ENV LD_LIBRARY_PATH=/usr/local/lib:/usr/local/nvidia/lib64",
            f"COPY {folder}/requirements.txt requirements.txt",
            "RUN python -m pip install --no-cache-dir -r requirements.txt",
            f"COPY {folder}/ {folder}",
            f"WORKDIR {folder}",
        ]
        return [(container, hardware)]


def _exec_host(arguments: list[str], head: lp.Address) -> None:
    command = [sys.executable, "-m", "acme_explore", *arguments, "--head", head.resolve()]
    os.execv(sys.executable, command)


def _gather_code(job: Job, folder: Path) -> Path:
    """Copies the `workdir`, the job, and this package, so that hosts run the code checked here."""
    if job.cluster.workdir:
        shutil.copytree(os.path.expanduser(job.cluster.workdir), folder, ignore=_NOT_SHIPPED)
    for source, name in (
        (Path(acme_explore.__file__).parent, "acme_explore"),
        (importlib.resources.files("acme_explore.configs"), "acme_explore/configs"),
    ):
        shutil.copytree(str(source), folder / name, ignore=_NOT_SHIPPED, dirs_exist_ok=True)
    (folder / JOB_FILE).touch(0o600)
    (folder / JOB_FILE).write_text(job.encode(), "utf-8")
    return folder


def _requirements(job: Job) -> str:
    """Returns the image's requirements.txt: the package's requirements, then the user's."""
    uses_gpus = any(job.accelerators(host)[1] for host in job.cluster.hosts)
    extras = ["vertex", *(["cuda"] if uses_gpus else [])]
    lines = []
    for needed in map(Requirement, importlib.metadata.requires("acme-explore") or ()):
        if not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in extras):
            needed.marker = None
            lines.append(str(needed))
    user_file = Path(job.cluster.workdir or "", "requirements.txt").expanduser()
    if job.cluster.workdir and user_file.is_file():
        lines.append(user_file.read_text("utf-8-sig"))
    return "\n".join([*lines, ""])
