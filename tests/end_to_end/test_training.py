"""Whole runs under `single`: learning, repeatability, resuming and the run folder."""

import dataclasses
import shutil

import numpy as np
import pytest
from helpers import (
    CORRIDOR,
    SUPPORT,
    assert_each_step_counts_once,
    newest_checkpoint,
    rows,
    run_command,
    run_python,
    same_bits,
    summary,
    write_hdf5,
)
from toys import Camera

import acme_explore
from acme_explore import InputError, RunFailed
from acme_explore.agents.explore.config import METHODS
from acme_explore.config.sources import read_file
from acme_explore.replay.buffer import ReplayBuffer
from acme_explore.runtime.storage import checkpoints
from acme_explore.runtime.storage.run_folder import RunFolder

PLACEMENTS = ["learner", "nodes"]
SAC_FROM_OUTSIDE = dataclasses.replace(METHODS["online"])


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


def record(run):
    """Returns the bytes of everything that was learned or experienced."""
    checkpoint = checkpoints.list_checkpoints(run)[-1]
    return checkpoint.read_bytes(), (run / "experience.chunks").read_bytes()


def corridor_file(path, **labels):
    rng = np.random.default_rng(0)
    actions = rng.uniform(-1, 1, (20, 10, 1))
    observations = 0.25 * (actions.cumsum(axis=1) - actions)
    return write_hdf5(
        path,
        observations=observations.reshape(200, 1),
        actions=actions.reshape(200, 1),
        episode_terminals=np.arange(200) % 10 == 9,
        **labels,
    )


@pytest.mark.parametrize(
    ("method", "labelers"),
    [
        ("explore", "learner"),
        *(pytest.param(m, "learner", marks=pytest.mark.runs) for m in METHODS if m != "explore"),
        pytest.param("explore", "nodes", marks=pytest.mark.runs),
        pytest.param("min_reward", "nodes", marks=pytest.mark.runs),
        pytest.param("online_rnd", "nodes", marks=pytest.mark.runs),
        (f"{__name__}:SAC_FROM_OUTSIDE", "learner"),
    ],
)
def test_every_method_learns_the_corridor(train, method, labelers):
    run = train(method=method, labelers=labelers, max_steps=1000)
    assert rows(run, "evaluation")[0]["success"] == 0  # Untrained, it goes nowhere.
    assert summary(run)["final_success"] == 1
    assert summary(run)["final_return"] >= -5
    assert summary(run)["critic_updates"] == 2 * 800


@pytest.mark.runs
@pytest.mark.parametrize("labelers", PLACEMENTS)
def test_images_beyond_the_learners_budget_still_train(train, tmp_path, monkeypatch, labelers):
    camera = {"observation_keys": ["image"]}
    acme_explore.generate_data("toys:Camera", camera, out=tmp_path / "data", steps=4000, workers=1)
    sizes, init = [], ReplayBuffer.__init__
    monkeypatch.setattr(ReplayBuffer, "__init__", lambda *a: sizes.append(a[2]) or init(*a))
    budget = {"prior_memory_mb": 0.12, "replay_capacity": 1000}  # 4000 steps would be 1.6 MB.
    settings = {"env": "toys:Camera", "prior": tmp_path / "data", "max_steps": 1000}
    run = train(**settings, **camera, **budget, labelers=labelers)
    assert set(sizes) - {1000} in ({256}, {303})
    assert summary(run)["final_success"] == 1

    policy = acme_explore.load_policy(acme_explore.export(run, out=tmp_path / "policy.npz"))
    observation = Camera().reset(seed=0)[0]
    assert policy(observation) == policy(observation["image"].ravel() / 255) > 0.5


@pytest.mark.runs
def test_bfloat16_products_change_the_numbers_and_still_learn(train, finished_run):
    run = train(compute_dtype="bfloat16", matmul_precision="highest")
    assert summary(run)["final_success"] == 1
    ours, theirs = (newest_checkpoint(each).policy["layer_0"]["w"] for each in (run, finished_run))
    assert ours.dtype == np.float32 and not same_bits(ours, theirs)


def test_the_run_folder(finished_run):
    figures = summary(finished_run)
    assert (figures["status"], figures["env_steps"], figures["coverage"]) == ("finished", 600, None)
    assert 0 < figures["startup_seconds"] < figures["wall_seconds"]
    solved = [row["env_steps"] for row in rows(finished_run, "evaluation") if row["success"] >= 0.8]
    reached = [row["env_steps"] for row in rows(finished_run, "episode") if row["success"]]
    assert (figures["solved_step"], figures["first_success_step"]) == (solved[0], reached[0])
    assert [row["env_steps"] for row in rows(finished_run, "evaluation")] == [200, 400, 600]
    warming_up, *_, last = rows(finished_run, "learner")
    assert "critic_loss" not in warming_up and last["critic_loss"] > 0 and last["rnd_loss"] > 0
    assert (last["updates_per_step"], last["weight_lag"], last["label_age"]) == (2, 0, 0)
    assert read_file(finished_run / "config.yaml")["versions"]["jax"]
    assert {"learner", "actor_0", "evaluator"} <= {log.stem for log in finished_run.glob("logs/*")}


@pytest.mark.runs
def test_a_runs_config_repeats_it_and_another_seed_does_not(finished_run, tmp_path, train):
    acme_explore.train(finished_run / "config.yaml", out=tmp_path / "again", launch="single")
    assert record(tmp_path / "again") == record(finished_run)
    assert not same_bits(
        newest_checkpoint(train(seed=1)).policy, newest_checkpoint(finished_run).policy
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"labelers": "learner", "replay_capacity": 150, "prior_memory_mb": 0.01},
        pytest.param({"labelers": "nodes", "prior_share": 0.5}, marks=pytest.mark.runs),
        pytest.param({"method": "jsrl"}, marks=pytest.mark.runs),
    ],
    ids=str,
)
def test_resuming_repeats_an_unbroken_run_bit_for_bit(train, tmp_path, settings):
    unbroken = train("unbroken", use_rnd_online=True, **settings)
    broken = shutil.copytree(unbroken, tmp_path / "broken")
    checkpoints.list_checkpoints(broken)[-1].unlink()  # As if killed just before the end.
    assert 300 <= newest_checkpoint(broken).env_steps < 600
    train("broken", resume=True, use_rnd_online=True, **settings)
    assert record(broken) == record(unbroken)
    for source in "episode", "evaluation":
        untimed = [
            [{**r, "wall_seconds": 0} for r in rows(run, source)] for run in (broken, unbroken)
        ]
        assert untimed[0] == untimed[1]
    times = {"startup_seconds": 0, "wall_seconds": 0}
    assert summary(broken) | times == summary(unbroken) | times


@pytest.mark.runs
def test_a_finished_run_trains_on_as_if_it_had_never_stopped(train):
    endless = {"env": "toys:Awkward", "max_episode_steps": 50, "method": "online_rnd"}
    train("longer", max_steps=300, **endless)
    assert record(train("longer", resume=True, max_steps=400)) == record(
        train("whole", max_steps=400, **endless)
    )


@pytest.mark.parametrize("labelers", ["learner", pytest.param("nodes", marks=pytest.mark.runs)])
def test_an_unlabeled_run_ignores_the_priors_labels(train, tmp_path, labelers):
    junk = {"rewards": np.full(200, np.nan), "terminals": np.arange(200) % 3 == 0}
    true = {"rewards": -np.ones(200), "terminals": np.zeros(200)}
    records = [
        record(
            train(name, prior=corridor_file(tmp_path / f"{name}.h5", **labels), labelers=labelers)
        )
        for name, labels in {"true": true, "junk": junk, "none": {}}.items()
    ]
    assert records[0] == records[1] == records[2]


def test_the_oracle_does_read_the_priors_labels(train, tmp_path):
    path = corridor_file(tmp_path / "prior.h5", rewards=np.full(200, 3.0))
    run = train(method="oracle", prior=path, reward_shift=-1, max_steps=300)
    assert rows(run, "learner")[-1]["prior_reward"] == 2


@pytest.mark.parametrize("labelers", PLACEMENTS)
@pytest.mark.runs
def test_rewards_are_shifted_once_and_logged_raw(train, labelers):
    always_one = {"env": "toys:Awkward", "max_episode_steps": 10}
    run = train(method="naive", reward_shift=-3, labelers=labelers, **always_one)
    assert rows(run, "learner")[-1]["prior_reward"] == pytest.approx(-2, abs=0.1)
    assert {row["return"] for row in rows(run, "episode") + rows(run, "evaluation")} == {10}
    assert summary(run)["final_success"] is None


def test_labels_from_nodes_age_by_the_windows_length(train):
    last = rows(train(labelers="nodes", prior_window=800, relabel_ratio=8), "learner")[-1]
    assert last["label_age"] == pytest.approx(800 / 8 / 2, abs=10)


@pytest.mark.runs
@pytest.mark.parametrize(("labelers", "node"), [("learner", "learner"), ("nodes", "reward_model")])
def test_a_nan_loss_stops_the_run_and_spares_the_last_checkpoint(
    train, tmp_path, monkeypatch, labelers, node
):
    monkeypatch.setattr("acme_explore.envs.environment.LARGEST_VALUE", np.inf)  # To restore it.
    trigger = tmp_path / "trigger"
    trouble = {"trouble": "huge", "trouble_file": str(trigger)}
    prior = corridor_file(tmp_path / "prior.h5")
    run = train(env_kwargs=trouble, max_steps=300, labelers=labelers, prior=prior)
    saved = contents(run / "checkpoints")
    trigger.touch()
    with pytest.raises(RunFailed, match=rf"(?s)'{node}'.*loss became NaN"):
        train(resume=True, max_steps=600, checkpoint_every=1, keep_checkpoints=99)
    assert summary(run)["status"] == "failed"
    assert contents(run / "checkpoints").items() >= saved.items()
    trigger.unlink()
    (run / "checkpoints" / "unrelated.txt").touch()
    for later in checkpoints.list_checkpoints(run)[len(saved) :]:
        later.unlink()  # Their replay holds the huge rewards.
    assert summary(train(resume=True, keep_checkpoints=2))["status"] == "finished"
    assert len(list((run / "checkpoints").iterdir())) == 3


def test_a_run_is_never_overwritten_or_resumed_as_something_else(train, finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    before = contents(run)
    for arguments, message in [
        ({}, "already holds a run"),
        ({"resume": True, "tau": 0.5, "seed": 1}, "seed from 0 to 1; tau from 0.05 to 0.5"),
        ({"resume": True, "method": "naive"}, "method from explore to naive"),
        ({"resume": True, "max_steps": 599}, "already taken"),
        ({"resume": True, "prior": corridor_file(tmp_path / "other.h5")}, "not the data"),
    ]:
        with pytest.raises(InputError, match=message):
            train(**arguments)
    with RunFolder(run).claimed(), pytest.raises(InputError, match="still going"):
        train(resume=True)
    with pytest.raises(InputError, match="holds no run"):
        train("typo", resume=True)
    train(resume=True)  # Finished already.
    assert contents(run) == before and not (tmp_path / "typo").exists()


@pytest.mark.parametrize(
    "damage", [lambda content: content[:999], lambda content: content[:999] + b"\7" * len(content)]
)
@pytest.mark.parametrize("name", ["experience.chunks", "checkpoints/*"])
def test_a_run_that_is_damaged_past_repair_is_refused(train, finished_run, tmp_path, name, damage):
    paths = list(shutil.copytree(finished_run, tmp_path / "run").glob(name))
    for path in paths:
        path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        train(resume=True, max_steps=700)
    assert all(path.exists() for path in paths)


def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(train, finished_run, tmp_path):
    (path,) = shutil.copytree(finished_run, tmp_path / "run").glob("checkpoints/*600*")
    content = bytearray(path.read_bytes())
    content[-5000] ^= 1
    path.write_bytes(content)
    run = train(resume=True)
    assert path.with_suffix(".damaged").read_bytes() == content
    assert f"{path.name} is damaged" in (run / "logs/launcher.log").read_text()
    assert same_bits(newest_checkpoint(run).states, newest_checkpoint(finished_run).states)
    assert_each_step_counts_once(run)


@pytest.mark.runs
def test_a_second_start_compiles_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "compiled"))
    monkeypatch.setenv("JAX_EXPLAIN_CACHE_MISSES", "1")
    misses = []
    for seed in 0, 1:
        settings = f"seed={seed}", "labelers=nodes", "--launch", "single"
        assert not run_command(
            "train", CORRIDOR, *settings, "--out", tmp_path / str(seed)
        ).returncode
        log = (tmp_path / f"{seed}/logs/launcher.log").read_text()
        misses.append(log.count("PERSISTENT COMPILATION CACHE MISS"))
    assert misses[0] > 3 and misses[1] == 0


@pytest.mark.runs
def test_single_opens_no_socket_and_imports_no_tensorflow(tmp_path):
    code = f"""
import sys, psutil
import acme_explore, toys
sockets = []
toys.Corridor.close = lambda self: sockets.extend(psutil.Process().net_connections())
prior = {{"prior": {str(corridor_file(tmp_path / "prior.h5"))!r}}}
run = acme_explore.train({str(CORRIDOR)!r}, prior, out={str(tmp_path / "run")!r}, launch="single")
print(run["status"], sockets, "tensorflow" in sys.modules, "reverb" in sys.modules)
"""
    assert run_python("-c", code, cwd=SUPPORT).stdout == "finished [] False False\n"


@pytest.mark.runs
def test_tensorboard_and_wandb_get_the_metrics(train, monkeypatch, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR":
        monkeypatch.setenv(name, str(tmp_path))
    run = train(tensorboard=True, wandb_project="test")
    scalars = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("evaluation/success")
    expected = [
        (row["env_steps"], pytest.approx(row["success"])) for row in rows(run, "evaluation")
    ]
    assert [(scalar.step, scalar.value) for scalar in scalars] == expected
    (offline_log,) = run.glob("wandb/offline-*/*.wandb")
    assert b"learner/critic_loss" in offline_log.read_bytes()
