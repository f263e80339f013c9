"""How `auto` chooses a method, and how a run keeps the choice."""

import dataclasses
import functools
import json

import pytest

from acme_explore.api.sweeps.grid import expand
from acme_explore.config import sources
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.runtime.configure import resolve, resolve_resumed, settle
from acme_explore.runtime.identity import config_from_head, run_identity
from acme_explore.runtime.storage.run_folder import RunFolder

FILE = {"method": "auto", "env": "toys:Centipede", "max_episode_steps": 100, "prior": "random"}


def random_data(config, summary):
    return summary._replace(action_predictability=0.0)


def settled(values=FILE, measure=None, **overrides):
    config = resolve(values, overrides)
    task = load_task(dataclasses.replace(config.task, control_hz=None))
    return settle(config, "single", dataclasses.replace(task, settings=config.task), measure)


def store(config, path, source="task.yaml"):
    path.mkdir(exist_ok=True)
    RunFolder(path).write_config(config, {"source": source, "overrides": {}})
    return RunFolder(path).read_config()


@pytest.mark.parametrize(
    ("overrides", "method", "reason"),
    [
        ({}, "scout", "moves to clone"),
        ({"prior_labels": "rewards"}, "scout", "moves to clone"),
        ({"control_hz": 10}, "scout", "moves to clone"),
        ({"utd_ratio": 2}, "supe_counts", "scout lacks the settings utd_ratio"),
        ({"skills": "held"}, "supe_counts", "scout lacks the settings skills"),
        ({"coeff": 2, "rnd_features": 8}, "explore", "settings coeff, rnd_features"),
        ({"prior": None}, "online_rnd", "no prior data"),
        ({"prior_actions": False}, "explore_bco", "no actions"),
        ({"env": "toys:Studio", "pixels": True}, "explore", "images"),
    ],
    ids=str,
)
def test_auto_takes_the_first_method_that_fits(overrides, method, reason):
    config = settled(**overrides)
    assert config.run.method == config.choice.method == method and reason in config.choice.reason
    assert config.flat().items() >= overrides.items() - {("prior_labels", "rewards")}


DENSE, TRAVEL = {"has_sparse_rewards": False}, {"steadiness": 0.9, "spread": 5.0}


@pytest.mark.parametrize(
    ("found", "overrides", "method", "reason"),
    [
        (TRAVEL, {}, "planner", "travels"),
        (TRAVEL | {"slow_features": 4}, {}, "scout", "moves to clone"),
        (TRAVEL | {"has_many_scenes": True}, {}, "supe_counts", "5 values"),
        (TRAVEL | {"has_many_scenes": True, "spread": 1.0}, {}, "scout", "moves to clone"),
        (TRAVEL | {"action_predictability": 0.0}, {}, "supe_counts", "look random"),
        ({"action_predictability": 0.03}, {}, "supe_counts", "look random"),
        ({"longest_episode": 7}, {}, "supe_counts", "5 values"),
        (DENSE, {}, "supe_counts", "5 values"),
        (DENSE, {"prior_labels": "rewards"}, "explore", "labels"),
        (DENSE, {"max_episode_steps": None}, "explore", "set max_episode_steps"),
        (DENSE, {"control_hz": 10}, "explore", "operator"),
        (DENSE, {"control_hz": 10, "has_operator": False}, "supe_counts", "5 values"),
    ],
    ids=str,
)
def test_what_is_measured_changes_the_choice(found, overrides, method, reason):
    config = settled(measure=lambda config, summary: summary._replace(**found), **overrides)
    assert config.run.method == method and reason in config.choice.reason


def test_a_papers_method_gets_a_size_for_a_cpu_unless_the_user_states_one():
    agent = settled(prior=None, num_qs=5).agent
    assert (agent.hidden_dims, agent.utd_ratio, agent.num_qs) == ((64, 64), 2, 5)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"skills": "held", "rnd_features": 8}, "lacks rnd_features; explore lacks skills"),
        ({"gamma": 0.9}, "gamma is for her"),
        ({"utd_raito": 2}, "Did you mean 'utd_ratio'"),
        ({"utd_ratio": 0}, "^utd_ratio=0 is not valid"),
        ({"prior": None, "num_min_qs": 3}, "auto chose method=online_rnd.* num_min_qs"),
    ],
)
def test_keys_that_fit_no_candidate_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        settled(**overrides)


@pytest.mark.parametrize("preset", ["pendulum", "pointmaze-large", "omega-smallmaze"])
def test_auto_gives_what_naming_its_choice_gives(preset):
    values, task = sources.read_source(preset), FILE | {"goal": None, "env_kwargs": {}}
    named = settled(values, **task | {"method": "scout"})
    assert settled(values, **task) == named and named.agent.hidden_dims == (96, 96)


def test_a_resumed_run_keeps_the_choice_that_its_data_led_to(tmp_path):
    stored = store(first := settled(measure=random_data), tmp_path)
    assert (stored["method"], stored["skills"]) == ("supe_counts", "held")
    unnamed = {key: value for key, value in FILE.items() if key != "method"}
    for values, overrides in (
        (FILE, {}),
        (unnamed | {"method": "auto"}, {}),
        (stored, {}),
        (stored, {"method": "auto"}),
    ):
        config = resolve_resumed(stored, "task.yaml", values, overrides)
        assert (config.agent, config.choice) == (first.agent, first.choice)
    for change, message in ({"skills": "learned"}, "skills"), ({"method": "supe"}, "method"):
        with pytest.raises(InputError, match=f"cannot change {message} from"):
            resolve_resumed(stored, "task.yaml", FILE, change)


def test_a_run_whose_file_names_no_method_goes_on_with_its_own(tmp_path):
    stored = store(settled(method="explore"), tmp_path)
    unnamed = {key: value for key, value in FILE.items() if key != "method"}
    config = resolve_resumed(stored, "task.yaml", unnamed, {})
    assert (config.run.method, config.choice) == ("explore", None)


def test_another_host_follows_the_heads_choice_and_imports_nothing():
    head = settled(measure=random_data)
    manifest = {
        "identity": run_identity(head, "run"),
        "settings": head.flat(),
        "choice": head.choice,
    }
    manifest, own = json.loads(json.dumps(manifest)), functools.partial(resolve, FILE)
    assert settle(config_from_head(own, manifest), "single") == head
    manifest["identity"]["method"] = "toys:method"
    assert config_from_head(own, manifest).is_unchosen


def test_a_sweep_tells_autos_run_from_that_of_the_method_it_chose(tmp_path):
    (source := tmp_path / "task.yaml").write_text(sources.to_yaml(FILE | {"skills": "held"}))
    store(settled(skills="held"), tmp_path / "a")
    store(settled(method="supe_counts", skills="held"), tmp_path / "b")
    grid = {"method": ["auto", "supe_counts"], "skills": ["held"]}
    runs = expand(str(source), grid, tmp_path, "single")
    assert [run.folder.path.name for run in runs] == ["a", "b"]
