"""The files that `write_report` reads and replaces."""

import base64

import pytest
from written_runs import write_run

import acme_explore
from acme_explore.errors import InputError
from acme_explore.report.page import figures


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
