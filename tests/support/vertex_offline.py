"""Launches on Vertex AI, with the calls that need a cloud replaced by mocks.

Usage: `vertex_offline.py CLUSTER OUT FOLDER`. It leaves each pool's build folder in FOLDER, and
prints the request that XManager would send.
"""

import itertools
import json
import shutil
import sys
from unittest import mock

from google.cloud import aiplatform_v1
from xmanager import xm_local
from xmanager.cloud.vertex import get_machine_spec
from xmanager.xm_local.executables import GoogleContainerRegistryImage

from acme_explore.runtime.distributed.cluster import vertex
from acme_explore.runtime.distributed.cluster.job import Job

cluster, out, folder = sys.argv[1:]
numbers = itertools.count()


def package(packageables):
    path = shutil.copytree(packageables[0].executable_spec.path, f"{folder}/{next(numbers)}")
    return [GoogleContainerRegistryImage("image", path)]


with (
    mock.patch.object(xm_local, "create_experiment") as create,
    mock.patch.object(vertex, "_checked", lambda job: job),  # The folder is in no bucket.
):
    experiment = create.return_value.__enter__.return_value
    experiment.package = package
    vertex.start(Job.of("corridor.yaml", {"method": "online"}, cluster, out, "auto"))

pools = [
    {"machine_spec": get_machine_spec(job), "replica_count": job.executor.requirements.replicas}
    for job in experiment.add.call_args.args[0].jobs.values()
]
request = aiplatform_v1.CustomJobSpec(worker_pool_specs=pools)
print(json.dumps(aiplatform_v1.CustomJobSpec.to_dict(request, use_integers_for_enums=False)))
