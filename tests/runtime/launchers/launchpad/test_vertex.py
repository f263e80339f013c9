"""Launchpad's Vertex AI launch type, without a cloud."""

import json
import os
import shutil
import subprocess
import sys
from unittest import mock

import psutil
import pytest
from helpers import HOSTILE, ROOT, SUPPORT, run_python, summary, write_cluster

import acme_explore
from acme_explore.runtime.launchers.launchpad.cluster import vertex

HEAD = {"nodes": ["learner"], "actors": 1, "device": "cpu"}
A100 = {"device": "gpu", "accelerator": "A100"}
V100 = {"device": "gpu", "accelerator": "V100"}


def worker_pools(cluster, out, folder):
    result = run_python("vertex_offline.py", cluster, out, folder, cwd=SUPPORT)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])["worker_pool_specs"]


def planned_pool(folder, host, **settings):
    options = {"cluster": write_cluster(folder, {"a": HEAD | host}), "out": "/gcs/a/b"}
    text = acme_explore.launch("vertex", "pendulum", settings, **options, dry_run=True)
    return json.loads(text)["worker_pools"][0]


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ({"cpus": 2}, "n1-highmem-2"),
        ({"cpus": 4}, "n1-standard-4"),
        ({"cpus": 8}, "n1-standard-8"),
        ({"cpus": 10}, "n1-standard-16"),
        ({"cpus": 10, "memory_gb": 14}, "n1-highcpu-16"),
        ({"cpus": 8, "memory_gb": 31}, "n1-highmem-8"),
        ({"cpus": 96}, "n1-standard-96"),
        (A100, "a2-highgpu-1g"),
        (V100 | {"cpus": 8}, "n1-standard-8"),
    ],
    ids=str,
)
def test_a_host_gets_the_smallest_machine_that_holds_it(tmp_path, host, expected):
    assert planned_pool(tmp_path, host)["machine_type"] == expected


@pytest.mark.parametrize(
    ("host", "devices", "message"),
    [
        ({"cpus": 97}, 1, "largest machine for it has 96"),
        ({"memory_gb": 700}, 1, "96 and 624"),
        (A100 | {"cpus": 16}, 1, "has 12 and 85"),
        (A100, 32, "No machine has 32 A100s"),
        (V100 | {"actors": 4}, 1, "needs 10 CPUs .* has 8 and 52"),
        (V100 | {"cpus": 32}, 2, "has 16 and 104"),
        ({"device": "gpu", "accelerator": "T4"}, 8, "No machine has 8 T4s"),
    ],
)
def test_a_host_that_no_machine_holds_is_refused(tmp_path, host, devices, message):
    with pytest.raises(acme_explore.InputError, match=message):
        planned_pool(tmp_path, host, learner_devices=devices)


@pytest.mark.faults
def test_xmanager_chooses_the_machine_that_the_dry_run_names():
    from xmanager import xm_local  # noqa: F401  The next module cannot be imported before it.
    from xmanager.cloud.vertex import cpu_ram_to_machine_type

    for cpus, memory_gb, name in vertex._N1:
        assert cpu_ram_to_machine_type(cpus, memory_gb * 2**30) == name


@pytest.mark.faults
def test_a_push_that_docker_refuses_stops_the_launch():
    from acme_explore.runtime.launchers.launchpad.cluster import vertex_program

    answer = [{"status": "Preparing"}, {"errorDetail": {"message": "denied"}, "error": "denied"}]
    with mock.patch("docker.from_env") as connect:
        connect.return_value.images.push.return_value = answer
        with pytest.raises(acme_explore.InputError, match="could not push a:b: denied"):
            vertex_program._push("a:b")


@pytest.mark.faults
def test_the_example_makes_a_request_that_the_client_library_accepts(tmp_path):
    head, actors = worker_pools(ROOT / "launch/clusters/vertex.yaml", "run", tmp_path)
    assert (head["replica_count"], actors["replica_count"]) == ("1", "2")
    assert head["machine_spec"]["accelerator_type"] == "NVIDIA_TESLA_T4"
    assert [pool["machine_spec"]["accelerator_count"] for pool in (head, actors)] == [1, 0]
    types = [pool["machine_spec"]["machine_type"] for pool in (head, actors)]
    assert types == ["n1-standard-8"] * 2
    requirements = next(tmp_path.glob("0/*/requirements.txt")).read_text().split()
    assert {"jax[cuda12]", "jax==0.6.2"} <= set(requirements)
    assert next(tmp_path.glob(f"0/*/{vertex.JOB_FILE}")).stat().st_mode & 0o777 == 0o600
    for image in tmp_path / "0/Dockerfile", ROOT / "launch/Dockerfile":
        assert "libosmesa6" in image.read_text() and "ENV MUJOCO_GL=osmesa" in image.read_text()


@pytest.mark.faults
def test_what_is_sent_runs_to_the_end_on_two_hosts(network, tmp_path):
    (tmp_path / "code").mkdir()
    shutil.copy(SUPPORT / "toys.py", tmp_path / "code")
    hosts = {"b": {"actors": 1}, "head": {"nodes": ["learner"]}}
    cluster = write_cluster(tmp_path, hosts, workdir=tmp_path / "code")
    out = network.private / HOSTILE
    assert len(worker_pools(cluster, out, tmp_path)) == 2

    order = "head", "b"
    pools = {f"workerpool{n}": [f"{network.address(host)}:2222"] for n, host in enumerate(order)}
    variables = {"CLUSTER_SPEC": json.dumps({"cluster": pools, "task": {"index": 0}})}
    variables["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    processes = [
        subprocess.Popen(
            [*network.on(host), "bash", tmp_path / f"{n}/entrypoint.sh"],
            cwd=next(tmp_path.glob(f"{n}/*/job.pkl")).parent,
            env=os.environ | variables,
        )
        for n, host in enumerate(order)
    ]
    # Vertex AI stops a job by signalling the container's first process, which must be the host.
    for process in processes:
        while "acme_explore" not in psutil.Process(process.pid).cmdline():
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
    assert [process.wait(200) for process in processes] == [0, 0]
    assert summary(out)["status"] == "finished"
