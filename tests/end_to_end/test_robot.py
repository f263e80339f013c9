"""Runs under `control_hz`, on a robot that writes down what is done to it.

How punctual the steps are is a speed, which `launch/experiments/punctuality.py` measures. These
tests check that steps go on while the learner cannot answer, and that none is lost.
"""

import os
import signal

import numpy as np
import pytest
import robots
from helpers import (
    CORRIDOR,
    ENDLESS,
    IMITATE,
    REACH,
    STUDIO,
    LiveRun,
    assert_metrics_are_documented,
    newest_checkpoint,
    rows,
    summary,
    write_cluster,
)

import acme_explore
from acme_explore.cli.main import main
from acme_explore.data.source import no_progress
from acme_explore.runtime.prepare import Request, prepare
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.runtime.storage.run_folder import RunFolder

HZ = 100


@pytest.fixture
def logs(tmp_path):
    return robots.write_episodes(tmp_path / "logs.npy", robots.corridor_episodes(20))


@pytest.fixture
def diary(tmp_path):
    return tmp_path / "diary"


@pytest.fixture
def robot(diary):
    """The settings of a robot that learns without prior data and is never evaluated."""
    settings = f"env_kwargs.diary={diary}", f"control_hz={HZ}", "eval_episodes=0"
    return "env=robots:Robot", "method=online", *settings


def steps_taken(diary):
    return len(robots.read_diary(diary, "step"))


def stored(run, column):
    chunks = read_chunks(run, newest_checkpoint(run).log_position)
    return np.concatenate([getattr(chunk, column)[:-1] for chunk in chunks])


def assert_every_step_is_stored(run, diary):
    taken = [entry["action"] for entry in robots.read_diary(diary, "step")]
    np.testing.assert_allclose(stored(run, "action")[:, 0], taken, atol=1e-6)


def assert_one_environment(diary, launches=1):
    calls = robots.calls(diary)
    assert [call for call in calls if call in ("made", "closed")] == ["made", "closed"] * launches
    assert (
        calls[-1] == "closed" and len({e["process"] for e in robots.read_diary(diary)}) == launches
    )


@pytest.mark.runs
def test_fit_trains_evaluates_and_exports_with_one_environment_and_its_operator(
    logs, diary, tmp_path
):
    arm = robots.Robot(diary, helps=True)
    settings = {"control_hz": HZ, "bc_coeff": 1.0, "prior_episodes": 1, "max_action_change": 2}
    run = acme_explore.fit(arm, logs, settings=CORRIDOR, out=tmp_path / "run", **settings)
    policy, _ = run.policy, run.export(tmp_path / "policy.npz")
    acme_explore.export_data(run.path, out=tmp_path / "dataset")
    assert "Interventions" in run.report().read_text()

    assert_one_environment(diary)
    assert_metrics_are_documented(run.path)
    steps, evaluations = robots.read_diary(diary, "step"), run.evaluations
    assert [row["env_steps"] for row in evaluations] == [200, 400, 600]
    assert len(steps) == 600 + round(sum(5 * row["episode_length"] for row in evaluations))
    assert steps[-1]["began"] - steps[0]["began"] > 0.99 * (len(steps) - 1) / HZ
    assert all(row["success"] == 0 and row["helped_episodes"] == 5 for row in evaluations)

    intervened = stored(run.path, "intervened")
    assert (stored(run.path, "action")[intervened] == robots.OPERATORS_ACTION).all()
    assert 0.15 < run.summary["intervention_share"] == intervened.mean()
    assert rows(run.path, "episode")[0]["intervention_share"] > 0
    # The prior is one random episode, so a policy that clones it has this from the operator.
    assert abs(policy([0.4]) - robots.OPERATORS_ACTION) < 0.2
    assert not list(run.path.glob("robot/*/step_*")) and not (run.path / "robot/in_use").exists()


@pytest.mark.faults
def test_the_robot_outlives_a_frozen_and_a_killed_learner_and_loses_no_step(robot, diary, tmp_path):
    with LiveRun(tmp_path / "run", *robot, ENDLESS, "max_restarts=1") as run:
        saved = run.wait_for_checkpoint()
        os.kill(first := run.pid("learner"), signal.SIGSTOP)
        frozen_at = steps_taken(diary)
        run.wait_for(lambda: steps_taken(diary) > frozen_at + 200)
        os.kill(first, signal.SIGKILL)
        run.wait_for_checkpoint(after=max(saved, frozen_at) + 200)
        os.kill(run.pid("learner"), signal.SIGKILL)
        assert run.finish() == 1 and "max_restarts=1" in run.stderr
    assert_one_environment(diary)
    assert robots.read_diary(diary, "step")[-1]["ends"] and not (run.out / "robot/in_use").exists()

    before = steps_taken(diary)
    with LiveRun(run.out, "--resume", f"max_steps={before + 50}") as resumed:
        assert resumed.finish() == 0, resumed.stderr
    assert_one_environment(diary, launches=2)
    assert_every_step_is_stored(run.out, diary)
    assert summary(run.out)["env_steps"] == before + 50 and summary(run.out)["restarts"] == 1


@pytest.mark.parametrize(
    "trouble",
    [pytest.param("raise", marks=pytest.mark.faults), pytest.param("hang", marks=pytest.mark.slow)],
)
def test_a_lost_environment_is_closed_and_not_reset_without_leave(robot, diary, tmp_path, trouble):
    words = *robot, f"env_kwargs.trouble={trouble}", "env_kwargs.trouble_at=130", "stall_timeout=5"
    with LiveRun(tmp_path / "run", *words) as run:
        assert run.finish() == 1 and "Node 'robot' failed" in run.stderr
    assert_one_environment(diary)
    assert steps_taken(diary) == 129
    assert_every_step_is_stored(run.out, diary)

    calls = robots.calls(diary)
    with pytest.raises(acme_explore.InputError, match="Check that this is safe"):
        acme_explore.train(CORRIDOR, out=run.out, resume="auto")
    assert robots.calls(diary) == calls
    with LiveRun(run.out, "--resume", "max_steps=200") as resumed:
        assert resumed.finish() == 0, resumed.stderr
    assert_every_step_is_stored(run.out, diary)


@pytest.mark.faults
def test_a_partition_costs_no_step_and_a_signal_stops_both_hosts(network, robot, diary):
    hosts = network.placed(head={"nodes": ["learner"]}, arm={"actors": 1})
    cluster, out = write_cluster(network.folder, hosts), network.private / "run"

    def node(host):
        words = *robot, ENDLESS, "--cluster", cluster, "--host", host
        return LiveRun(out, *words, command=("node", CORRIDOR), on=network.on(host))

    with node("head") as head, node("arm") as arm:
        head.wait_for_checkpoint()
        assert network.ports("head") == [f"{network.address('head')}:7300"]
        assert network.stranger_at(7300) == "b''" and not network.ports("arm")
        network.set_cable("arm", "down")
        cut_at = steps_taken(diary)
        arm.wait_for(lambda: steps_taken(diary) > cut_at + 20 * HZ)
        assert newest_checkpoint(out).env_steps < cut_at + HZ
        network.set_cable("arm", "up")
        head.wait_for_checkpoint(after=cut_at + 20 * HZ)
        arm.process.terminate()
        assert (head.finish(), arm.finish()) == (130, 143), (head.stderr, arm.stderr)
    assert_one_environment(diary)
    assert_every_step_is_stored(out, diary)
    began = np.array([entry["began"] for entry in robots.read_diary(diary, "step")])
    print(f"\nThe longest time between two steps was {1000 * np.diff(began).max():.1f} ms.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "overrides"),
    [
        (STUDIO, {}),
        (REACH, {"goal_radius": 0.1, "max_episode_steps": 10, "max_action_change": 0.5}),
        (IMITATE, {"method": "bc", "max_steps": 2}),
        ("pointmaze-umaze", {"method": "supe_counts", "max_steps": 1200, "max_episode_steps": 50}),
    ],
)
def test_other_methods_and_images_run_at_a_fixed_rate(tmp_path, source, overrides):
    if source in (STUDIO, IMITATE):
        acme_explore.generate_data(source, out=tmp_path / "logs", steps=300, workers=1)
        overrides = overrides | {"prior": str(tmp_path / "logs")}
    settings = overrides | {"control_hz": 200, "eval_episodes": 1, "has_operator": False}
    summary = acme_explore.train(source, settings, out=tmp_path / "run")
    assert summary["critic_updates"] and summary["final_return"] is not None


@pytest.mark.slow
def test_a_labeled_robots_run_is_finetuned_with_the_tasks_own_rewards(tmp_path):
    settings = {"control_hz": 200, "eval_episodes": 0, "max_steps": 50, "max_episode_steps": 50}
    settings |= {"prior_steps": 1000, "prior_successes": [0]}
    acme_explore.train("pointmaze-umaze", settings, out=tmp_path / "first")
    second = acme_explore.finetune(tmp_path / "first", out=tmp_path / "second", afresh=True)
    assert second["env_steps"] == 50


@pytest.mark.parametrize(
    ("words", "message", "calls"),
    [
        (["method=explore"], "would run more copies", ["made", "closed"]),
        (["method=explore", "prior=missing.npz"], "missing.npz", ["made", "closed"]),
        (["method=supe"], "has_operator=false", ["made", "closed"]),
        (["method=online", "prior=null"], "set max_action_change", ["made", "closed"]),
        (["method=gail"], "off-policy", ["made", "closed"]),
        (["labelers=nodes"], "Remove labelers=nodes", []),
        (["--seeds", "0,1", "--launch", "single"], "control_hz forbids", []),
    ],
)
def test_a_refused_run_never_moves_the_robot(robot, diary, tmp_path, capsys, words, message, calls):
    (file := tmp_path / "robot.yaml").write_text("{prior: random, method: explore}")
    settings = [word for word in robot if not (word.startswith("method") and "method" in words[0])]
    assert main(["train", str(file), *settings, *words, "--out", str(tmp_path / "run")]) == 2
    assert message in capsys.readouterr().err and robots.calls(diary) == calls


@pytest.mark.parametrize(
    "hosts",
    [
        {"head": {"nodes": ["learner"]}, "arm": {"actors": 2}},
        {"head": {"nodes": ["learner", "evaluator"]}, "arm": {"actors": 1}},
        {"head": {"nodes": ["learner"]}, "arm": {"actors": 1}, "other": {"nodes": ["labelers"]}},
    ],
)
def test_a_cluster_with_more_than_a_learner_and_a_robot_is_refused(tmp_path, hosts):
    cluster = write_cluster(tmp_path, hosts)
    with pytest.raises(acme_explore.InputError, match="actors: 1"):
        acme_explore.node(CORRIDOR, {"control_hz": 10}, cluster=cluster, host="head", out=tmp_path)


def test_a_run_without_evaluation(train):
    run = train(eval_episodes=0, max_steps=200, method="online")
    assert summary(run)["status"] == "finished" and not rows(run, "evaluation")
    assert acme_explore.evaluate(run)["episodes"] == 10


def test_a_simulators_run_does_not_ask_a_robot_for_random_steps(finished_run, tmp_path):
    robot = {"control_hz": 10, "method": "online", "prior": None}
    with pytest.raises(acme_explore.InputError, match="would explore at random"):
        acme_explore.train(finished_run / "config.yaml", robot, out=tmp_path / "run")


@pytest.mark.launchpad
def test_a_users_own_loop_gets_no_robot(diary):
    robot = {"env": "robots:Robot", "env_kwargs": {"diary": str(diary)}, "control_hz": 10}
    with pytest.raises(acme_explore.InputError, match="Your own loop"):
        acme_explore.make_environment(CORRIDOR, robot)
    with pytest.raises(acme_explore.InputError, match="no limits on its actions"):
        acme_explore.make_learner(CORRIDOR, robot)
    assert not robots.calls(diary)


def test_a_method_without_prior_data_still_takes_a_robots_limits_from_it(tmp_path):
    logs = robots.write_episodes(tmp_path / "logs.npy", robots.arm_episodes(steps=40))
    values = {"env": "robots:Arm", "method": "online", "control_hz": 10, "max_episode_steps": 9}
    request = Request(
        "fit", {}, RunFolder(tmp_path), "single", False, values=values | {"prior": logs}
    )
    prepared = prepare(request, no_progress)
    assert prepared.experiment.limits["pose_distance"][:2] == pytest.approx(4, abs=0.01)
    assert prepared.recorded and not prepared.prior


def test_a_robot_checkpoints_every_minute_unless_told_otherwise(diary, tmp_path):
    values = {"env": "robots:Robot", "env_kwargs": {"diary": str(diary)}, "method": "online"}
    values |= {"control_hz": 10, "max_action_change": 0.1}
    for overrides, steps in ({}, 600), ({"checkpoint_every": 10_000}, 10_000):
        request = Request("fit", overrides, RunFolder(tmp_path), "single", False, values=values)
        assert prepare(request, no_progress).experiment.config.run.checkpoint_every == steps
