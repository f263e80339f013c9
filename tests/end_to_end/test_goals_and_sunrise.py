"""Whole runs of the goal methods and SUNRISE.

They share a file because the tests of resuming, Reverb, seeds and devices take both as cases.
"""

import pytest
import toys
from helpers import (
    ENSEMBLE,
    REACH,
    SUPPORT,
    LiveRun,
    assert_resuming_changes_nothing,
    exported_successes,
    newest_checkpoint,
    rows,
    run_command,
    same_bits,
    summary,
    train_alone,
)
from pytest import approx

import acme_explore
from acme_explore.errors import InputError
from acme_explore.runtime.storage.bundle import EMBEDDINGS, read_samples

slow = pytest.mark.slow
SHORT = {"max_steps": 600, "eval_every": 300, "eval_episodes": 2}
EVERYTHING = {  # Turns on as many of the goal methods' optional parts as go together.
    "method": "omega_prior",
    "prioritized_mode": "mep",
    "epoch_len": 200,
    "max_episode_steps": 10,
    "reward_module": "intrinsic",
    "ag_curiosity": "randrnd",
    "optimize_every": 4,
}


@pytest.fixture(scope="module")
def omega(tmp_path_factory):
    return train_alone(
        REACH, tmp_path_factory.mktemp("omega") / "run", method="omega", eval_at_start=True
    )


def test_omega_learns_and_its_policy_exports(omega, tmp_path):
    evaluations = {row["env_steps"]: row["success"] for row in rows(omega, "evaluation")}
    assert list(evaluations) == [0, 1000, 2000]
    assert evaluations[0] < 0.2 and evaluations[2000] >= 0.8
    assert summary(omega)["critic_updates"] == 1800
    assert {"cutoff", "task_goal_share", "goal_entropy"} <= rows(omega, "learner")[-1].keys()
    assert acme_explore.evaluate(omega)["success"] == evaluations[2000]
    assert exported_successes(omega, toys.Reach(), tmp_path) >= 0.8


def test_own_goals_can_be_viewed_and_the_report_draws_them(omega, finished_run, tmp_path):
    own = acme_explore.evaluate(omega, own_goals=True)
    assert own["success"] > 0.5 and own["return"] != acme_explore.evaluate(omega)["return"]
    with pytest.raises(InputError, match="chooses no goals"):
        acme_explore.evaluate(finished_run, own_goals=True)
    samples = read_samples(omega, EMBEDDINGS)
    assert list(samples) == [1000, 2000] and samples[2000]["latest_pursued"].shape == (100, 2)
    figures = acme_explore.write_report([omega, finished_run], out=tmp_path / "r.html")["figures"]
    assert len(list(figures.glob("*-goals-*.png"))) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"alg": "dqn", "env": "toys:Grid", "method": "mega", "ag_curiosity": "minq"},
        pytest.param({"alg": "td3", "max_steps": 3000}, marks=slow),
        pytest.param({"alg": "sac", "entropy_coef": 0.02}, marks=slow),
        pytest.param({"env_kwargs": {"shape": "square"}}, marks=slow),
        pytest.param({"method": "her_prior", "offline_ratio": 1}, marks=slow),
    ],
    ids=str,
)
def test_each_goal_learner_learns(tmp_path, settings):
    run = train_alone(REACH, tmp_path / "run", **settings)
    env = toys.Grid() if "env" in settings else toys.Reach(**settings.get("env_kwargs", {}))
    assert summary(run)["final_success"] >= 0.8 and exported_successes(run, env, tmp_path) >= 0.75


@pytest.mark.parametrize(
    "method",
    [
        "sunrise",
        pytest.param("sac", marks=slow),
        pytest.param("sunrise_explore", marks=slow),
    ],
)
def test_each_ensemble_learns_and_can_be_evaluated_without_rewards(tmp_path, method):
    run = train_alone(ENSEMBLE, tmp_path / "run", method=method)
    assert summary(run)["final_success"] == 1 == exported_successes(run, toys.Corridor(), tmp_path)
    result = run_command("eval", run, "--env", "toys:Unrewarded")
    assert "success 100%, length" in result.stdout, result.stderr
    with pytest.raises(InputError, match="other observations or actions"):
        acme_explore.evaluate(run, env="Pendulum-v1")
    state = newest_checkpoint(run).states["policy"]
    assert not same_bits(state["target_critics"], state["critics"]["params"])


@slow
def test_training_needs_rewards_and_logs_them_without_noise(tmp_path):
    with pytest.raises(acme_explore.InputError, match="is None"):
        train_alone(ENSEMBLE, tmp_path / "no_rewards", env="toys:Unrewarded")
    for row in rows(train_alone(ENSEMBLE, tmp_path / "noisy", noise_flag=1), "episode"):
        assert row["return"] == row["success"] - row["episode_length"]


@slow
@pytest.mark.parametrize(
    ("source", "settings"),
    [
        (REACH, EVERYTHING | {"replay_capacity": 255}),
        (REACH, {"method": "mega", "ag_curiosity": "goaldisc", "succ_bs": 5, "succ_oe": 10}),
        (ENSEMBLE, {"method": "sunrise_explore", "labelers": "nodes", "noise_flag": 1}),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, source, settings):
    assert_resuming_changes_nothing(source, tmp_path, **SHORT, **settings)


@slow
@pytest.mark.parametrize(
    ("source", "words", "updates"),
    [
        (
            REACH,
            ["method=mega_prior", "ag_curiosity=minrnd", "envs_per_actor=3", "chunk_length=4"],
            400,
        ),
        (
            REACH,
            ["method=omega", "alg=dqn", "env=toys:Grid", "envs_per_actor=2", "--launch=local_mt"],
            400,
        ),
        (ENSEMBLE, ["method=sunrise_explore", "use_rnd_online=true"], 400),
        (ENSEMBLE, ["--launch=local_mt"], 400),
    ],
)
def test_runs_train_and_resume_over_reverb(tmp_path, source, words, updates):
    for more in ["max_steps=400"], ["max_steps=600", "--resume"]:
        with LiveRun(tmp_path, *words, *more, command=("train", source)) as run:
            assert run.finish() == 0, run.stderr
    assert (summary(tmp_path)["env_steps"], summary(tmp_path)["critic_updates"]) == (600, updates)


@slow
@pytest.mark.parametrize(("source", "settings"), [(REACH, EVERYTHING), (ENSEMBLE, {})])
def test_seeds_train_in_one_program(tmp_path, source, settings):
    first, second = acme_explore.train_seeds(source, SHORT | settings, seeds=[0, 1], out=tmp_path)
    alone = train_alone(source, tmp_path / "alone", **SHORT, **settings, seed=1)
    assert first["status"] == second["status"] == "finished"
    losses = [
        next(r["critic_loss"] for r in rows(run, "learner") if "q" in r)
        for run in (tmp_path / "seed_1", alone)
    ]
    assert losses[0] == approx(losses[1], rel=0.05)


@slow
@pytest.mark.parametrize(
    ("source", "method"), [(REACH, "omega_prior"), (ENSEMBLE, "sunrise_explore")]
)
def test_the_learner_shards_its_batches_over_devices(tmp_path, monkeypatch, source, method):
    monkeypatch.setenv("XLA_FLAGS", "--xla_force_host_platform_device_count=2")
    words = f"method={method}", "max_steps=300", "learner_devices=2", "--launch=single"
    result = run_command("train", source, *words, "--out", tmp_path)
    assert result.returncode == 0 and summary(tmp_path)["critic_updates"] == 100, result.stderr


@slow
def test_a_sweep_over_methods_a_maze_video_and_their_report(tmp_path, monkeypatch):
    monkeypatch.chdir(SUPPORT)
    grid = {"method": ["her", "mega_prior"], "max_steps": [200], "warm_up": [100], "layers": [[8]]}
    grid |= {"prior_steps": [1000], "eval_episodes": [1], "log_every": [50]}
    swept = acme_explore.sweep("omega-smallmaze", grid, out=tmp_path / "runs", launch="single")
    runs = swept["runs"]
    assert [each["status"] for each in runs.values()] == ["finished"] * 2
    acme_explore.evaluate(max(runs), episodes=1, own_goals=True, video=tmp_path / "own.mp4")
    assert (tmp_path / "own.mp4").stat().st_size > 1000
    figures = acme_explore.write_report(tmp_path / "runs", out=tmp_path / "r.html")["figures"]
    assert [len(list(figures.glob(f"??-{kind}-*.png"))) for kind in ("goals", "maze")] == [2, 2]


def test_no_update_is_made_before_an_episode_has_ended(tmp_path):
    run = train_alone(
        REACH, tmp_path / "run", warm_up=0, chunk_length=3, max_steps=30, eval_episodes=1
    )
    assert summary(run)["critic_updates"] == 30 - 9


@pytest.mark.parametrize(
    ("source", "word", "message"),
    [
        (REACH, "env=Pendulum-v1", "has no goals"),
        (SUPPORT / "corridor.yaml", "env=CartPole-v1", "must be continuous"),
    ],
)
def test_a_wrong_environment_is_refused_before_launch(tmp_path, source, word, message):
    result = run_command("train", source, word, "--out", tmp_path / "run")
    assert result.returncode == 2 and message in result.stderr and not (tmp_path / "run").exists()


def test_a_sweep_refuses_a_learner_that_does_not_fit_before_any_run(tmp_path):
    with pytest.raises(InputError, match="alg=dqn takes discrete"):
        acme_explore.sweep(REACH, {"alg": ["dqn", "ddpg"]}, out=tmp_path / "runs", launch="single")
    assert not list(tmp_path.glob("runs/*"))
