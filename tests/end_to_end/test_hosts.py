"""Runs over several hosts, which share no run folder and no prior data."""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path

import pytest
from helpers import (
    CORRIDOR,
    ENDLESS,
    HOSTILE,
    ONLINE,
    REACH,
    SUPPORT,
    LiveRun,
    assert_each_step_counts_once,
    newest_checkpoint,
    require_root_and,
    rows,
    saved_step,
    summary,
    write_cluster,
)
from hosts import sh, start_sshd

import acme_explore
from acme_explore.runtime.network.keys import run_key

PROGRAM = Path(sys.executable).with_name("acme-explore")
LEARNER = {"nodes": ["reverb", "learner"]}


def node(network, cluster, host, *arguments, source=CORRIDOR, prefix=()):
    options = "--cluster", cluster, "--host", host
    out = network.private / "run"
    return LiveRun(
        out, *arguments, *options, command=("node", source), on=[*network.on(host), *prefix]
    )


def ssh_cluster(network, workdir=SUPPORT, **hosts):
    options = start_sshd(network, hosts)
    settings = {"command": PROGRAM, "workdir": workdir, "ssh_options": options}
    return write_cluster(network.folder, network.placed(**hosts), **settings)


def over_ssh(network, cluster, source, *arguments, name="run"):
    command, out = ("launch", "ssh", source, "--cluster", cluster), network.private / name
    return LiveRun(out, *arguments, command=command, on=network.on("desk"))


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_three_hosts_learn_over_ssh_as_one_does(network):
    workdir = network.folder / HOSTILE
    workdir.mkdir()
    hosts = {"head": LEARNER, "b": {"actors": 1}, "c": {"nodes": ["labelers"], "actors": 1}}
    cluster = ssh_cluster(network, workdir, **hosts)
    settings = "seed=0", "max_steps=5000"
    with over_ssh(network, cluster, "pendulum", *settings, name=HOSTILE) as remote:
        assert remote.finish(within=500) == 0, remote.stderr
    with LiveRun(network.folder / "local", *settings, command=("train", "pendulum")) as local:
        assert local.finish() == 0

    returns = [[round(r["return"]) for r in rows(run.out, "evaluation")] for run in (remote, local)]
    print(f"\nthree hosts {returns[0]}, one host {returns[1]}")
    assert returns[0][-1] > -300 and abs(returns[0][-1] - returns[1][-1]) < 100
    assert summary(remote.out)["critic_updates"] == summary(local.out)["critic_updates"]
    assert rows(remote.out, "rnd") and rows(remote.out, "reward_model")
    assert all("Started." in remote.log(name) for name in ("actor_b_0", "actor_c_0", "rnd"))
    assert not list(network.folder.rglob("pwned"))


@pytest.mark.faults
def test_ssh_brings_back_a_lost_host_and_leaves_nothing_when_it_is_killed(network):
    workdir = network.folder / HOSTILE
    workdir.symlink_to(SUPPORT)
    cluster = ssh_cluster(network, workdir, head=LEARNER, b={"nodes": ["labelers"], "actors": 1})
    daemons = {host: network.processes(host) for host in ("head", "b")}
    with over_ssh(network, cluster, CORRIDOR, ENDLESS, name=HOSTILE) as run:
        saved = run.wait_for_checkpoint()
        process_list = sh("ps", "-A", "-ww", "e")
        assert "--watch-input" in process_list and run_key(HOSTILE) not in process_list
        for pid in set(network.processes("b")) - set(daemons["b"]):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        run.wait_for(lambda: "Lost host_b" in run.log("launcher"), within=60)
        run.wait_for_checkpoint(after=max(saved, saved_step(run.out)) + 300)
        run.process.kill()
        deadline = time.monotonic() + 60
        while any(set(network.processes(host)) - set(own) for host, own in daemons.items()):
            assert time.monotonic() < deadline
            time.sleep(0.5)
    assert summary(run.out)["status"] == "interrupted"
    assert_each_step_counts_once(run.out)
    # The labelers resumed from the checkpoint, although their host cannot read that file.
    last = newest_checkpoint(run.out)
    assert last.states["reward_model"]["steps"] >= last.trained_steps["reward_model"] - 200
    assert [row["env_steps"] for row in rows(run.out, "rnd")].count(300) == 1
    assert not list(network.folder.rglob("pwned"))


@pytest.mark.faults
def test_ssh_names_a_host_that_it_cannot_use_before_any_starts(network):
    cluster = ssh_cluster(network, network.private / "absent", head=LEARNER | {"actors": 1})
    with over_ssh(network, cluster, CORRIDOR) as run:
        assert run.finish(within=30) == 2
    assert "Cannot run acme-explore on 'head'" in run.stderr and not run.out.exists()


@pytest.mark.faults
def test_a_partition_of_twenty_seconds_is_survived(network):
    hosts = network.placed(head=LEARNER, b={"nodes": ["labelers", "evaluator"], "actors": 1})
    cluster = write_cluster(network.folder, hosts)
    with (
        node(network, cluster, "b", ENDLESS) as other,
        node(network, cluster, "head", ENDLESS) as run,
    ):
        run.wait_for_checkpoint()
        network.set_cable("b", "down")
        time.sleep(10)
        stalled = saved_step(run.out)
        time.sleep(10)
        assert saved_step(run.out) == stalled
        network.set_cable("b", "up")
        run.wait_for(lambda: saved_step(run.out) > stalled or rows(run.out, "restart"), within=60)
        run.wait_for_checkpoint(after=stalled + 600)
        other.process.terminate()  # As a scheduler signals every host.
        run.stop()
        assert other.finish(within=30) == 143
    assert_each_step_counts_once(run.out)


@pytest.mark.faults
def test_actors_join_and_leave_and_strangers_are_refused(network):
    cluster = write_cluster(network.folder, network.placed(head=LEARNER, b={"actors": 1}))
    trigger = network.folder / "trigger"
    settings = ENDLESS, ONLINE, "env_kwargs.trouble=raise", f"env_kwargs.trouble_file={trigger}"
    settings += ("eval_every=1e6",)
    with node(network, cluster, "head", *settings) as run:
        other_user = "env", f"ACME_EXPLORE_SECRETS={network.folder / 'secrets'}"
        with node(network, cluster, "b", *settings, "seed=7", prefix=other_user) as stranger:
            assert stranger.process.wait(120) == 2
            refusal = stranger.process.communicate()[1]
            assert "has another key" in refusal and "seed" not in refusal
        assert "'b'" not in run.log("launcher")
        assert network.ports("head") == [f"{network.address('head')}:7300"]
        with node(network, cluster, "b", *settings, "seed=7") as stranger:
            assert stranger.process.wait(120) == 2
            assert "seed is 7 here and 0 there" in stranger.process.communicate()[1]
        run.wait_for(lambda: "'b' cannot join" in run.log("launcher"))

        with node(network, cluster, "b", *settings) as first:
            saved = run.wait_for_checkpoint()
            assert network.stranger_at(7300) == "b''" and not network.ports("b")
            run.wait_for_checkpoint(after=saved)
            first.process.terminate()
            assert first.process.wait(20) == 143
        run.wait_for(lambda: "host_b is gone" in run.log("launcher"), within=20)

        with node(network, cluster, "new", *settings, "--actors", 1) as second:
            # The last host's steps may be saved only now, so a checkpoint shows nothing yet.
            run.wait_for(lambda: "Started." in run.log("actor_new_0"))
            run.wait_for_checkpoint(after=saved_step(run.out) + 300)
            os.kill(run.pid("actor_new_0"), signal.SIGKILL)
            run.wait_for(lambda: run.log("actor_new_0").count("Started.") == 2)
            trigger.touch()
            assert run.finish(within=60) == 1 and second.finish(within=30) == 1
    assert "Node 'actor_new_0'" in run.stderr and "the corridor caved in" in run.stderr


@pytest.mark.faults
def test_hosts_end_by_themselves_when_the_head_is_killed(network):
    cluster = write_cluster(network.folder, network.placed(head=LEARNER, b={"actors": 1}))
    settings = ENDLESS, ONLINE, "stall_timeout=15"
    with node(network, cluster, "b", *settings) as other:
        with node(network, cluster, "head", *settings) as run:
            run.wait_for_checkpoint()
        assert other.finish(within=60) == 1
    assert "has not answered" in other.stderr and not network.processes("b")


@pytest.mark.faults
def test_a_learner_on_two_hosts_learns_and_survives_the_loss_of_one(network):
    hosts = network.placed(head=LEARNER | {"actors": 1}, b={"nodes": ["learner"]})
    cluster = write_cluster(network.folder, hosts, trusted_network=True)
    with node(network, cluster, "b", ENDLESS), node(network, cluster, "head", ENDLESS) as run:
        run.wait_for_checkpoint()
        (coordinator,) = (port for port in network.ports("head") if port.endswith(":7301"))
        assert network.address("head") in coordinator
        os.kill(run.pid("learner_1"), signal.SIGKILL)
        run.wait_for(lambda: rows(run.out, "restart"), within=60)
        run.wait_for_checkpoint(after=max(900, saved_step(run.out) + 300))
        run.stop()
    assert "coordinator listens on port 7301" in run.stderr
    assert summary(run.out)["solved_step"]
    assert_each_step_counts_once(run.out)


@pytest.mark.parametrize(
    "words",
    [
        pytest.param(["method=omega"], marks=pytest.mark.slow),
        pytest.param(
            ["method=gail", "prior=scripted", "num_processes=2"], marks=pytest.mark.faults
        ),
    ],
)
def test_other_methods_run_with_a_learner_and_actors_on_two_hosts(network, words):
    hosts = network.placed(head=LEARNER | {"actors": 1}, b={"nodes": ["learner"], "actors": 1})
    cluster = write_cluster(network.folder, hosts, trusted_network=True)
    words = [*words, "max_steps=512"]
    with (
        node(network, cluster, "b", *words, source=REACH),
        node(network, cluster, "head", *words, source=REACH) as run,
    ):
        assert run.finish() == 0, run.stderr
    assert summary(run.out)["critic_updates"] == (312 if "method=omega" in words else 32)


@pytest.mark.parametrize(
    "word",
    [
        pytest.param("--launch=local_mp", marks=pytest.mark.faults),
        pytest.param("--launch=local_mt", marks=pytest.mark.slow),
        pytest.param("private_network=true", marks=pytest.mark.slow),
    ],
)
def test_a_run_on_one_host_opens_no_port_at_any_time(network, word):
    with LiveRun(network.folder / "run", ENDLESS, ONLINE, word, on=network.on("head")) as run:
        run.wait_for(lambda: network.ports("head") or saved_step(run.out))
        assert not network.ports("head")
        actor = run.pid("nodes" if "local_mt" in word else "actor_0")
        assert (str(actor) in network.processes("head")) == ("private" not in word)
        run.stop()


@pytest.mark.faults
def test_the_firewall_rule_admits_only_the_cluster(network):
    require_root_and("nft")
    cluster = write_cluster(network.folder, network.placed(head=LEARNER, b={"actors": 1}))
    with node(network, cluster, "head", ONLINE) as run:
        run.wait_for(lambda: network.can_connect("stranger", network.address("head"), 7300))
        for _ in range(2):
            sh(*network.on("head"), "nft", "-f", "-", input=acme_explore.firewall(cluster))
        assert not network.can_connect("stranger", network.address("head"), 7300)
        with node(network, cluster, "b", ONLINE) as other:
            assert run.finish() == 0 and other.finish(within=30) == 0
