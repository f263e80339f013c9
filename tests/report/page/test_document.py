"""The report's page, in a real browser."""

import csv
import datetime
import io
import json
import os
import shutil

import pytest
from helpers import HOSTILE, HOSTILE_SCRIPT, require_programs
from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait
from written_runs import evaluations, write_run

import acme_explore

FORMULA = "=1+1 <b>%{x}&amp;"  # Special to spreadsheets, to HTML and to plotly.js.
MARKUP = '</script><a href="x">y</a>'
LABEL = f"explore prior={MARKUP}"
ERROR = f"Node 'actor_0' failed.\nTraceback (most recent call last):\nKeyError: {MARKUP}\nAdvice."
CHART = """[...document.querySelectorAll('.chart:not([hidden])')]
    .filter(chart => chart.querySelector('h3').textContent == arguments[0]).at(-1)"""


@pytest.fixture(scope="module")
def page(report_runs, tmp_path_factory):
    """A report on real runs, and on two written runs of another task, of which one failed."""
    folder = tmp_path_factory.mktemp("page")
    runs = shutil.copytree(report_runs, folder / "runs")
    task = {"env": "toys:Written", "prior": MARKUP}
    learner = {"source": "learner", "env_steps": 7000, "q": -2.5, "critic_loss": float("nan")}
    lost = [learner, *evaluations([1] * 65 + [0] * 5, **{"return": -0.25})]
    write_run(runs / FORMULA, lost, {"status": "finished"}, **task)
    rows = evaluations([0.5, 0.5], every=150)
    failed = write_run(runs / "failed", rows, {"status": "failed", "error": ERROR}, seed=1, **task)
    (failed / "logs/actor_0.log").write_text("".join(f"line {n}\n" for n in range(5000)) + MARKUP)
    write_run(runs / "plain", evaluations([0]), {"status": "finished"}, env=task["env"])

    before = sorted((path, path.stat().st_mtime) for path in runs.rglob("*"))
    acme_explore.write_report(runs, out=folder / "report.html")
    assert sorted((path, path.stat().st_mtime) for path in runs.rglob("*")) == before
    (folder / "alone").mkdir()
    return (folder / "report.html").rename(folder / "alone/page.html")


@pytest.fixture(scope="module")
def browser(page):
    require_programs("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    flags = ["--headless", "--disable-gpu", "--disable-background-networking"]
    flags += ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as opened:
        downloads = {"behavior": "allow", "downloadPath": str(page.parent)}
        opened.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
        opened.set_window_size(1280, 900)
        opened.get(page.as_uri())
        wait_until_drawn(opened)
        yield opened
        assert not opened.get_log("browser")


def wait_for(browser, condition):
    return WebDriverWait(browser, 120, poll_frequency=0.1).until(lambda _: condition())


def wait_until_drawn(browser):
    wait_for(browser, lambda: browser.execute_script("return document.body.ariaBusy") == "false")


def chart(browser, title):
    """Returns the last chart that has this title."""
    return browser.execute_script(f"return {CHART}", title)


def traces(browser, title):
    wait_until_drawn(browser)
    found = browser.execute_script(f"return {CHART}.querySelector('.plot').data", title)
    return [trace for trace in found if "name" in trace]


def click(browser, element):
    browser.execute_script("arguments[0].click()", element)


def saved(browser, page, holder):
    """Saves a chart or a table, and returns the rows of the file."""
    click(browser, holder.find_element("class name", "save"))
    (file,) = wait_for(browser, lambda: [f for f in page.parent.glob("*.csv") if f.stat().st_size])
    rows = list(csv.DictReader(io.StringIO(file.read_text("utf-8"))))
    file.unlink()
    return rows


def test_the_page_asks_for_nothing_and_keeps_users_text_as_text(browser, page):
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
    urls = [each["request"]["url"] for each in sent]
    assert [url for url in urls if not url.startswith(("data:", "blob:"))] == [page.as_uri()]
    assert not browser.find_elements("css selector", "b, a[href='x']")
    assert len(browser.find_elements("tag name", "script")) == 3
    text = browser.execute_script("return document.body.innerText")
    for words in "<b>x</b>", HOSTILE, HOSTILE_SCRIPT, FORMULA, LABEL, "running, or killed":
        assert words in text
    widths = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
    assert widths == [1650, 1650]
    made = browser.find_element("tag name", "time").get_attribute("datetime")
    assert abs(datetime.datetime.fromisoformat(made).timestamp() - page.stat().st_mtime) < 600


def test_the_page_begins_with_failures_and_verdicts(browser):
    failure = browser.find_element("css selector", "main > :first-child > .failed")
    assert "failed in the node actor_0" in failure.text
    assert failure.find_element("class name", "cause").text == f"KeyError: {MARKUP}"
    log = failure.find_element("class name", "log").get_attribute("textContent")
    assert log.startswith("line 4961\n") and log.endswith(f"line 4999\n{MARKUP}")
    text = browser.find_element("id", "verdicts").text
    assert "Success was reached and lost." in text and f"{FORMULA}: Evaluation success" in text


def test_hovering_gives_a_value_and_says_what_is_interpolated(browser):
    line = traces(browser, "Evaluation success")[0]
    assert len(line["x"]) == 71 and line["x"][:4] == [100, 150, 200, 300]
    assert [size > 0 for size in line["marker"]["size"][:4]] == [True, False, False, True]
    plot = chart(browser, "Evaluation success").find_element("class name", "plot")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", plot)
    browser.execute_script("Plotly.relayout(arguments[0], {'xaxis.range': [140, 260]})", plot)
    area = plot.find_element("class name", "nsewdrag")
    above = round(-area.size["height"] * 0.25 / 1.08)  # The value is 0.75.
    webdriver.ActionChains(browser).move_to_element_with_offset(area, 0, above).perform()
    (label,) = wait_for(browser, lambda: plot.find_elements("class name", "hovertext"))
    text = label.get_attribute("textContent")
    assert text.startswith(f"{LABEL}step 200: 0.75") and "2 of 2 runs, 1 interpolated" in text


def test_a_legend_hides_its_line_in_each_chart_of_the_task(browser):
    button = browser.find_elements("css selector", "#s3 > .legend button")[0]
    assert button.text == LABEL
    for counts in [1, 0], [2, 1]:
        click(browser, button)
        titles = "Evaluation success", "Evaluation return"
        assert [len(traces(browser, title)) for title in titles] == counts


def test_the_diagnosis_shows_the_chosen_run(browser, page):
    chooser = Select(browser.find_element("tag name", "select"))
    chooser.select_by_visible_text("corridor")
    levels = {
        line["name"]: line["y"][-1] for line in traces(browser, "Q beside the possible returns")
    }
    assert (levels["lowest possible"], levels["highest possible"]) == (-10, 0)
    assert -10 < levels["corridor"] < 0
    assert traces(browser, "The bonus beside the reward")[0]["y"] == [1, 1]
    for title in "Critic loss", "Entropy of the policy", "The reward model's error":
        assert traces(browser, title)[0]["x"] == [300, 400, 500, 600]

    click(browser, browser.find_element("link text", FORMULA))
    (row,) = saved(browser, page, chart(browser, "Q beside the possible returns"))
    assert list(row.values()) == [f"'{FORMULA}", "mean Q", "7000", "-2.5"]


def test_a_table_sorts_by_value_and_is_saved_as_shown(browser, page):
    table = browser.find_element("css selector", "#runs .table")
    heading = table.find_elements("tag name", "th")[2]
    for steps in ["0", "7000"], ["7000", "0"]:
        click(browser, heading)
        rows = saved(browser, page, table)
        assert [rows[0]["steps"], rows[-1]["steps"]] == steps
    assert {f"'{FORMULA}", HOSTILE, "<b>x</b>"} <= {row["run"] for row in rows}
    seeds = saved(browser, page, browser.find_element("css selector", "#s3 .table"))
    assert [row["final return"] for row in seeds] == ["-0.25", "", ""]


def test_a_curve_is_saved_with_every_evaluation(browser, page):
    rows = saved(browser, page, chart(browser, "Evaluation success"))
    assert len(rows) == 72
    assert list(rows[2].values()) == [LABEL, "200", "0.75", "0.5", "1", "2", "1"]


def test_the_page_fits_a_phone_and_follows_dark_mode(browser):
    phone = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    paper = f"return {CHART}.querySelector('.plot').layout.paper_bgcolor"
    wait_for(browser, lambda: browser.execute_script(paper, "Evaluation success") == "#1a202a")
    wait_for(browser, lambda: browser.execute_script("return document.body.scrollWidth") <= 390)
    background = browser.find_element("tag name", "body").value_of_css_property("background-color")
    assert background == "rgba(18, 22, 29, 1)"
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_each_figure_is_written_as_png_and_pdf(page):
    files = sorted(page.parent.parent.glob("report-figures/[0-9]*"))
    kinds = [file.name.split("-")[1].partition(".")[0] for file in files[::2]]
    assert " ".join(kinds) == "learning episode maze maze learning episode learning health"
    assert [file.read_bytes()[:4] for file in files] == [b"%PDF", b"\x89PNG"] * len(kinds)
