"""Each verdict, on runs that have its fault and on runs that have not."""

import itertools
import json
import shutil

import numpy as np
import pytest
import toys
from helpers import CORRIDOR, rows, run_python, summary, write_hdf5
from pytest import approx
from written_runs import evaluations

from acme_explore.agents.registry import METHODS
from acme_explore.api.report import read_verdicts
from acme_explore.cli.commands import describe_run
from acme_explore.config.sources import read_file
from acme_explore.report.diagnosis import REWARD_KEYS, Curve, Diagnosis
from acme_explore.report.verdicts import find_verdicts
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.storage.run_folder import RunFolder

GOAL = -1, -1, 0, 0  # The values of REWARD_KEYS: -1 a step, and 0 for the step that terminates.
SUPE = {"method": "supe", "discount": 0.9, "skill_horizon": 2}


def diagnosis(rewards=GOAL, bonus=0.1, rates=(1,), logged=(), **overrides):
    """Returns a corridor run of 1,000 steps, with a discount of 0.9, that is healthy by default."""
    learner = {"q": -3, "rnd_loss": 0.01, "prior_reached": 1, **dict(logged)}
    written = [{"source": "learner", "env_steps": step, **learner} for step in (500, 1000)]
    written += [{"source": "episode", "env_steps": 20, "episode_length": 20}]
    bonuses = Curve.of([(0, 5), (500, bonus), (1000, bonus)])
    usual = {k: v for k, v in read_file(CORRIDOR).items() if k != "bc_pretrain_steps"}
    settings = resolve({"method": "explore"} | usual, overrides).flat()
    ranges = dict(zip(REWARD_KEYS, rewards, strict=False))
    return Diagnosis(settings, written + evaluations(rates, episodes=20), ranges, bonuses, bonuses)


def names(verdicts):
    return [verdict["name"] for verdict in verdicts]


def test_a_run_that_learns_has_no_verdict(finished_run):
    last = rows(finished_run, "learner")[-1]
    assert [last[key] for key in (*REWARD_KEYS, "prior_reached")] == [*GOAL, 1]
    assert summary(finished_run)["verdicts"] == []


@pytest.mark.parametrize("tau", [1, 0.01])
def test_averaging_is_advised_for_lost_success_unless_it_is_on(tau):
    (verdict,) = find_verdicts(diagnosis(rates=(1, 1, 0, 0), policy_tau=tau))
    assert ("policy_tau=" in verdict.advice) == (tau == 1)


@pytest.mark.parametrize(
    ("weight", "settings", "is_saturated"),
    [
        (0.505, {}, True),
        (0.52, {}, False),
        (0.505, {"feedback_type": 3}, False),
        (0.01, {"feedback_type": 3}, True),
        (0.5, {"temperature": 0}, False),
    ],
)
def test_sunrises_weight_is_saturated_near_its_own_lowest_value(weight, settings, is_saturated):
    run = diagnosis(logged={"backup_weight": weight}, method="sunrise_explore", **settings)
    assert [each.name for each in find_verdicts(run)] == ["backup_weight_saturated"] * is_saturated


def test_the_possible_returns_follow_sunrises_reward_scale():
    run = diagnosis(method="sunrise_explore", reward_scale=10, backup_entropy=False)
    assert run.possible_returns(bonus=2) == approx((-100, 120))


def test_a_task_without_rewards_or_success_can_lose_its_bonus():
    found = find_verdicts(diagnosis(rewards=(0, 0), bonus=1e-6, rates=(), logged={"q": 0}))
    assert [verdict.name for verdict in found] == ["no_reward", "bonus_vanished"]


@pytest.mark.parametrize("method", ["online_rnd", "oracle", "supe"])
def test_any_mixture_of_faults_is_judged(method):
    """The verdicts are read as a run ends, so an error in one would cost the run its summary."""
    rewards = (), (0, 0), (-1, -1), (0, 0, 0, 0), (1, 1, 1, 1), (0, 1), GOAL
    rates, bonuses, seen = [(), (0,), (1,), (1, 0)], [0, 1e-6, 0.1, 1e6], set()
    for reward, rate, bonus in itertools.product(rewards, rates, bonuses):
        run = diagnosis(reward, bonus, rate, {"rnd_loss": bonus, "q": -bonus}, method=method)
        seen |= {verdict.name for verdict in find_verdicts(run)}
    assert {"no_reward", "success_lost"} <= seen


@pytest.mark.runs
def test_train_ends_with_the_verdicts_on_a_hopeless_run(train, tmp_path):
    """Episodes end before the goal is in reach, and the prior data lies just past its end."""
    far = np.linspace(1.3, 1.45, 100, dtype=np.float32)[:, None]
    ends = {"terminals": np.zeros(100, bool), "timeouts": np.arange(100) % 10 == 9}
    prior = write_hdf5(tmp_path / "far.hdf5", observations=far, actions=0 * far, **ends)
    run = train(prior=str(prior), max_episode_steps=3, discount=1, coeff=1e-6)
    found = summary(run)["verdicts"]
    assert names(found) == ["no_reward", "impossible_q", "bonus_vanished", "prior_unreached"]
    assert found[0]["evidence"] == "Each of 600 steps gave the same reward, -1."
    assert "from -3.00 to 0.00" in found[1]["evidence"] and "discount=0.99" in found[1]["advice"]
    printed = describe_run(summary(run))
    assert all(each[key] in printed for each in found for key in ("finding", "evidence", "advice"))

    # An earlier release logged no rewards, so they are read from the chunk log, if that is whole.
    old = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    old = [{k: v for k, v in row.items() if k not in REWARD_KEYS} for row in old]
    (run / "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in old))
    assert read_verdicts(RunFolder(run)) == found
    shutil.move(run / "experience.chunks", tmp_path)
    assert names(read_verdicts(RunFolder(run))) == ["prior_unreached"]


@pytest.mark.runs
def test_a_huge_bonus_drowns_the_reward_and_explains_a_huge_q(train):
    run = train(coeff=1e6)
    assert rows(run, "learner")[-1]["q"] > 10
    assert "bonus_drowns" in names(summary(run)["verdicts"])
    assert "impossible_q" not in names(summary(run)["verdicts"])


@pytest.mark.runs
def test_a_run_whose_corridor_turns_round_loses_its_success(train, monkeypatch, tmp_path):
    step = toys.Corridor.step

    def turned_at_the_end(self, action):
        is_late = (tmp_path / "run/labels/step_0000000600.safetensors").exists()
        return step(self, -action if is_late else action)

    monkeypatch.setattr(toys.Corridor, "step", turned_at_the_end)
    (verdict,) = summary(train())["verdicts"]
    assert verdict["evidence"] == "Evaluation success was 100% at step 400, and 0% at step 600."


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ({}, (-10, 0)),
        ({"rewards": (0, 0, 1, 1)}, (0, 1)),  # A reward that terminates is earned only once.
        ({"rewards": (0, 1)}, (0, 10)),
        ({"rewards": (0, 0, 1, 1), "reward_shift": -1}, (-10, 0)),
        ({"discount": 1}, (-20, 0)),
        (SUPE, (-19, 0)),
        ({"backup_entropy": True, "logged": {"entropy": 2, "temperature": 1.5}}, (-10, 20)),
        ({"method": "oracle", "logged": {"prior_reward": 2}}, (-10, 20)),
        ({"method": "oracle", "rewards": (0, 0)}, None),
    ],
)
def test_the_possible_returns(run, expected):
    assert diagnosis(**run).possible_returns() == (expected and approx(expected))


@pytest.mark.parametrize(
    ("run", "name", "words"),
    [
        ({}, None, ""),
        ({"rewards": (0, 0), "rates": [0]}, "no_reward", "coeff=3"),
        ({"rewards": (-1, -1), "rates": [0], "bonus": 4}, "no_reward", "large enough"),
        ({"rewards": (0, 0, 0, 0), "rates": []}, "no_reward", "same reward, 0"),
        ({"rewards": (-1, -1), "rates": [0], "method": "naive"}, "no_reward", "method=explore"),
        ({"rewards": (-0.4, 0), "rates": [0], "bonus": 0.01}, "no_reward", "Rewards varied"),
        ({"rewards": (-0.4, 0), "rates": []}, None, ""),  # Dense, and without success.
        ({"rewards": (1, 1, 1, 1), "rates": []}, None, ""),  # As for a pole that must not fall.
        ({"rewards": (-1, -1), "rates": [0, 1]}, None, ""),
        ({"logged": {"q": -12}}, None, ""),
        ({"logged": {"q": -13}}, "impossible_q", "learning_rate=0.001"),
        ({"logged": {"q": 3}}, "impossible_q", "num_min_qs=2"),
        ({"logged": {"q": float("nan")}}, "impossible_q", "nan"),
        ({"logged": {"q": 40}, "bonus": 5}, None, ""),
        ({"logged": {"q": -19}, **SUPE}, None, ""),
        ({"logged": {"q": -30}, **SUPE}, "impossible_q", "from -19.00"),
        ({"bonus": 4, "rates": [0, 0.1]}, "bonus_drowns", "coeff=0.03"),
        ({"bonus": 20}, "bonus_drowns", "coeff=0.005"),
        ({"bonus": 1.5, "rates": [0, 0.1], **SUPE}, None, ""),
        ({"rewards": (-100, -100, 0, 0), "bonus": 4, "rates": [0.1]}, None, ""),
        (
            {"rewards": (0, 0, 1, 1), "bonus": 0.2, "rates": [0.1], "logged": {"q": 1}},
            "bonus_drowns",
            "reward_shift=-1",
        ),
        ({"rewards": (0, 0, 1, 1), "bonus": 0.2, "logged": {"q": 1}}, None, ""),
        ({"bonus": 0.001, "rates": [0.1]}, "bonus_vanished", "coeff=100"),
        ({"bonus": 0, "coeff": 0, "rates": [0.1]}, "bonus_vanished", "coeff=1,"),
        ({"bonus": 0.001}, None, ""),  # It has done its work.
        ({"bonus": 0, "rates": [0.1], "method": "naive"}, None, ""),
        (
            {"method": "online_rnd", "logged": {"rnd_loss": 1e-4}, "rates": [0.1]},
            "bonus_vanished",
            "0.000100",
        ),
        ({"logged": {"prior_reached": 0.05}}, "prior_unreached", "prior_frame"),
        ({"logged": {"prior_reached": 0.1}}, None, ""),
        ({"rates": [0, 0.9, 0.8, 0.55, 0.3]}, "success_lost", "30% at step 500"),
        ({"rates": [0.95, 0, 0.1, 0.95]}, "success_lost", "The latest is 95%"),
        ({"rates": [0.7, 0.7, 0.1]}, "success_lost", "export --best"),
        ({"rates": [0.5, 0, 0.4, 0.7]}, None, ""),
        ({"rates": [0.9, 0, 1, 1, 1]}, None, ""),  # It is held in the end.
    ],
)
def test_written_metrics(run, name, words):
    run = {"logged": {"q": 0}} | run
    found = find_verdicts(diagnosis(**run))
    assert [verdict.name for verdict in found] == [name] * bool(name)
    assert words in " ".join(text for verdict in found for text in verdict)


@pytest.mark.parametrize(("rates", "is_lost"), [([1, 0], False), ([1, 1, 1, 0, 0, 0], True)])
def test_a_fall_that_chance_explains_is_no_loss(rates, is_lost):
    run = Diagnosis({"method": "bc"}, evaluations(rates, episodes=1))
    assert [verdict.name for verdict in find_verdicts(run)] == ["success_lost"] * is_lost


def test_a_bonus_is_not_judged_before_its_model_trains():
    run = diagnosis(bonus=50)
    untrained = [{k: v for k, v in row.items() if k != "rnd_loss"} for row in run.rows]
    assert find_verdicts(run)
    assert not find_verdicts(Diagnosis(run.settings, untrained, run.rewards, run.prior_bonus))


def test_methods_that_make_their_own_rewards_are_not_judged_by_the_tasks():
    judged = {
        name
        for name, method in METHODS.items()
        if Diagnosis(dict.fromkeys(method.keys) | {"method": name}, []).learns_from_rewards
    }
    assert judged >= {"explore", "online", "supe", "supe_counts", "sunrise", "sac"}
    families = {"auto", "goals", "imitation", "planner", "scout", "skills"}
    for name in METHODS.keys() - judged:
        assert METHODS[name].settings.__module__.split(".")[2] in families, name
    assert not any("gail" in name or "gaifo" in name for name in judged)


def test_verdicts_need_no_plotting_library():
    absent = "dict.fromkeys(['matplotlib', 'plotly', 'jinja2'])"
    code = f"import sys; sys.modules.update({absent}); import acme_explore.api.report"
    assert (result := run_python("-c", code)).returncode == 0, result.stderr
