"""Launchpad's Vertex AI launch type, without a cloud."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from helpers import HOSTILE, ROOT, SUPPORT, run_python, summary, write_cluster

pytestmark = pytest.mark.faults


def worker_pools(cluster, out, folder):
    result = run_python("vertex_offline.py", cluster, out, folder, cwd=SUPPORT)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])["worker_pool_specs"]


def test_the_example_makes_a_request_that_the_client_library_accepts(tmp_path):
    head, actors = worker_pools(ROOT / "launch/clusters/vertex.yaml", "run", tmp_path)
    assert (head["replica_count"], actors["replica_count"]) == ("1", "2")
    assert head["machine_spec"]["accelerator_type"] == "NVIDIA_TESLA_T4"
    assert [pool["machine_spec"]["accelerator_count"] for pool in (head, actors)] == [1, 0]
    assert "jax[cuda12]==" in (tmp_path / "0/requirements.txt").read_text()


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
    entry = sys.executable, "-m", "process_entry", "--data_file=job.pkl"
    processes = [
        subprocess.Popen(
            [*network.on(host), *entry], cwd=tmp_path / str(n), env=os.environ | variables
        )
        for n, host in enumerate(order)
    ]
    assert [process.wait(200) for process in processes] == [0, 0]
    assert summary(out)["status"] == "finished"
