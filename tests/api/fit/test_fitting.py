"""Real runs of `fit`, and what the commands make of their folders."""

import shutil
import types

import numpy as np
import pytest
from helpers import CORRIDOR, newest_checkpoint, same_bits, summary
from toys import Awkward, Corridor

import acme_explore
from acme_explore import InputError
from acme_explore.cli.main import main
from acme_explore.utils.installation import HAS_LAUNCHPAD

UNTRAINED = {"method": "online", "start_training": 10_000, "labeler_start": None, "eval_every": 50}


def arrays(seed=0):
    """Returns 50 random walks of 20 steps in the corridor."""
    actions = np.random.default_rng(seed).uniform(-1, 1, (50, 20, 1))
    positions = np.clip(0.25 * (actions.cumsum(axis=1) - actions), -1, 1)
    return {
        "observations": positions.reshape(-1, 1),
        "actions": actions.reshape(-1, 1),
        "timeouts": np.arange(1000) % 20 == 19,
    }


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A run on an object and arrays, which a callback stopped. Tests may not change it."""
    seen, logged = [], []
    run = acme_explore.fit(
        Corridor(),
        arrays(),
        settings=CORRIDOR,
        out=tmp_path_factory.mktemp("stopped"),
        callbacks=[seen.append, lambda evaluation: evaluation["env_steps"] == 400],
        logger=types.SimpleNamespace(write=logged.append),
    )
    return types.SimpleNamespace(run=run, seen=seen, logged=logged)


def test_a_callback_stops_the_run_cleanly(stopped):
    run = stopped.run
    assert [evaluation["env_steps"] for evaluation in stopped.seen] == [200, 400]
    assert [e["return"] for e in stopped.seen] == [e["return"] for e in run.evaluations]
    assert run.summary["status"] == "stopped" and "stopped at step 4" in repr(run)
    assert 400 <= run.summary["env_steps"] == newest_checkpoint(run.path).env_steps <= 440
    assert {"env_steps", "success", "learner/critic_loss"} <= stopped.logged[-1].keys()
    assert {row["source"] for row in run.metrics} >= {"episode", "learner", "evaluation"}
    assert (run.settings["env"], run.settings["prior"]) == ("object:Corridor", "object:prior")


def test_a_callback_that_stops_the_run_gets_the_policy_that_it_saw(stopped, capsys):
    run, seen = stopped.run, stopped.seen[-1]
    assert run.evaluate() == seen and callable(acme_explore.load_run(run.path).policy)
    assert "the policy that stopped the run (step 400)" in capsys.readouterr().err


def test_the_run_acts_and_evaluates_in_its_own_environment_or_another(stopped):
    class Generous(Corridor):
        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, 1.0, *rest

    run = stopped.run
    assert Corridor.action_space.contains(run.policy(np.zeros(1)))
    assert run.evaluate(env=Generous)["return"] > 0
    result = run.evaluate(episodes=3)
    assert result["episodes"] == 3 and result["return"] < 0
    assert acme_explore.load_run(run.path, lambda: Corridor()).evaluate(3) == result
    with pytest.raises(InputError, match="other observations or actions"):
        run.evaluate(env=Awkward)


def test_the_commands_work_without_the_object_or_say_what_they_need(stopped, tmp_path, capsys):
    folder = str(stopped.run.path)
    assert main(["export", folder, "--out", str(tmp_path / "policy.npz")]) == 0
    exported, reopened = (
        acme_explore.load_policy(tmp_path / "policy.npz"),
        acme_explore.load_run(folder),
    )
    assert exported([0.3]) == reopened.policy([0.3]) == stopped.run.policy([0.3])
    assert main(["eval", folder, "--env", "toys:Corridor"]) == 0
    resume = ["train", f"{folder}/config.yaml", "--out", folder, "--resume", "--launch=single"]
    for words in ["eval", folder], resume:
        capsys.readouterr()
        assert main(words) == 2
        assert "was a Python object given to `acme_explore.fit`" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("env", "prior", "message"),
    [
        (Corridor, None, "was data in memory"),
        (Corridor, arrays(seed=1), "is not the data that this run was trained on"),
        (Awkward, arrays(), "other observations or actions"),
    ],
)
def test_resuming_needs_the_same_spaces_and_data(stopped, env, prior, message):
    with pytest.raises(InputError, match=message):
        acme_explore.fit(env, prior, out=stopped.run.path, resume=True)
    assert stopped.run.summary["status"] == "stopped"


@pytest.mark.runs
def test_a_stopped_run_resumes_to_what_an_unbroken_run_on_a_file_gives(stopped, tmp_path, train):
    out = shutil.copytree(stopped.run.path, tmp_path / "resumed")
    run = acme_explore.fit(lambda: Corridor(), arrays(), out=out, resume=True)
    assert (run.summary["status"], run.summary["env_steps"]) == ("finished", 600)
    np.savez(tmp_path / "prior.npz", **arrays())
    unbroken = train(prior=tmp_path / "prior.npz")
    assert same_bits(newest_checkpoint(out).states, newest_checkpoint(unbroken).states)


@pytest.mark.runs
def test_a_callbacks_exception_is_raised_after_the_run_has_saved_under_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(KeyError, match="sucess"):
        acme_explore.fit(Corridor, settings=CORRIDOR, callbacks=lambda e: e["sucess"], **UNTRAINED)
    (run,) = tmp_path.glob("runs/fit-*")
    assert summary(run)["status"] == "stopped"
    assert 50 <= summary(run)["env_steps"] == newest_checkpoint(run).env_steps < 100


@pytest.mark.slow
@pytest.mark.skipif(not HAS_LAUNCHPAD, reason="needs Launchpad")
def test_arrays_and_callbacks_work_with_a_process_for_each_node(tmp_path):
    run = acme_explore.fit(
        Corridor,
        arrays(),
        settings=CORRIDOR,
        out=tmp_path,
        launch="local_mp",
        callbacks=lambda evaluation: evaluation["env_steps"] >= 400,
        max_steps=1_000_000,
        actors=1,
        labelers="learner",
    )
    assert run.summary["status"] == "stopped"
    assert run.summary["critic_updates"] > 0 and run.evaluate(1, best=False)["env_steps"] >= 400


@pytest.mark.slow
def test_a_run_on_an_object_gives_a_later_run_its_experience(stopped, tmp_path):
    run = acme_explore.fit(Corridor, from_run=stopped.run.path, out=tmp_path, max_steps=50)
    assert (run.summary["status"], run.settings["method"]) == ("finished", "planner")
