"""Whole runs of `supe` and `auto`, and fine-tuning."""

import types

import numpy as np
import pytest
import toys
from helpers import (
    WINDOWS,
    LiveRun,
    assert_resuming_changes_nothing,
    exported_successes,
    newest_checkpoint,
    rows,
    run_command,
    same_bits,
    summary,
    train_alone,
    write_hdf5,
)

import acme_explore
from acme_explore.data.source import no_progress
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.prepare import Request, prepare
from acme_explore.runtime.storage.run_folder import RunFolder

slow = pytest.mark.slow
AUTO = {"method": "auto", "max_episode_steps": 1000}
AUTO_WORDS = [f"{key}={value}" for key, value in AUTO.items()]
LEFT = {"env": "toys:Leftwards"}


@pytest.fixture(scope="module")
def skills_config(tmp_path_factory):
    """A config whose prior holds skills: 500 episodes of four steps, each at its own speed."""
    folder, rng = tmp_path_factory.mktemp("skills"), np.random.default_rng(0)
    start, speed = rng.uniform(-1, 1, (2, 500, 1, 1))
    states = np.clip(start + 0.25 * speed * np.arange(5)[:, None], -1, 1)
    prior = write_hdf5(
        folder / "skills.hdf5",
        observations=states[:, :-1].reshape(-1, 1),
        actions=speed.repeat(4).reshape(-1, 1),
        next_observations=states[:, 1:].reshape(-1, 1),
        timeouts=np.arange(2000) % 4 == 3,
    )
    (folder / "run.yaml").write_text(WINDOWS.read_text().replace("random", str(prior)))
    return folder / "run.yaml"


@pytest.fixture(scope="module")
def supe(skills_config):
    return train_alone(skills_config, skills_config.parent / "run")


def test_supe_learns_and_its_policy_exports(supe, tmp_path):
    assert summary(supe)["critic_updates"] == 800 and rows(supe, "evaluation")[0]["success"] == 0
    assert summary(supe)["final_success"] == 1 == acme_explore.evaluate(supe)["success"]
    assert exported_successes(supe, toys.Corridor(), tmp_path, version=4) == 1
    assert len(list(acme_explore.write_report(supe, out=tmp_path / "r.html")["figures"].iterdir()))


@pytest.mark.runs
def test_finetuning_reuses_skills_and_experience_on_a_new_task(supe, tmp_path):
    words = "finetune", supe, "env=toys:Leftwards", "--launch=single", "--out", tmp_path
    result = run_command(*words)
    assert f"Reusing the skills of {supe}" in result.stderr, result.stderr
    assert "Prior data: 2,000 transitions" in result.stderr
    assert "Prior data: 600 transitions" in result.stderr
    before, after = (newest_checkpoint(run).policy["decoder"] for run in (supe, tmp_path))
    assert same_bits(before, after) and summary(tmp_path)["final_success"] == 1
    acme_explore.finetune(supe, {"max_steps": 620}, out=tmp_path, launch="single", resume=True)
    assert summary(tmp_path)["env_steps"] == 620


@slow
def test_finetuning_starts_from_any_method_and_from_itself(finished_run, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    acme_explore.finetune(finished_run, LEFT | {"prior": None}, out=first, launch="single")
    assert summary(first)["final_success"] == 1
    words = "method=supe_counts", "max_steps=250", "max_episode_steps=1000", "--afresh"
    stderr = run_command("finetune", first, *words, "--launch=single", "--out", second).stderr
    assert stderr.count("Prior data: 600 transitions") == 2 and "has none to reuse" in stderr, (
        stderr
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"env": "Pendulum-v1"}, "other observations or actions"),
        ({"method": "oracle"}, "has no use"),
        ({"from_run": "nowhere"}, "from_run: .*nowhere"),
    ],
)
def test_finetuning_is_refused_before_launch(finished_run, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        acme_explore.finetune(
            finished_run, overrides, out=tmp_path / "run", launch="single", afresh=True
        )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "units",
    [
        pytest.param({"gain": 100, "offset": 5000}, marks=pytest.mark.runs),
        pytest.param({"gain": 1e-3}, marks=slow),
    ],
    ids=str,
)
def test_auto_learns_in_any_units_and_its_bonus_fades(tmp_path, units):
    settings = AUTO | {"env": "toys:in_units", "env_kwargs": units, "fade_bonus": True}
    run = train_alone(WINDOWS, tmp_path / "run", **settings)
    assert exported_successes(run, toys.in_units(**units), tmp_path, version=4) == 1
    assert rows(run, "learner")[-1]["curiosity"] < 0.2


def centipede_prior(folder, steps):
    """Returns episodes in which all five joints push alike, at each episode's own speed."""
    rng = np.random.default_rng(0)
    speeds, starts = rng.uniform(-1, 1, (2, 300, 1, 1))
    states = (starts + 0.25 * speeds * np.arange(steps + 1)[:, None]).clip(-1, 1)
    return write_hdf5(
        folder / "d.hdf5",
        observations=states[:, :-1].reshape(-1, 1),
        next_observations=states[:, 1:].reshape(-1, 1),
        actions=np.tile(speeds, (1, steps, 5)).reshape(-1, 5),
        timeouts=np.arange(300 * steps) % steps == steps - 1,
    )


@pytest.mark.runs
def test_auto_learns_skills_for_many_joints_and_needs_no_particular_rewards(tmp_path):
    settings = *AUTO_WORDS, "env=toys:Centipede", "vae_steps=300", "max_steps=2200"
    settings += f"prior={centipede_prior(tmp_path, 4)}", "--launch", "single"
    said = run_command("train", WINDOWS, *settings, "--out", run := tmp_path / "run").stderr
    assert "learns skills of 2 steps" in said and "since an action has 5" in said
    assert "decoder" in newest_checkpoint(run).policy
    assert exported_successes(run, toys.Centipede(), tmp_path, version=4) == 1


def prepared(source, settings, folder, **more):
    request = Request(str(source), settings, RunFolder(folder / "run"), "single", False, **more)
    return prepare(request, no_progress)


@pytest.mark.parametrize(
    ("steps", "given", "skills", "reason"),
    [
        (4, None, "learned", "has 5 values"),
        (1, None, "held", "too short"),
        (0, None, "held", "look random"),
        (0, "learned", "learned", "ask for learned"),
    ],
)
def test_auto_holds_actions_if_the_data_has_no_skills(tmp_path, steps, given, skills, reason):
    prior = str(centipede_prior(tmp_path, steps)) if steps else "random"
    settings = AUTO | {"env": "toys:Centipede", "prior": prior, "skills": given}
    config = prepared(WINDOWS, settings, tmp_path).experiment.config
    assert (config.run.method, config.agent.skills) == ("supe_counts", skills)
    assert reason in config.choice.reason


@pytest.mark.parametrize(
    ("preset", "settings", "method"),
    [
        ("pointmaze-large", {"prior_steps": 5000}, "planner"),
        ("pointmaze-large", {"prior_steps": 5000, "prior": "random"}, "supe_counts"),
        ("pendulum", {"env": "toys:Reach", "prior": "scripted", "prior_steps": 1000}, "scout"),
    ],
    ids=str,
)
def test_auto_tells_travel_from_reaching_and_from_noise(tmp_path, preset, settings, method):
    config = prepared(preset, settings | {"method": "auto"}, tmp_path).experiment.config
    assert config.run.method == method


def test_a_robots_own_host_is_told_the_choice_that_it_cannot_make(tmp_path):
    settings = AUTO | {"env": "toys:Centipede", "prior": "random"}
    task = load_task(resolve({}, settings).task)
    robot = types.SimpleNamespace(port=0, wait_for_task=lambda config: task)
    with pytest.raises(InputError, match="Add method=supe_counts skills=held on both hosts"):
        prepared(WINDOWS, settings, tmp_path, robot=robot)


WITH_GOALS = {"method": "auto", "env": "toys:ReachWithFourMotors", "max_episode_steps": 10}


@pytest.mark.parametrize(
    ("changes", "method", "aux_weight"),
    [
        ({}, "dex_scaled", 5),
        ({"prior": "random"}, "dex_scaled", 0),
        ({"prior": "random", "aux_weight": 2}, "dex_scaled", 2),
        ({"skills": "held"}, "supe_counts", None),
        ({"env": "toys:Reach"}, "scout", None),
        ({"env_kwargs": {"shape": "dense"}}, "supe_counts", None),
        ({"reward_shift": 1}, "scout", None),
    ],
    ids=str,
)
def test_auto_chooses_hindsight_for_goals(tmp_path, changes, method, aux_weight):
    settings = WITH_GOALS | {"prior": "scripted", "prior_steps": 1000} | changes
    chosen = prepared("pendulum", settings, tmp_path).experiment.config.flat()
    assert (chosen["method"], chosen.get("aux_weight")) == (method, aux_weight)


@pytest.mark.runs
def test_auto_learns_by_hindsight_and_resumes(tmp_path):
    settings = WITH_GOALS | {"prior": "scripted", "prior_steps": 1000, "eval_episodes": 20}
    acme_explore.train("pendulum", settings | {"max_steps": 300}, out=tmp_path, launch="single")
    acme_explore.train("pendulum", {"max_steps": 1000}, out=tmp_path, launch="single", resume=True)
    assert acme_explore.load_run(tmp_path).settings["method"] == "dex_scaled"
    assert summary(tmp_path)["final_success"] >= 0.9 > rows(tmp_path, "episode")[0]["success"]


@pytest.mark.runs
def test_auto_learns_from_lone_transitions(tmp_path):
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(-0.75, 0.75, (2, 2000, 1))
    columns = {"observations": states, "next_observations": states + 0.25 * actions}
    prior = write_hdf5(tmp_path / "d.hdf5", **columns, actions=actions, timeouts=np.ones(2000))
    run = train_alone(WINDOWS, tmp_path / "run", **AUTO, prior=prior, skill_horizon=2)
    assert summary(run)["final_success"] == 1


def test_episodes_shorter_than_a_skill_are_refused(tmp_path):
    columns = dict.fromkeys(["observations", "actions", "next_observations"], np.zeros((6, 1)))
    prior = write_hdf5(tmp_path / "d.hdf5", **columns, timeouts=np.arange(6) % 3 == 2)
    with pytest.raises(InputError, match="Set skill_horizon=3"):
        train_alone(WINDOWS, tmp_path / "run", prior=prior, skill_horizon=4)


@slow
@pytest.mark.parametrize("settings", [{"labelers": "nodes"}, AUTO | {"chunk_length": 3}], ids=str)
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, settings):
    assert_resuming_changes_nothing(WINDOWS, tmp_path, **settings)


@pytest.mark.runs
@pytest.mark.parametrize(
    "words",
    [
        ["labelers=nodes", "chunk_length=5"],
        [*AUTO_WORDS, "labelers=nodes", "envs_per_actor=2", "--launch=local_mt"],
    ],
    ids=str,
)
def test_supe_and_auto_learn_and_resume_over_reverb(skills_config, tmp_path, words):
    for more in ["max_steps=400"], ["max_steps=800", "--resume"]:
        with LiveRun(tmp_path, *words, *more, command=("train", skills_config)) as run:
            assert run.finish() == 0, run.stderr
    assert (summary(tmp_path)["critic_updates"], summary(tmp_path)["final_success"]) == (1200, 1)
