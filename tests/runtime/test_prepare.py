"""A user's settings and files are used, or the user is told."""

import re
import shutil
import sys

import numpy as np
import pytest
from helpers import SUPPORT

import acme_explore
from acme_explore import InputError, import_paths
from acme_explore.config import neighbours, sources, studies
from acme_explore.data import generation
from acme_explore.data.source import no_progress
from acme_explore.runtime import configure
from acme_explore.runtime.prepare import Request, prepare
from acme_explore.runtime.storage.run_folder import RunFolder

ONLINE = {"env": "toys:Corridor", "method": "online"}
EXPLORE = {"env": "toys:Corridor", "method": "explore", "prior": "random", "prior_steps": 40}
HER = {"env": "toys:Reach", "method": "her"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Works in an empty folder that holds `project/`, and forgets what is imported from there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(import_paths, "_config_folders", [])
    (tmp_path / "project").mkdir()
    yield tmp_path / "project"
    sys.modules.pop("my_robot", None)


def prepared(values, *words, launch="local_mp"):
    with open("project/task.yaml", "w") as file:
        file.write(sources.to_yaml(values))
    overrides = sources.parse_overrides(words)
    request = Request("project/task.yaml", overrides, RunFolder("run"), launch, False)
    return prepare(request, no_progress)


def write_logs(path):
    ends = np.arange(40) % 10 == 9
    np.savez(path, observations=np.zeros((40, 1)), actions=np.zeros((40, 1)), timeouts=ends)


@pytest.mark.parametrize(
    ("values", "words", "expected"),
    [
        (EXPLORE, [], None),
        (EXPLORE | {"use_rnd_offline": True}, ["method=naive"], None),
        (EXPLORE | {"bc_coeff": 0.5}, ["method=naive"], "method=naive drops bc_coeff=0.5,"),
        (EXPLORE | {"bc_coeff": 0.5}, ["method=naive", "bc_coeff=0.1"], None),
        (ONLINE | {"num_qs": 4}, ["method=sunrise"], "drops num_qs=4,"),
        (ONLINE | {"coeff": 3}, ["rnd_features=8"], "^coeff, rnd_features have no effect"),
        (EXPLORE, ["coeff=3"], None),
        (ONLINE, ["crop_padding=2"], "^crop_padding has no effect without pixels"),
        (ONLINE, ["prior_share=0.5"], "^prior_share .* uses no prior data"),
        (ONLINE, ["start=[2,2]"], "^start has no effect"),
        (EXPLORE, ["prior_action_range=[0,1]"], "^prior_action_range .* a generated set"),
        (EXPLORE, ["prior_cut=[1,1]"], "^prior_cut has no effect"),
        (EXPLORE, ["labelers=learner", "max_label_lag=8"], "^max_label_lag has no effect"),
        (HER, ["td3_delay=3"], "^td3_delay has no effect with alg=ddpg"),
        (HER, ["td3_delay=3", "alg=td3"], None),
        (ONLINE | {"env_kwargs": {"trouble": "nan"}}, ["env_kwargs={}"], "drops trouble"),
        (ONLINE, ["env=unusual:limited", "env_kwargs.steps=9", "max_episode_steps=50"], "after 9"),
        (EXPLORE | {"method": "bco", "prior_steps": 200, "max_steps": 5}, ["bco_alpha=1"], "2,000"),
    ],
)
def test_a_setting_that_is_dropped_or_unused_is_named(values, words, expected):
    found = prepared(values, *words).warnings
    assert len(found) == bool(expected) and all(re.search(expected, each) for each in found), found


def test_single_names_the_actors_that_it_does_not_start():
    assert prepared(ONLINE, "actors=2", launch="single").warnings == (
        "actors has no effect with --launch single.",
    )
    assert not prepared(ONLINE, "actors=1", launch="single").warnings


def test_a_presets_own_settings_are_not_named():
    overrides = {"method": "online", "env": "toys:Corridor"}
    request = Request("pendulum", overrides, RunFolder("run"), "single", False)
    assert not prepare(request, no_progress).warnings


def test_the_data_commands_name_unused_settings(project):
    write_logs(project / "logs.npz")
    warnings = acme_explore.inspect_data("project/logs.npz", {"prior_steps": 9})["warnings"]
    assert warnings == [
        "prior_steps has no effect on stored data. prior_episodes takes a part of it."
    ]


def test_a_config_finds_its_module_and_data_beside_it_and_so_does_its_run(project, monkeypatch):
    shutil.copy(SUPPORT / "toys.py", project / "my_robot.py")
    write_logs(project / "logs.npz")
    run = prepared({"env": "my_robot:Corridor", "method": "naive", "prior": "logs.npz"})
    assert run.experiment.config.prior.prior == str(project / "logs.npz") and not run.warnings

    folder = RunFolder("run")
    folder.path.mkdir()
    folder.write_config(run.experiment.config, run.origin)
    del sys.modules["my_robot"]
    sys.path.remove(str(project))
    import_paths._config_folders.clear()
    assert acme_explore.inspect_data(project / "logs.npz", env="run")["fits"]


def test_a_file_that_is_passed_over_is_named(project):
    for folder in project, project.parent:
        shutil.copy(SUPPORT / "toys.py", folder / "my_robot.py")
        write_logs(folder / "logs.npz")
    (project / "random").mkdir()
    run = prepared(EXPLORE | {"env": "my_robot:Corridor", "prior": ["logs.npz", "random"]})
    assert run.experiment.config.prior.prior == (str(project.parent / "logs.npz"), "random")
    data, generated, module = run.warnings
    assert "project/logs.npz is not read" in data and "To read project/random" in generated
    assert module.endswith("and not from project/my_robot.py.")
    assert neighbours.GENERATED_SETS == generation.BUILT_IN


def test_a_study_finds_the_files_beside_it(project):
    for name in "task.yaml", "logs.npz":
        (project / name).touch()
    (project / "study.yaml").write_text("sweep: [{preset: [task.yaml], prior: [logs.npz]}]")
    found = studies.combinations("project/study.yaml", {})
    assert found == [("project/task.yaml", {"prior": "project/logs.npz"})]


def test_a_resumed_run_does_not_ignore_labelers_in_its_file():
    origin = {"source": "task.yaml", "overrides": {}}
    stored = EXPLORE | {"labelers": "learner", "origin": origin}
    assert configure.resolve_resumed(stored, "task.yaml", EXPLORE, {}).run.labelers == "learner"
    with pytest.raises(InputError, match="labelers from learner to nodes"):
        configure.resolve_resumed(stored, "task.yaml", EXPLORE | {"labelers": "nodes"}, {})


@pytest.mark.parametrize(
    "text",
    ["a: [" + "1," * 110_000 + "]", "a:\n" + "- 1\n" * 110_000, "a: [" + "{b: 1}," * 55_000 + "]"],
    ids=["flow", "block", "nested"],
)
def test_too_many_values_are_refused_before_the_slow_parser_runs(text, monkeypatch):
    monkeypatch.delattr(sources, "YAML")
    with pytest.raises(InputError, match="more than 100,000 values"):
        sources.parse(text.encode(), "big.yaml")


def test_commas_in_text_are_not_values():
    assert len(sources.parse("a: '" + "," * 110_000 + "'", "long.yaml")["a"]) == 110_000
