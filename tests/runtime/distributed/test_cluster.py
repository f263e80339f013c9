"""`node` and `launch`: what they refuse, and what they generate for each engine."""

import json
import os
import socket
import subprocess
import sys

import kubernetes_validate
import pytest
import yaml
from helpers import CORRIDOR, HOSTILE, ROOT, run_python, write_cluster

import acme_explore
from acme_explore.runtime.distributed.cluster.job import Job

EXAMPLES = ROOT / "launch/clusters"
HEAD = {"nodes": ["learner"]}
HOSTS = {"head": HEAD, "b": {"actors": 2, "environment": {"NOTE": HOSTILE}}}
SETTINGS = {"prior": HOSTILE, "env_kwargs": {HOSTILE: f"{HOSTILE}\nEND\n$(HOME)"}}


@pytest.mark.parametrize(
    ("host", "settings", "message"),
    [
        ("haed", {}, "Did you mean 'head'"),
        ("head", {"actors": 3}, "Set `actors` on the hosts"),
        ("head", {"private_network": True}, "shut out"),
        ("head", {"method": "online"}, "is in use"),
    ],
)
def test_a_bad_node_is_refused(tmp_path, host, settings, message):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        cluster = write_cluster(tmp_path, HOSTS, port=taken.getsockname()[1])
        with pytest.raises(acme_explore.InputError, match=message):
            acme_explore.node(CORRIDOR, settings, cluster=cluster, host=host, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def assert_arrives_unchanged(arguments, out):
    job = Job.decode(arguments[arguments.index("--job") + 1])
    assert (job.overrides, job.out) == (SETTINGS, out)
    assert job.cluster.hosts["b"].environment == {"NOTE": HOSTILE}
    assert job.config("b").agent.hidden_dims == (16, 16)


@pytest.mark.parametrize("engine", ["ssh", "slurm"])
def test_text_stays_text_through_every_shell(tmp_path, engine):
    workdir, tools = tmp_path / HOSTILE, tmp_path / "tools"
    for folder in workdir, tools:
        folder.mkdir()
    record = f"import json, sys; open('{tmp_path}/calls', 'a').write(json.dumps(sys.argv) + '\\n')"
    for path, text in {
        workdir / HOSTILE: f"#!{sys.executable}\n{record}; import time; time.sleep(1)",
        tools / "ssh": '#!/bin/bash\nexec sh -c "${@: -1}"',
        tools / "sbatch": '#!/bin/bash\nSLURM_JOB_ID=1 exec bash -c "$(cat)"',
        tools / "srun": '#!/bin/bash\nexec "${@:3}"',
    }.items():
        path.write_text(text)
        path.chmod(0o755)
    cluster = write_cluster(tmp_path, HOSTS, workdir=workdir, command=workdir / HOSTILE)
    script = acme_explore.launch(
        engine, CORRIDOR, SETTINGS, cluster=cluster, out=HOSTILE, dry_run=True
    )
    variables = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
    subprocess.run(["bash"], input=script, text=True, env=variables, cwd=tmp_path, check=True)

    calls = list(map(json.loads, (tmp_path / "calls").read_text().splitlines()))
    assert sorted(call[call.index("--host") + 1] for call in calls) == ["b", "head"]
    for call in calls:
        assert_arrives_unchanged(call, HOSTILE)
    assert not list(tmp_path.rglob("pwned"))


def manifests(cluster, settings, out="runs/a"):
    text = acme_explore.launch(
        "kubernetes", CORRIDOR, settings, cluster=cluster, out=out, dry_run=True
    )
    documents = list(yaml.safe_load_all(text))  # YAML 1.1, as for kubectl.
    for document in documents:
        kubernetes_validate.validate(document, "1.31", strict=True)
        assert len(document["metadata"]["name"]) <= 63
    return [each["spec"]["template"]["spec"] for each in documents if each["kind"] == "Job"]


@pytest.mark.parametrize(
    ("example", "devices", "limits"),
    [
        ("k8s-gpu", 1, [{"nvidia.com/gpu": "1"}, {}]),
        ("k8s-tpu", 4, [{"google.com/tpu": "4"}, {"google.com/tpu": "4"}, {}]),
    ],
)
def test_kubernetes_manifests_meet_the_schema(example, devices, limits):
    pods = manifests(EXAMPLES / f"{example}.yaml", {"learner_devices": devices})
    assert [pod["containers"][0]["resources"]["limits"] for pod in pods] == limits
    job = Job.decode(pods[-1]["containers"][0]["args"][-1])
    assert job.cluster.endpoint() == f"{pods[0]['hostname']}.{pods[0]['subdomain']}:7300"
    assert job.resume == "auto" and ["volumes" in pod for pod in pods].count(True) == 1


def test_text_stays_text_in_kubernetes(tmp_path):
    hosts = HOSTS | {"head": HEAD | {"node_selector": {"a": "on", "b": "1e3", "c": "010"}}}
    cluster = write_cluster(tmp_path, hosts, image="i", volume_claim="no")
    head, other = manifests(cluster, SETTINGS, out=HOSTILE * 3)
    assert head["nodeSelector"] == hosts["head"]["node_selector"]
    assert "$" not in "".join(other["containers"][0]["args"])
    assert_arrives_unchanged(other["containers"][0]["args"], HOSTILE * 3)


@pytest.mark.parametrize(
    ("engine", "example", "out", "message"),
    [
        ("kubernetes", "lab", "a", "needs image and volume_claim"),
        ("kubernetes", "k8s-gpu", "/tmp/a", "would vanish"),
        ("vertex", "vertex", "a", "/gcs/BUCKET"),
        ("vertex", "k8s-gpu", "/gcs/a/b", "Set its `accelerator`"),
        ("vertex", "k8s-tpu", "/gcs/a/b", "cannot reach TPU"),
    ],
)
def test_an_engine_refuses_what_it_cannot_run(engine, example, out, message):
    with pytest.raises(acme_explore.InputError, match=message):
        acme_explore.launch(
            engine, "pendulum", cluster=EXAMPLES / f"{example}.yaml", out=out, dry_run=True
        )


@pytest.mark.parametrize(
    ("script", "example"),
    [("ssh_hosts", "lab"), ("slurm", "slurm"), ("k8s", "k8s-gpu"), ("vertex_ai", "vertex")],
)
def test_the_launch_scripts_run_their_examples(script, example):
    options = "--cluster", EXAMPLES / f"{example}.yaml", "--dry-run", "--out"
    out = "/gcs/bucket/a" if example == "vertex" else "runs/a"
    result = run_python(ROOT / f"launch/{script}.py", "pendulum", *options, out)
    assert result.returncode == 0 and "--job" in result.stdout, result.stderr
