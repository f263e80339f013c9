"""`classifier`, and training with its reward."""

import numpy as np
import pytest
import robots
from helpers import CORRIDOR, ROOT, STUDIO, rows, summary, train_alone
from hypothesis import given
from hypothesis import strategies as st

import acme_explore
from acme_explore.api.classifier import held_out_episodes
from acme_explore.cli.main import main
from acme_explore.envs.environment import SuccessClassifier
from acme_explore.errors import InputError
from acme_explore.runtime.nodes.env_loop import evaluate_policy


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    path = tmp_path_factory.mktemp("classifier") / "logs.npy"
    return robots.write_episodes(path, robots.corridor_episodes(100, drift=0.1), "success")


@pytest.fixture(scope="module")
def trained(logs):
    settings = {"prior": logs, "prior_labels": "flags"}
    return acme_explore.train_classifier(CORRIDOR, settings, out=logs.replace(".npy", ".npz"))


def test_it_gives_the_probability_of_success(trained):
    probability = acme_explore.load_policy(trained["path"])
    assert probability([0.95]) > 0.9 and probability([0.5]) < 0.1 > probability([-0.9])
    assert (
        trained["recall"] >= 0.7 and trained["false_positives"] < 0.01 and not trained["warnings"]
    )


@pytest.mark.runs
def test_an_environment_that_pays_nothing_is_learned(trained, logs, tmp_path):
    kwargs = {"diary": str(tmp_path / "diary"), "pays": False}
    settings = {"env": "robots:Robot", "env_kwargs": kwargs, "prior": logs, "reward_shift": -1}
    run = train_alone(
        CORRIDOR, tmp_path / "run", reward_classifier=str(trained["path"]), **settings
    )
    assert summary(run)["final_success"] == summary(run)["final_return"] == 1
    assert rows(run, "evaluation")[-1]["episode_length"] <= 5


def test_the_environments_own_success_is_reported_beside_the_classifiers(trained, monkeypatch):
    monkeypatch.setattr(SuccessClassifier, "__call__", lambda self, observation: True)
    with acme_explore.make_environment(CORRIDOR, {"reward_classifier": trained["path"]}) as env:
        weights = acme_explore.load_policy(ROOT / "tests/released/policy.npz").weights
        result = evaluate_policy(env, weights, episodes=2, seed=0)
    assert (result["success"], result["env_success"]) == (1, 0)


def test_one_that_a_policy_could_exploit_is_written_only_if_forced(logs, tmp_path):
    settings = {"prior": logs, "prior_labels": "flags", "classifier_threshold": 1e-4}
    with pytest.raises(InputError, match="seek its false successes"):
        acme_explore.train_classifier(CORRIDOR, settings, out=(out := tmp_path / "new.npz"))
    assert not out.exists()
    result = acme_explore.train_classifier(CORRIDOR, settings, out=out, force=True)
    assert out.exists() and "false successes" in result["warnings"][-1]


@pytest.mark.slow
def test_a_classifier_of_images_runs_in_its_environment(tmp_path):
    settings = {"prior_labels": "ends_in_success", "prior_steps": 300}
    result = acme_explore.train_classifier(STUDIO, settings, out=tmp_path / "i.npz", force=True)
    with acme_explore.make_environment(STUDIO, {"reward_classifier": str(result["path"])}) as env:
        env.reset()
        assert env.step(np.zeros(env.spec.action_size)).reward == env.success == 0


def test_refusals(trained, logs, finished_run, tmp_path, capsys):
    def refusal(*words):
        assert main([*map(str, words), "--out", str(tmp_path / "new.npz")]) == 2
        return capsys.readouterr().err

    assert "needs examples of success" in refusal("classifier", CORRIDOR)
    assert "tau has no effect on a classifier" in refusal("classifier", CORRIDOR, "tau=0.5")
    assert "in 1 episodes" in refusal(
        "classifier", CORRIDOR, f"prior={logs}", "prior_successes=[3]"
    )
    policy = acme_explore.export(finished_run, out=tmp_path / "policy.npz")
    assert "not a classifier" in refusal("train", CORRIDOR, f"reward_classifier={policy}")
    assert "not a file" in refusal("train", CORRIDOR, "reward_classifier=missing.npz")
    assert "other observations" in refusal(
        "train", "pendulum", f"reward_classifier={trained['path']}"
    )
    with pytest.raises(InputError, match="must be a new file"):
        acme_explore.train_classifier(CORRIDOR, out=policy)


@given(*[st.sets(st.integers(0, 12), min_size=2)] * 2, st.integers(0, 9))
def test_both_classes_are_held_out_and_trained_on_by_whole_episodes(successes, others, seed):
    classes = [np.repeat(sorted(episodes), 2) for episodes in (successes, others)]
    held_out = set(held_out_episodes(*classes, np.random.default_rng(seed)).tolist())
    for episodes in successes, others:
        assert episodes & held_out and episodes - held_out
