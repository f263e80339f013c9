"""The report's page, in a real browser, and the files that it replaces."""

import json
import os
import shutil

import pytest
from helpers import HOSTILE, HOSTILE_SCRIPT, require_programs, run_command
from selenium import webdriver

import acme_explore
from acme_explore.errors import InputError


def test_the_page_opens_in_chromium_with_no_error_no_request_and_no_markup(report_runs, tmp_path):
    require_programs("chromium", "chromedriver")
    before = sorted((path, path.stat().st_mtime) for path in report_runs.rglob("*"))
    assert run_command("report", report_runs, "--out", tmp_path / "report.html").returncode == 0
    assert sorted((path, path.stat().st_mtime) for path in report_runs.rglob("*")) == before
    alone = tmp_path / "elsewhere.html"
    (tmp_path / "report.html").rename(alone)

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    flags = ["--headless", "--disable-gpu", "--disable-background-networking"]
    flags += ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as browser:
        browser.get(alone.as_uri())
        text = browser.execute_script("return document.body.innerText")
        widths = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
        assert not browser.execute_script("return document.querySelectorAll('b, script').length")
        assert not browser.get_log("browser")
        events = [
            json.loads(entry["message"])["message"] for entry in browser.get_log("performance")
        ]
    requests = [
        e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"
    ]
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    assert all(
        words in text for words in ("<b>x</b>", HOSTILE, HOSTILE_SCRIPT, "running, or killed")
    )

    files = sorted((tmp_path / "report-figures").iterdir())
    kinds = [file.name.split("-")[1].partition(".")[0] for file in files[::2]]
    assert kinds == ["learning", "episode", "maze", "maze", "learning", "episode", "health"]
    assert [file.read_bytes()[:4] for file in files] == [b"%PDF", b"\x89PNG"] * len(kinds)
    assert widths == [1320] * len(kinds)


def test_a_report_replaces_only_an_earlier_report(report_runs, tmp_path):
    page, notes = tmp_path / "report.html", tmp_path / "report-figures/notes.png"
    notes.parent.mkdir()
    for file in notes, notes.with_name("09-maze-outdated.png"):
        file.touch()
    for _ in range(2):
        acme_explore.write_report(report_runs / "begun", out=page)
    assert sorted(file.name for file in notes.parent.glob("*.png")) == [
        "01-health.png",
        "notes.png",
    ]
    page.write_text("mine")
    for arguments, out, message in (
        (report_runs, page, "is not a report"),
        (report_runs, tmp_path, "such as report.html"),
        ([report_runs, tmp_path], tmp_path / "new.html", "is not a run"),
        ([], tmp_path / "new.html", "1 to 2,000 runs"),
    ):
        with pytest.raises(InputError, match=message):
            acme_explore.write_report(arguments, out=out)
    assert page.read_text() == "mine"
