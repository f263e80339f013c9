"""The shipped studies, and studies that users write."""

import json

import pytest
from config_helpers import preset_settings

import acme_explore
from acme_explore.config.studies import combinations
from acme_explore.errors import InputError


def methods_by_value(study, key, preset):
    """Returns the methods that a study runs on a preset, for each value that `key` takes."""
    found = {}
    for name, overrides in combinations(study, {"seed": [0]}):
        if name == preset:
            found.setdefault(preset_settings(name, **overrides)[key], set()).add(
                overrides["method"]
            )
    return found


def test_only_explore_and_naive_reset_the_reward_model_and_both_also_run_without():
    found = methods_by_value("paper-adroit", "reset_rm_every", "adroit-relocate")
    assert found[1000] == {"explore", "naive"} and len(found[None]) == 8


@pytest.mark.parametrize("preset", ["cog-pickplace", "cog-closed-drawer", "cog-blocked-drawer"])
def test_the_cog_baselines_run_without_icvf(preset):
    found = methods_by_value("paper-cog", "use_icvf", preset)
    # `oracle` and `online` have no network that starts from ICVF, so they skip it.
    assert found[True] - {"oracle", "online"} == {"explore", "naive", "jsrl"}
    assert found[False] >= {"explore", "naive", "jsrl", "naive_bc", "min_reward"}


@pytest.mark.parametrize("study", [name for name in acme_explore.studies() if "paper-" in name])
def test_the_papers_studies_evaluate_on_100_episodes(study):
    runs = combinations(study, {"seed": [0]})
    assert {preset_settings(name, **overrides)["eval_episodes"] for name, overrides in runs} == {
        100
    }


@pytest.mark.parametrize("study", [name for name in acme_explore.studies() if "paper-" in name])
def test_the_papers_studies_ask_for_a_gpu(study):
    assert {overrides["device"] for _, overrides in combinations(study, {"seed": [0]})} == {"gpu"}


@pytest.mark.parametrize(("name", "description"), acme_explore.studies().items())
def test_each_study_has_the_runs_that_it_says(tmp_path, name, description):
    runs = acme_explore.sweep(name, {}, out=tmp_path, dry_run=True)["runs"]
    assert f": {len(runs)} runs." in description


def test_a_study_takes_overrides_and_names_its_runs_by_what_differs(tmp_path):
    study = tmp_path / "study.yaml"
    grids = [{"preset": ["pendulum", "carmaze"]}, {"preset": ["pendulum"], "tau": [0.01, 0.5]}]
    study.write_text(json.dumps({"sweep": grids}))
    result = acme_explore.sweep(study, {"seed": [7]}, out=tmp_path, dry_run=True)
    names = sorted(folder.rpartition("/")[2] for folder in result["runs"])
    assert names == ["carmaze-seed_7", "pendulum-tau_0.01-seed_7", "pendulum-tau_0.5-seed_7"]
    assert "acme-explore train pendulum tau=0.5 seed=7 " in result["text"]
    for source in study, "paper-cog":
        with pytest.raises(InputError, match="is a study"):
            acme_explore.train(source, out=tmp_path / "run")
    for content in {"sweep": [{"tau": [1]}]}, {"sweep": grids, "tau": 1}, {"sweep": None}:
        study.write_text(json.dumps(content))
        with pytest.raises(InputError, match="list of grids"):
            acme_explore.sweep(study, {}, out=tmp_path)
