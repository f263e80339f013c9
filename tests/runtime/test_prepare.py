"""A user's settings and files are used, or the user is told."""

import re
import shutil
import sys

import numpy as np
import pytest
from helpers import SUPPORT

import acme_explore
from acme_explore import InputError
from acme_explore.cli.main import main
from acme_explore.config import sources, studies, unused
from acme_explore.config.sources import with_paths_beside
from acme_explore.data.generate import generation
from acme_explore.data.source import no_progress
from acme_explore.runtime import configure
from acme_explore.runtime.prepare import Request, prepare
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils import import_paths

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


@pytest.mark.parametrize(
    ("values", "words", "expected"),
    [
        (ONLINE, ["rnd_features=8"], "rnd_features has no effect"),
        (ONLINE, ["prior=random"], "prior has no effect in method=online"),
        (ONLINE, ["--actors=2"], "actors has no effect with --launch single"),
        (ONLINE, ["--actors=2", "--seeds=0,1"], "actors has no effect with --launch single"),
        (ONLINE, ["max_action_change=0.1"], "no effect without control_hz"),
        (ONLINE | {"env_kwargs": {"at": 9}}, ["env_kwargs={trouble: null}"], "drops at"),
        (ONLINE, ["env=unusual:limited", "env_kwargs.steps=9", "max_episode_steps=50"], "after 9"),
    ],
)
def test_a_typed_setting_without_effect_is_refused(project, capsys, values, words, expected):
    (project / "task.yaml").write_text(sources.to_yaml(values))
    assert main(["train", "project/task.yaml", *words, "--launch=single", "--out=run"]) == 2
    assert expected in capsys.readouterr().err and not RunFolder("run").path.exists()


def test_only_the_typed_settings_are_refused():
    with unused.refusing(["seed"]):
        assert prepared(ONLINE | {"coeff": 3}, "seed=1", "rnd_features=8").warnings
    with unused.refusing(["td3_delay"]), pytest.raises(InputError, match="td3_delay has no effect"):
        unused.check_typed(configure.resolve(HER, {"td3_delay": 3}))


def test_the_data_commands_refuse_a_typed_setting_unless_it_is_allowed(project, capsys):
    write_logs(project / "logs.npz")
    words = ["data", "inspect", "project/logs.npz", "prior_steps=9"]
    assert main(words) == 2 and "prior_steps has no effect" in capsys.readouterr().err
    assert main([*words, "--allow-unused"]) == 0


def test_a_path_that_could_mean_two_files_is_refused(project):
    for folder in project, project.parent:
        write_logs(folder / "logs.npz")
    with pytest.raises(InputError, match=f"{project.parent}/logs.npz.* or {project}/logs.npz"):
        prepared(EXPLORE | {"prior": "logs.npz"})
    assert sources.read_source("project/task.yaml", {"prior": "another"})["prior"] == "logs.npz"


@pytest.mark.parametrize("name", generation.BUILT_IN)
def test_a_file_beside_the_config_with_a_generated_sets_name_is_refused(project, name):
    (project / name).mkdir()
    with pytest.raises(InputError, match=f"built-in '{name}' or {project / name}"):
        prepared(EXPLORE | {"prior": name})
    found = with_paths_beside({"prior": f"./{name}", "from_run": name}, "project")
    assert found == {"prior": f"project/./{name}", "from_run": f"project/{name}"}


def test_a_module_that_could_be_two_files_is_refused(project):
    for folder in project, project.parent:
        shutil.copy(SUPPORT / "toys.py", folder / "my_robot.py")
    with pytest.raises(InputError, match=f"{project.parent}/my_robot.py or {project}/my_robot.py"):
        prepared(ONLINE | {"env": "my_robot:Corridor"})


def test_an_installed_module_is_refused_only_if_it_hides_other_source(project):
    shutil.copy(SUPPORT / "toys.py", project)
    assert prepared(ONLINE).experiment
    (project / "toys.py").write_text("")
    with pytest.raises(InputError, match=f"{SUPPORT}/toys.py or {project}/toys.py"):
        prepared(ONLINE)


@pytest.mark.parametrize("name", ["pendulum", "goals-study"])
def test_a_file_with_the_name_of_a_preset_or_a_study_is_refused(project, name):
    (project.parent / name).write_text("env: toys:Corridor")
    with pytest.raises(InputError, match=rf"Write \./{name} for the file"):
        studies.combinations(name, {}) and sources.read_source(name)
    assert sources.read_source(f"./{name}") == {"env": "toys:Corridor"}


@pytest.mark.parametrize(
    ("method", "read"), [("supe_counts", "learned"), ("viskill", "project/learned")]
)
def test_skills_are_a_path_for_viskill_alone(project, method, read):
    (project / "learned").mkdir()
    own = {"skills": "learned"}
    found = with_paths_beside(own | {"by_method": {method: own}}, "project", {"method": method})
    assert found["skills"] == found["by_method"][method]["skills"] == read


@pytest.mark.parametrize(
    "key", ["prior", "reward_classifier", "skills", "robot_name", "env_kwargs.a"]
)
@pytest.mark.parametrize("text", ["take #2.npz", "#2"])
def test_a_typed_value_is_not_cut_at_a_hash(key, text):
    assert sources.parse_overrides([f"{key}={text}"]) == {key: text}
    assert sources.parse_overrides(sources.to_words({key: text})) == {key: text}


@pytest.mark.parametrize("word", ["off", "No", "ON", "None"])
def test_a_bare_word_that_would_reach_the_environment_as_text_is_refused(project, word):
    file = project / "task.yaml"
    for text in "env_kwargs: {arm: {motors: %s}}", "sweep: [{env_kwargs.motors: [%s]}]":
        file.write_text(text % word)
        with pytest.raises(InputError, match=f"motors is {word}"):
            sources.read_file(file)
        file.write_text(text % f"'{word}'")
        assert word in str(sources.read_file(file))
    with pytest.raises(InputError, match=f"motors is {word}"):
        sources.parse_overrides([f"env_kwargs={{motors: {word}}}"])
    stored = {"env_kwargs": {"motors": word}, "origin": {}}
    file.write_text(sources.to_yaml(stored))
    assert sources.read_file(file) == stored


def test_a_resumed_run_keeps_a_default_that_has_since_changed():
    stored = EXPLORE | {"tau": 0.5, "origin": {"source": "task.yaml", "overrides": {}}}
    assert configure.resolve_resumed(stored, "task.yaml", EXPLORE, {}).agent.tau == 0.5
    with pytest.raises(InputError, match=r"tau from 0\.5 to 0\.1"):
        configure.resolve_resumed(stored, "task.yaml", EXPLORE | {"tau": 0.1}, {})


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


def test_a_method_that_follows_the_time_limit_does_not_resume_under_another():
    run = prepared(EXPLORE | {"method": "supe_counts", "max_episode_steps": 20})
    (folder := RunFolder("run")).path.mkdir()
    folder.write_config(run.experiment.config, run.origin | {"episode_steps": 1000})
    with pytest.raises(InputError, match="was 1,000 steps and is now 20"):
        prepare(Request("project/task.yaml", {}, folder, "local_mp", True), no_progress)


def test_a_study_finds_the_skills_of_its_presets_method_beside_it(project):
    (project / "learned").mkdir()
    (project / "study.yaml").write_text(
        "sweep: [{preset: [viskill-latch], skills: [learned]},"
        " {preset: [auto-cube], skills: [learned]}]"
    )
    found = [run["skills"] for _, run in studies.combinations("project/study.yaml", {})]
    assert found == ["project/learned", "learned"]
