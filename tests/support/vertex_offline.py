"""Launches on Vertex AI, with the calls that need a cloud replaced by mocks.

Usage: `vertex_offline.py CLUSTER OUT FOLDER`. It leaves what Docker would get for each pool in
FOLDER, and prints the request that XManager would send.
"""

import itertools
import json
import shutil
import sys
from unittest import mock

import docker
from google.cloud import aiplatform_v1
from xmanager import xm_local
from xmanager.cloud import build_image, docker_lib
from xmanager.cloud.vertex import get_machine_spec
from xmanager.xm_local.executables import GoogleContainerRegistryImage

from acme_explore.runtime.launchers.launchpad.cluster import vertex
from acme_explore.runtime.launchers.launchpad.cluster.job import Job

cluster, out, folder = sys.argv[1:]
numbers = itertools.count()
# What Docker answers to a push that succeeded, if its images are kept by containerd.
PUSHED = [{"status": "Pushed", "id": "1a"}, {"status": "tag: digest: sha256:2b size: 3"}]


def build(image, staged, *arguments, **options):
    shutil.copytree(staged, f"{folder}/{next(numbers)}")
    return image


def push(*arguments, decode=False, **options):
    return iter(PUSHED) if decode else "\n".join(map(json.dumps, PUSHED))


def package(packageables):
    (wanted,) = packageables
    image = build_image.build(wanted.executable_spec, wanted.args, {}, "registry.invalid/a:tag")
    return [GoogleContainerRegistryImage("image", build_image.push(image))]


with (
    mock.patch.object(xm_local, "create_experiment") as create,
    mock.patch.object(docker, "from_env") as connect,
    mock.patch.object(docker_lib, "build_docker_image", build),
    mock.patch.object(vertex, "_checked", lambda job: job),  # The folder is in no bucket.
):
    connect.return_value.images.push = push
    experiment = create.return_value.__enter__.return_value
    experiment.package = package
    vertex.start(Job.of("corridor.yaml", {"method": "online"}, cluster, out, "auto"))

pools = [
    {"machine_spec": get_machine_spec(job), "replica_count": job.executor.requirements.replicas}
    for job in experiment.add.call_args.args[0].jobs.values()
]
request = aiplatform_v1.CustomJobSpec(worker_pool_specs=pools)
print(json.dumps(aiplatform_v1.CustomJobSpec.to_dict(request, use_integers_for_enums=False)))
