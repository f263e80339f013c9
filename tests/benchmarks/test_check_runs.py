"""The learning checks count only runs of the same code and settings."""

import os

import pytest
from helpers import CORRIDOR, ROOT

from acme_explore.benchmarks import check_runs
from acme_explore.benchmarks.check_runs import CheckFailed, check_folder, finished_runs


@pytest.fixture
def module(tmp_path, monkeypatch):
    """A source file in a folder that stands in for the package."""
    (package := tmp_path / "package").mkdir()
    monkeypatch.setattr(check_runs, "_package_folders", lambda: [package])
    (package / "agent.py").write_text("first")
    return package / "agent.py"


def test_the_digest_covers_the_source_and_the_presets():
    folders = [folder.resolve() for folder in check_runs._package_folders()]
    assert folders == [ROOT.resolve() / "acme_explore", ROOT.resolve() / "configs"]


def test_the_folder_changes_with_the_code_the_settings_and_the_data(module, tmp_path):
    preset, prior, env = (tmp_path / name for name in ("preset.yaml", "prior.npz", "env.py"))
    preset.write_text(CORRIDOR.read_text())
    for file in prior, env:
        file.write_text("first")

    def folder(launch="single", **grid):
        grid = {"prior": [prior]} | grid
        return check_folder(str(preset), grid, out=tmp_path, launch=launch, inputs=[env])

    seen = [folder(), folder(eval_episodes=[9]), folder(prior=["random"]), folder("local_mp")]
    (module.parent / "__pycache__").mkdir()
    (module.parent / "__pycache__/agent.pyc").write_text("bytecode")
    for file in module, prior:
        os.utime(file, (0, 0))
    assert folder() == seen[0]

    preset.write_text(CORRIDOR.read_text().replace("max_steps: 600", "max_steps: 500"))
    seen.append(folder())
    for file in module, module.with_name("shipped.yaml"), prior, env:
        file.write_text("second")
        seen.append(folder())
    assert len(set(seen)) == len(seen)


def test_runs_are_set_aside_if_the_code_changes_during_training(module, tmp_path, monkeypatch):
    def sweep(source, grid, *, out, **options):
        assert os.environ["ACME_EXPLORE_CACHE"] == str(out.parent / "cache")
        (out / "seed_0").mkdir(parents=True)
        module.write_text("second")
        return {"runs": {str(out / "seed_0"): {"status": "finished"}}}

    monkeypatch.setattr(check_runs, "sweep", sweep)
    folder = check_folder(str(CORRIDOR), {}, out=tmp_path, launch="single")
    with pytest.raises(CheckFailed, match="changed"):
        finished_runs(str(CORRIDOR), {}, out=tmp_path)
    assert not folder.exists() and list(folder.parent.glob("*-changed-*/seed_0"))


def test_a_failed_run_is_not_counted(module, tmp_path, monkeypatch):
    monkeypatch.setattr(check_runs, "sweep", lambda *_, **__: {"runs": {"seed_0": {}}})
    with pytest.raises(CheckFailed, match="seed_0"):
        finished_runs(str(CORRIDOR), {}, out=tmp_path)


@pytest.mark.runs
def test_a_run_is_reused_until_the_code_changes(module, tmp_path):
    def runs():
        return finished_runs(str(CORRIDOR), {"method": ["online"], "max_steps": [10]}, out=tmp_path)

    first = runs()
    assert runs() == first
    module.write_text("second")
    assert runs().keys().isdisjoint(first)
    assert all((folder / "summary.json").exists() for folder in first)
