"""A study's claims are judged rightly, and only on runs of the same code."""

import csv
import math
import os

import pytest
import study
from claims import Result, difference, parse_claims
from helpers import CORRIDOR, ROOT
from pytest import approx

import acme_explore
from acme_explore.api.sweeps.grid import expand
from acme_explore.errors import InputError

FILES = sorted(map(str, ROOT.glob("launch/experiments/studies/*.yaml")))
HELD_STEPS = {"a": [100, 200, 300], "b": [800, None, None]}
RESULTS = [
    Result(method, {"method": method}, {"held_step": s, "mean_success": 0, "env_steps": 1000}, [])
    for method, steps in HELD_STEPS.items()
    for s in steps
]
A, B = {"method": "a"}, {"method": "b"}


def test_the_standard_error_of_a_difference():
    assert difference([1, 3], [0, 0, 3]) == approx((1, 2**0.5))


@pytest.mark.parametrize(("gap", "side"), [(-2.1, "below"), (-2, None), (2, None), (2.1, "above")])
def test_clearly_means_more_than_two_standard_errors(gap, side):
    assert difference([gap - 1, gap + 1], [0, 0]).clear_side == side


@pytest.mark.parametrize(
    ("claim", "verdicts"),
    [
        ({"at_most": 300}, [True, False]),
        ({"at_most": 299}, [False, False]),
        ({"at_least": 101}, [False, True]),
        ({"runs": B, "at_most": 1000}, [False]),  # Never is later than the run's end.
        ({"runs": B, "of": 1, "at_most": 1000}, [True]),
        ({"runs": B, "of": 2, "at_most": 1000}, [False]),
        ({"of": "median", "at_most": 1000}, [True, False]),
        ({"runs": B, "of": "mean", "at_most": 934}, [True]),  # Here it counts as the run's end.
        ({"runs": B, "of": "mean", "at_most": 933}, [False]),
        ({"runs": A, "against": B, "clearly": "below"}, [True]),
        ({"runs": A, "against": B, "clearly": "above"}, [False]),
        ({"runs": A, "against": B, "not_clearly": "below"}, [False]),
        ({"runs": A, "against": B, "not_clearly": "above"}, [True]),
        ({"runs": A, "against": B, "of": "geometric_mean", "at_most": 0.2}, [True]),
        ({"runs": A, "against": B, "of": "geometric_mean", "at_most": 0.19}, [False]),
        ({"runs": B, "against": B, "of": "median", "at_most": 1}, [False]),
    ],
)
def test_a_claims_verdicts(claim, verdicts):
    (parsed,) = parse_claims([{"figure": "held_step", **claim}], "study")
    assert [holds for holds, _ in parsed.verdicts(RESULTS)] == verdicts


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("held_step", math.inf),
        ("no_such_step", None),
        ("evaluation.success", 0.8),
        ("evaluation.success@200", 0.2),
        ("evaluation.success@100:200", 0.15),
        ("evaluation.success@200:", 0.5),
        ("evaluation.success@150", None),
        ("late_success", 0.8),
        ("best_return", -1),
    ],
)
def test_a_runs_figures(name, value):
    evaluations = (100, 0.1, -9), (200, 0.2, -1), (300, 0.8, -2)
    rows = [
        {"source": "evaluation", "env_steps": step, "success": success, "return": total}
        for step, success, total in evaluations
    ]
    rows.append({"source": "episode", "env_steps": 300, "success": 0.0, "return": 0})
    summary = {"held_step": None, "mean_success": 0.4, "env_steps": 300}
    assert Result("a", {}, summary, rows).figure(name) == approx(value)


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({}, "give one of"),
        ({"at_most": 1, "rnus": A}, "rnus"),
        ({"clearly": "above"}, "give against"),
        ({"against": B, "at_most": 1}, "a ratio needs"),
        ({"runs": {"method": "c"}, "at_most": 1}, "selects 0 runs with method=c"),
        ({"figure": "hold_step", "at_most": 1}, "no figure hold_step"),
    ],
)
def test_a_claim_that_could_not_fail_is_refused(claim, message):
    with pytest.raises(InputError, match=message):
        (parsed,) = parse_claims([{"figure": "held_step", **claim}], "study")
        parsed.check_selection(RESULTS)
        list(parsed.verdicts(RESULTS))


@pytest.mark.parametrize("name", [*acme_explore.studies(), *FILES], ids=os.path.basename)
def test_every_claim_is_about_runs_that_its_study_has(name, tmp_path):
    if claims := study.read_claims(name):
        launch = "local_mp" if "launchpad" in name else "single"
        planned = study.results_of(expand(name, {}, tmp_path, launch))
        for claim in claims:
            claim.check_selection(planned)


def test_the_code_is_the_package_and_the_presets_but_no_study():
    names = study._code_files()
    assert {"errors.py", "data/generate/ant.npz", "pendulum.yaml"} <= names.keys()
    assert not any(name.endswith((".pyc", "-study.yaml")) for name in names)


@pytest.fixture
def module(tmp_path, monkeypatch):
    """A file that stands in for the package's source."""
    (file := tmp_path / "agent.py").write_text("first")
    monkeypatch.setattr(study, "_code_files", lambda: {"agent.py": file})
    return file


def test_runs_are_set_aside_if_the_code_changes_during_training(module, tmp_path):
    with (
        pytest.raises(study.StudyFailed, match="changed"),
        study.unchanged_code(tmp_path) as folder,
    ):
        assert os.environ["ACME_EXPLORE_CACHE"] == str(folder / "cache")
        (folder / "run").mkdir(parents=True)
        module.write_text("second")
    assert not folder.exists() and list(tmp_path.glob("*-changed-*/run"))


@pytest.mark.runs
def test_a_study_is_checked_and_its_runs_are_reused(module, tmp_path, monkeypatch, capsys):
    def run(least_return):
        (tmp_path / "mine.yaml").write_text(f"""
sweep: [{{preset: [{CORRIDOR}], method: [online], seed: [3]}}]
expect: [{{figure: final_return, at_least: {least_return}}}]""")
        return study.main(["mine.yaml", "max_steps=10"]), capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    status, output = run(-20)
    assert status == 0 and "- pass: corridor: final_return is at least -20" in output
    (file,), (summary,) = tmp_path.rglob("*.csv"), tmp_path.rglob("summary.json")
    (row,) = csv.DictReader(file.read_text().splitlines())
    assert (row["seed"], row["steps"], row["held_step"]) == ("3", "10", "never")

    first = summary.read_text()
    status, output = run(0)
    assert status == 1 and "- FAIL: " in output and summary.read_text() == first
    module.write_text("second")
    assert not study.code_folder(tmp_path / "runs/learning").exists()
