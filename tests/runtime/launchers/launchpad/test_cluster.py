"""`node` and `launch`: what they refuse, and what they generate for each engine."""

import base64
import contextlib
import dataclasses
import io
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import types
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from helpers import CORRIDOR, HOSTILE, ROOT, run_python, write_cluster

import acme_explore
from acme_explore.cli.main import main
from acme_explore.report.display import Display
from acme_explore.runtime.launchers.launchpad.cluster import kubernetes
from acme_explore.runtime.launchers.launchpad.cluster.job import Job, QueueTimeout
from acme_explore.utils import privacy

EXAMPLES = ROOT / "launch/clusters"
HEAD = {"nodes": ["learner"], "address": "127.0.0.1", "device": "cpu"}
HOSTS = {"head": HEAD, "b": {"actors": 2, "environment": {"NOTE": HOSTILE}}}
SETTINGS = {"prior": HOSTILE, "env_kwargs": {HOSTILE: f"{HOSTILE}\nEND\n$(HOME)"}}


@pytest.mark.parametrize(
    ("host", "settings", "message"),
    [
        ("haed", {}, "Did you mean 'head'"),
        ("head", {"actors": 3}, "Set `actors` on the hosts"),
        ("head", {"method": "online"}, "is in use"),
    ],
)
def test_a_bad_node_is_refused(tmp_path, host, settings, message):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        cluster = write_cluster(tmp_path, HOSTS, port=taken.getsockname()[1])
        with pytest.raises(acme_explore.InputError, match=message):
            acme_explore.node(CORRIDOR, settings, cluster=cluster, host=host, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("settings", "trusted", "message"),
    [({}, False, "trusted_network: true"), ({"private_network": True}, True, "would part")],
)
def test_a_learner_on_two_hosts_needs_a_trusted_network(tmp_path, settings, trusted, message):
    cluster = write_cluster(tmp_path, HOSTS | {"second": HEAD}, trusted_network=trusted)
    options = {"cluster": cluster, "out": tmp_path / "run"}
    with pytest.raises(acme_explore.InputError, match=message):
        acme_explore.node(CORRIDOR, settings, host="second", **options)
    with pytest.raises(acme_explore.InputError, match=message):
        acme_explore.launch("ssh", CORRIDOR, settings, dry_run=True, **options)


@pytest.mark.parametrize("engine", ["ssh", "slurm", "kubernetes", "vertex"])
def test_no_engine_shows_a_key_or_a_password(tmp_path, engine):
    (source := tmp_path / "a.yaml").write_text("{env: Pendulum-v1, env_kwargs: {a: made-up-1}}")
    hosts = HOSTS | {"b": {"actors": 1, "environment": {"TOKEN": "made-up-2"}}}
    cluster = write_cluster(tmp_path, hosts, image="i", volume_claim="v")
    options = {"cluster": cluster, "out": "/gcs/a/b" if engine == "vertex" else "b"}
    settings = {"env_kwargs.b": "made-up-3"}
    text = acme_explore.launch(engine, source, settings, dry_run=True, **options)
    key = Job.of(source, settings, resume=False, **options).key
    encoded_start = base64.b64encode(b'{"format_version"').decode()[:20]
    secrets = "made-up", key, privacy.user_key().hex(), encoded_start
    assert "--job" in text and not any(secret in text for secret in secrets)


def assert_arrives_unchanged(line, out):
    job = Job.decode(line)
    assert (job.overrides, job.out) == (SETTINGS, out)
    assert job.cluster.hosts["b"].environment == {"NOTE": HOSTILE}
    assert job.config("b").agent.hidden_dims == (16, 16)


@pytest.mark.parametrize("engine", ["ssh", "slurm"])
def test_text_stays_text_through_every_shell(tmp_path, engine):
    workdir, tools = tmp_path / HOSTILE, tmp_path / "tools"
    for folder in workdir, tools:
        folder.mkdir()
    record = f"""import json, sys
file = sys.argv[sys.argv.index("--job") + 1]
line = (sys.stdin if file == "-" else open(file)).read()
open('{tmp_path}/calls', 'a').write(json.dumps([*sys.argv, line]) + '\\n')
"""
    for path, text in {
        workdir / HOSTILE: f"#!{sys.executable}\n{record}import time; time.sleep(1)",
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
        assert_arrives_unchanged(call[-1], HOSTILE)
    assert not list(tmp_path.rglob("pwned"))


def secret_of(text):
    """Returns the Secret that a dry run names in its first line."""
    return yaml.safe_load(
        Path(shlex.split(text.partition("--filename")[2].split("\n")[0])[0]).read_text()
    )


def manifests(cluster, settings, out="runs/a"):
    """Returns the pods, and the line that each finds in its Secret."""
    text = acme_explore.launch(
        "kubernetes", CORRIDOR, settings, cluster=cluster, out=out, dry_run=True
    )
    secret = secret_of(text)
    documents = [secret, *yaml.safe_load_all(text)]  # YAML 1.1, as for kubectl.
    for document in documents:
        kubernetes_validate.validate(document, "1.31", strict=True)
        assert len(document["metadata"]["name"]) <= 63
    pods = [each["spec"]["template"]["spec"] for each in documents if each["kind"] == "Job"]
    for pod in pods:
        folder, name = os.path.split(pod["containers"][0]["args"][-1])
        assert mounts(pod)[folder]["secret"]["secretName"] == secret["metadata"]["name"]
    return pods, base64.b64decode(secret["data"][name])


def mounts(pod):
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    return {m["mountPath"]: volumes[m["name"]] for m in pod["containers"][0]["volumeMounts"]}


@pytest.mark.parametrize(
    ("example", "devices", "limits"),
    [
        ("k8s-gpu", 1, [{"nvidia.com/gpu": "1"}, {}]),
        ("k8s-tpu", 4, [{"google.com/tpu": "4"}, {"google.com/tpu": "4"}, {}]),
    ],
)
def test_kubernetes_manifests_meet_the_schema(example, devices, limits):
    pods, line = manifests(EXAMPLES / f"{example}.yaml", {"learner_devices": devices})
    assert [pod["containers"][0]["resources"]["limits"] for pod in pods] == limits
    job = Job.decode(line)
    assert job.cluster.endpoint() == f"{pods[0]['hostname']}.{pods[0]['subdomain']}:7300"
    assert job.resume == "auto" and ["/data" in mounts(pod) for pod in pods].count(True) == 1
    shared_memory = [mounts(pod).get("/dev/shm", {}).get("emptyDir") for pod in pods]
    assert shared_memory == [{"medium": "Memory"} if wanted else None for wanted in limits]


def test_the_heads_cache_is_on_its_volume(tmp_path):
    cluster = write_cluster(tmp_path, HOSTS, image="i", volume_claim="v", workdir="/mnt/$(A)")
    pods, _ = manifests(cluster, {})
    head, other = (pod["containers"][0] for pod in pods)
    assert "persistentVolumeClaim" in mounts(pods[0])["/mnt/$(A)"] and not other["env"]
    cache = {"name": "ACME_EXPLORE_CACHE", "value": "/mnt/$$(A)/.cache/acme_explore"}
    assert head["env"] == [cache]


def test_a_pod_waits_for_a_queued_head_and_then_fails_its_job(tmp_path, monkeypatch, capfd):
    from acme_explore.runtime.launchers.launchpad.cluster import worker

    cluster = write_cluster(tmp_path, HOSTS, image="i", volume_claim="v", queue_timeout=3600)
    text = acme_explore.launch("kubernetes", CORRIDOR, cluster=cluster, out="a", dry_run=True)
    spec = list(yaml.safe_load_all(text))[-1]["spec"]
    naps, no_head = [], types.SimpleNamespace(contacts=0, manifest={}, close=lambda: None)
    monkeypatch.setattr(worker, "HostClient", lambda address: no_head)
    monkeypatch.setattr(worker, "time", types.SimpleNamespace(sleep=naps.append))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    (mounted := tmp_path / "job").write_bytes(base64.b64decode(secret_of(text)["data"]["job"]))
    code = main([*spec["template"]["spec"]["containers"][0]["args"][:-1], str(mounted)])
    assert sum(naps) == pytest.approx(3600, abs=1) and "queue_timeout" in capfd.readouterr().err
    (final,) = (rule for rule in spec["podFailurePolicy"]["rules"] if rule["action"] == "FailJob")
    assert code == 75 and code in final["onExitCodes"]["values"]


@pytest.mark.parametrize(
    ("started", "awaited"),
    [
        (["b", "c"], "gpu"),
        (["gpu"], "b"),  # No actor would run.
        (["gpu", "c"], None),  # `b` can join later.
    ],
)
def test_the_head_waits_for_the_pods_that_it_needs(tmp_path, monkeypatch, started, awaited):
    hosts = HOSTS | {"c": {"actors": 1}, "gpu": {"nodes": ["labelers"]}}
    job = Job.of(CORRIDOR, {}, write_cluster(tmp_path, hosts, queue_timeout=0.01), "a", "auto")
    monkeypatch.setattr(kubernetes, "_resolves", started.__contains__)
    monkeypatch.setattr(kubernetes, "_POLL_SECONDS", 0.01)
    if awaited:
        with pytest.raises(QueueTimeout, match=f"host_{awaited}"):
            kubernetes.wait_for_pods(job, Display(io.StringIO()))
        job = dataclasses.replace(job, cluster=dataclasses.replace(job.cluster, queue_timeout=600))
    # The pod starts as soon as the head has said that it waits.
    kubernetes.wait_for_pods(job, types.SimpleNamespace(say=lambda text: started.append(awaited)))
    assert started[-1] == (awaited or "c")


def test_the_image_is_sent_the_files_that_it_copies_and_no_others():
    copies = re.findall(r"^COPY (.*) \S+$", (ROOT / "launch/Dockerfile").read_text(), re.MULTILINE)
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    sent = {rule[1:] for rule in rules[rules.index("*") :] if rule.startswith("!")}
    assert sent == {"launch/Dockerfile", *" ".join(copies).split()}


def test_only_a_learner_on_several_hosts_does_without_the_compilation_cache(tmp_path):
    name = "JAX_ENABLE_COMPILATION_CACHE"

    def values(**more):
        job = Job.of(
            CORRIDOR, {}, write_cluster(tmp_path, HOSTS | more, trusted_network=True), "a", False
        )
        return [job.environment(host).get(name) for host in job.cluster.hosts]

    assert values() == [None, None]
    assert values(second=HEAD) == ["false", None, "false"]
    assert values(second=HEAD | {"environment": {name: 1}})[-1] == "1"


@pytest.mark.parametrize(
    ("engine", "head", "is_refused"),
    [
        *((engine, {}, engine != "ssh") for engine in ("ssh", "slurm", "kubernetes", "vertex")),
        ("slurm", {"device": "cpu"}, False),
        ("slurm", {"device": "gpu"}, False),
        ("slurm", {"sbatch": ["--gres=gpu:a100:1"]}, False),
        ("slurm", {"sbatch": ["--partition=gpu"]}, True),
    ],
)
def test_a_scheduler_refuses_to_leave_the_device_to_chance(tmp_path, engine, head, is_refused):
    hosts = HOSTS | {"head": {"nodes": ["learner"]} | head}
    cluster = write_cluster(tmp_path, hosts, image="i", volume_claim="v")
    out = "/gcs/a/b" if engine == "vertex" else "a"
    refusal = pytest.raises(acme_explore.InputError, match="device=auto")
    with refusal if is_refused else contextlib.nullcontext():
        assert "--job" in acme_explore.launch(
            engine, CORRIDOR, cluster=cluster, out=out, dry_run=True
        )


@pytest.mark.parametrize(("labelers", "gpus"), [(None, 1), ("nodes", 1), ("learner", 0)])
def test_labelers_get_a_gpu_only_as_nodes(tmp_path, labelers, gpus):
    settings = {"labelers": labelers, "labeler_device": "gpu"}
    job = Job.of(CORRIDOR, settings, write_cluster(tmp_path, HOSTS), "a", False)
    assert [job.accelerators(host)[1] for host in HOSTS] == [gpus, 0]


def test_text_stays_text_in_kubernetes(tmp_path):
    hosts = HOSTS | {"head": HEAD | {"node_selector": {"a": "on", "b": "1e3", "c": "010"}}}
    cluster = write_cluster(tmp_path, hosts, image="i", volume_claim="no")
    (head, other), line = manifests(cluster, SETTINGS, out=HOSTILE * 3)
    assert head["nodeSelector"] == hosts["head"]["node_selector"]
    assert "$" not in "".join(other["containers"][0]["args"])
    assert_arrives_unchanged(line, HOSTILE * 3)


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
