"""The files that `write_report` reads and replaces."""

import base64

import pytest
from written_runs import evaluations, write_run

import acme_explore
from acme_explore.cli.main import main
from acme_explore.errors import InputError
from acme_explore.report.page import figures
from acme_explore.runtime.storage.run_folder import RunFolder


@pytest.fixture
def begun(tmp_path, monkeypatch):
    """A run without metrics. Its one figure is left blank, which is quicker to draw."""
    monkeypatch.setattr(figures, "health", lambda *_: figures.Figure((1, 1)))
    return write_run(tmp_path / "runs/begun", [], None)


def test_a_report_replaces_only_an_earlier_report(begun, tmp_path):
    page, empty = tmp_path / "report.html", tmp_path / "empty"
    empty.mkdir()
    page.write_text("mine")
    for arguments, out, message in (
        (begun, page, "is not a report"),
        (begun, tmp_path, "such as report.html"),
        ([begun, empty], tmp_path / "new.html", "is not a run"),
        ([], tmp_path / "new.html", "1 to 2,000 runs"),
    ):
        with pytest.raises(InputError, match=message):
            acme_explore.write_report(arguments, out=out)
    assert page.read_text() == "mine"


def test_a_report_removes_only_the_figures_that_a_report_wrote(begun, tmp_path):
    page, folder = tmp_path / "report.html", tmp_path / "report-figures"
    folder.mkdir()
    (folder / "1-maze-sketch.png").write_bytes(b"mine")
    (folder / "09-maze-outdated.png").write_bytes(b"old")
    earlier_release = f'content="acme-explore report" "x,{base64.b64encode(b"old").decode()}"'
    page.write_text(earlier_release)
    for _ in range(2):
        acme_explore.write_report(begun, out=page)
    assert {file.name for file in folder.glob("*.png")} == {"01-health.png", "1-maze-sketch.png"}

    (folder / "01-health.png").write_bytes(b"edited")
    with pytest.raises(InputError, match=r"01-health\.png would be replaced"):
        acme_explore.write_report(begun, out=page)
    assert (folder / "01-health.png").read_bytes() == b"edited"


def test_a_killed_run_shows_its_newest_log_unless_that_is_a_link(begun, tmp_path):
    (begun / "logs/learner.log").write_bytes(b"last words \xff")
    (tmp_path / "private").write_text("a private note")
    (begun / "logs/actor_0.log").symlink_to(tmp_path / "private")
    text = acme_explore.write_report(begun, out=tmp_path / "r.html")["page"].read_text("utf-8")
    assert "last words \N{REPLACEMENT CHARACTER}" in text and "a private note" not in text


def test_a_sweep_ends_with_the_leading_method_and_how_to_go_on(tmp_path, monkeypatch, capsys):
    finished, failed = {"status": "finished"}, {"status": "failed", "saved_step": 300}
    runs = [
        write_run(tmp_path / "a", evaluations([0, 0.5]), finished),
        write_run(tmp_path / "b", evaluations([0, 1]), finished, method="naive"),
        write_run(tmp_path / "c", evaluations([1]), failed, seed=1),
        tmp_path / "never begun",
    ]
    result = {"text": "", "runs": {str(run): RunFolder(run).read_summary() for run in runs}}
    monkeypatch.setattr(acme_explore, "sweep", lambda *_, **options: result)
    assert main(["sweep", "pendulum", "--out", str(tmp_path)]) == 1
    *_, third, _, _, outcome, advice = capsys.readouterr().out.splitlines()
    assert "failed, saved at step 300" in third
    assert outcome.startswith("toys:Corridor: naive leads.") and "2 of 3 runs" in outcome
    assert advice == "To resume the unfinished runs, run the same command again."


@pytest.mark.parametrize(
    ("settings", "summary", "words"),
    [
        ({}, None, "It has no checkpoint. If it is no longer running, this starts it again"),
        ({}, {"status": "interrupted", "saved_step": 1200}, "saved at step 1,200. This resumes it"),
        ({"control_hz": 10}, None, "Resuming resets the robot"),
        ({"env": "object:Reach"}, None, "acme_explore.fit(env, prior, out="),
    ],
)
def test_an_unfinished_run_is_told_how_to_go_on(begun, tmp_path, settings, summary, words):
    run = write_run(tmp_path / "run", [], summary, **settings)
    assert words in acme_explore.write_report(run, out=tmp_path / "r.html")["page"].read_text()
