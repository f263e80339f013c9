"""The report's page, in a real browser."""

import csv
import datetime
import io
import json
import os
import shlex
import shutil
import sys
import types

import pytest
from helpers import HOSTILE, HOSTILE_SCRIPT, require_programs
from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait
from written_runs import evaluations, write_run

import acme_explore
from acme_explore.cli.main import main
from acme_explore.report.display import show_page
from acme_explore.runtime.storage.run_folder import RunFolder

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
def compared(tmp_path_factory):
    """A report on written runs: two methods on a named task, and two lambdas of one class."""
    runs = tmp_path_factory.mktemp("compared") / "runs"
    finished, named = {"status": "finished"}, {"task_name": "reach"}
    for seed, rates in enumerate([[0, 1, 1, 1], [0, 0, 0, 0]]):
        rows = [{"source": "learner", "env_steps": 400, "q": -seed}, *evaluations(rates)]
        write_run(runs / f"train_{seed}", rows, finished, seed=seed, **named)
    many = dict.fromkeys(("tau", "discount", "coeff", "learning_rate", "init_temperature"), 0.5)
    many |= {"batch_size": 8, "utd_ratio": 1, "num_qs": 3, "rnd_features": 4, "prior_seed": 1}
    for seed in 0, 1:
        fitted = {"env": "object:Corridor", "method": "naive", "seed": seed, **named}
        write_run(runs / f"fit_{seed}", evaluations([1, 1, 1, 1]), finished, **fitted)
        rows = evaluations([seed] * 3)
        origin = {"choice": {"method": "explore", "settings": {}, "reason": MARKUP}}
        own = {"env": "object:Slope", "seed": seed, **many}
        write_run(runs / f"lambda_{seed}", rows, finished, origin, **own)
    return acme_explore.write_report(runs, out=runs.parent / "report.html")["page"]


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def chromium(downloads):
    require_programs("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    flags = ["--headless", "--disable-gpu", "--disable-background-networking"]
    flags += ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as opened:
        saving = {"behavior": "allow", "downloadPath": str(downloads)}
        opened.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        opened.set_window_size(1280, 900)
        yield opened
        assert not opened.get_log("browser")


@pytest.fixture
def browser(chromium, page):
    return showing(chromium, page)


@pytest.fixture
def comparing(chromium, compared):
    return showing(chromium, compared)


def showing(browser, page):
    if browser.current_url != page.as_uri():
        browser.get_log("performance")
        browser.get(page.as_uri())
    wait_until_drawn(browser)
    return browser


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


def texts(browser, selector):
    return [each.text for each in browser.find_elements("css selector", selector)]


def set_width(browser, width):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)


def plot_area(browser, title):
    """Scrolls to a chart. Returns its plot, and the area within its axes."""
    plot = chart(browser, title).find_element("class name", "plot")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", plot)
    wait_until_drawn(browser)
    return plot, plot.find_element("class name", "nsewdrag")


def saved(browser, downloads, holder):
    """Saves a chart or a table, and returns the rows of the file."""
    click(browser, holder.find_element("class name", "save"))
    (file,) = wait_for(browser, lambda: [f for f in downloads.glob("*.csv") if f.stat().st_size])
    rows = list(csv.DictReader(io.StringIO(file.read_text("utf-8"))))
    file.unlink()
    return rows


def test_the_page_asks_for_nothing_and_keeps_users_text_as_text(chromium, page):
    chromium.get("about:blank")
    browser = showing(chromium, page)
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
    assert "It has no checkpoint. Once the cause is mended, this starts it again:" in text
    assert "Success was reached and lost." in text and f"{FORMULA}: Evaluation success" in text


def test_hovering_gives_a_value_and_says_what_is_interpolated(browser):
    line = traces(browser, "Evaluation success")[0]
    assert len(line["x"]) == 71 and line["x"][:4] == [100, 150, 200, 300]
    assert [size > 0 for size in line["marker"]["size"][:4]] == [True, False, False, True]
    plot, area = plot_area(browser, "Evaluation success")
    browser.execute_script("Plotly.relayout(arguments[0], {'xaxis.range': [140, 260]})", plot)
    above = round(-area.size["height"] * 0.25 / 1.08)  # The value is 0.75.
    webdriver.ActionChains(browser).move_to_element_with_offset(area, 0, above).perform()
    (label,) = wait_for(browser, lambda: plot.find_elements("class name", "hovertext"))
    text = label.get_attribute("textContent")
    assert text.startswith(f"{LABEL}step 200: 0.75") and "2 of 2 runs, 1 interpolated" in text


def test_a_legend_hides_its_line_in_each_chart_of_the_task(browser):
    button = browser.find_elements("css selector", "#s3 > .legend button")[0]
    assert button.text == f"{LABEL} (solved in 1 of 2)"
    for counts in [1, 0], [2, 1]:
        click(browser, button)
        titles = "Evaluation success", "Evaluation return"
        assert [len(traces(browser, title)) for title in titles] == counts


def test_the_diagnosis_shows_the_chosen_run(browser, downloads):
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
    (row,) = saved(browser, downloads, chart(browser, "Q beside the possible returns"))
    assert list(row.values()) == [f"'{FORMULA}", "mean Q", "7000", "-2.5"]


def test_a_table_sorts_by_value_and_is_saved_as_shown(browser, downloads):
    table = browser.find_element("css selector", "#runs .table")
    heading = table.find_elements("tag name", "th")[2]
    for steps in ["0", "7000"], ["7000", "0"]:
        click(browser, heading)
        rows = saved(browser, downloads, table)
        assert [rows[0]["steps"], rows[-1]["steps"]] == steps
    assert {f"'{FORMULA}", HOSTILE, "<b>x</b>"} <= {row["run"] for row in rows}
    seeds = saved(browser, downloads, browser.find_element("css selector", "#s3 .table"))
    assert [row["final return"] for row in seeds] == ["-0.25", "", ""]


def test_a_curve_is_saved_with_every_evaluation(browser, downloads):
    rows = saved(browser, downloads, chart(browser, "Evaluation success"))
    assert len(rows) == 72
    assert list(rows[2].values()) == [LABEL, "200", "0.75", "0.5", "1", "2", "1"]


def test_the_page_fits_a_phone_and_follows_dark_mode(browser):
    set_width(browser, 390)
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    paper = f"return {CHART}.querySelector('.plot').layout.paper_bgcolor"
    wait_for(browser, lambda: browser.execute_script(paper, "Evaluation success") == "#1a202a")
    wait_for(browser, lambda: browser.execute_script("return document.body.scrollWidth") <= 390)
    background = browser.find_element("tag name", "body").value_of_css_property("background-color")
    assert background == "rgba(18, 22, 29, 1)"
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {})


def test_each_figure_is_written_as_png_and_pdf(page):
    files = sorted(page.parent.parent.glob("report-figures/[0-9]*"))
    kinds = [file.name.split("-")[1].partition(".")[0] for file in files[::2]]
    assert " ".join(kinds) == "learning episode maze maze learning episode learning health"
    assert [file.read_bytes()[:4] for file in files] == [b"%PDF", b"\x89PNG"] * len(kinds)


@pytest.mark.runs
def test_a_failed_run_gives_its_saved_step_and_a_command_that_resumes_it(
    chromium, finished_run, tmp_path
):
    folder = RunFolder(shutil.copytree(finished_run, tmp_path / "it's failed"))
    folder.write_summary(folder.read_summary() | {"status": "failed", "error": ERROR})
    showing(chromium, acme_explore.write_report(folder.path, out=tmp_path / "r.html")["page"])
    assert "It is saved at step 600." in texts(chromium, ".failed")[0]
    program, *words = shlex.split(*texts(chromium, ".failed .command"))
    assert (program, main(words)) == ("acme-explore", 0)
    assert folder.read_summary()["status"] == "finished"


def test_the_page_says_which_method_leads_and_which_run_worked(comparing):
    assert texts(comparing, ".outcome h2") == [
        "The agent did not solve the task.",
        "It worked: the agent holds the task from step 100.",
        "naive leads.",
    ]
    assert "is 1.00, against 0.375 for explore" in texts(comparing, ".outcome p")[2]
    assert "fault" not in texts(comparing, "#verdicts")[0]


def test_lambdas_stay_apart_and_runs_of_a_named_task_share_a_chart(comparing):
    titles = texts(comparing, "section[id^=s] > h2")
    assert titles == ["Slope (run lambda_0)", "Slope (run lambda_1)", "reach"]
    assert "task_name" in texts(comparing, "#unnamed")[0]
    lines = {line["name"]: line["y"] for line in traces(comparing, "Evaluation success")}
    assert lines == {"explore": [0, 0.5, 0.5, 0.5], "naive": [1, 1, 1, 1]}


def test_the_page_says_what_auto_chose_and_why(comparing):
    (choice,) = texts(comparing, ".choice")
    assert choice == f"auto chose explore for Slope 2 runs\nThe reason: {MARKUP}."
    assert texts(comparing, "#s1 > .legend button") == ["auto (explore)"]


def test_a_seed_that_never_solved_the_task_is_counted_and_not_averaged(comparing, downloads):
    table = comparing.find_element("css selector", "#s3 .table")
    assert texts(table, "tbody tr")[0].startswith("explore 2 of 2 1 of 2 0.375 ± 0.375")
    some, every = saved(comparing, downloads, table)
    assert (some["solved at step"], some["solved at step, standard error"]) == ("1 of 2", "")
    assert every["solved at step"] == "100"
    assert texts(comparing, "#s3 > .legend button") == ["explore (solved in 1 of 2)", "naive"]


def test_going_back_shows_the_chosen_run_under_its_name(comparing, downloads):
    Select(comparing.find_element("tag name", "select")).select_by_visible_text("train_1")
    # A page with this listener is loaded anew on Back, and not kept whole in memory.
    comparing.execute_script("addEventListener('unload', () => {}); window.isKept = true")
    comparing.get("about:blank")
    comparing.back()
    wait_until_drawn(comparing)
    assert not comparing.execute_script("return window.isKept")
    chosen = Select(comparing.find_element("tag name", "select")).first_selected_option
    (row,) = saved(comparing, downloads, chart(comparing, "Q beside the possible returns"))
    assert (chosen.text, row["run"], row["value"]) == ("train_1", "train_1", "-1")


def test_pointing_between_evaluations_gives_that_line_s_nearest_value(comparing):
    plot, area = plot_area(comparing, "Evaluation success")
    comparing.execute_script("Plotly.relayout(arguments[0], {'xaxis.range': [200, 300]})", plot)
    script = "return arguments[0].querySelector('.hovertext')?.textContent ?? ''"
    for right, expected in (-20, "explorestep 200: 0.5"), (20, "explorestep 300: 0.5"):
        webdriver.ActionChains(comparing).move_to_element_with_offset(area, right, 0).perform()
        wait_for(comparing, lambda e=expected: comparing.execute_script(script, plot).startswith(e))
    comparing.refresh()


def test_a_zoom_stays_when_a_line_is_hidden(comparing):
    plot, area = plot_area(comparing, "Evaluation success")
    script = "const {xaxis, yaxis} = arguments[0].layout; return [xaxis.range, yaxis.range]"
    whole = comparing.execute_script(script, plot)
    mouse = webdriver.ActionChains(comparing).move_to_element_with_offset(area, -60, -50)
    mouse.click_and_hold().move_by_offset(60, 40).move_by_offset(60, 40).release().perform()
    wait_for(comparing, lambda: comparing.execute_script(script, plot) != whole)
    zoomed = comparing.execute_script(script, plot)
    buttons = comparing.find_elements("css selector", "#s3 > .legend button")
    for button, count in zip(buttons * 2, [1, 0, 1, 2], strict=True):
        click(comparing, button)
        assert len(traces(comparing, "Evaluation success")) == count
        assert comparing.execute_script(script, plot) == zoomed
    comparing.refresh()


def test_the_names_of_rows_stay_in_view_on_a_phone(comparing):
    set_width(comparing, 390)
    script = """return [...document.querySelectorAll('.table[open] .scroll')].map(scroll => {
        scroll.scrollLeft = 5000;
        const cells = [...scroll.querySelector('tbody tr').cells];
        const inView = cells.filter(cell => {
            cell.scrollIntoView({block: 'center'});
            scroll.scrollLeft = 5000;
            const {x, y, width, height} = cell.getBoundingClientRect();
            return document.elementFromPoint(x + width / 2, y + height / 2) === cell;
        });
        return [scroll.scrollLeft > 0, ...inView.slice(0, 2).map(cell => cell.textContent)];
    })"""
    wait_for(comparing, lambda: comparing.execute_script("return document.body.scrollWidth") <= 390)
    *_, methods, seeds, progress, differing = comparing.execute_script(script)
    comparing.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert methods[:2] == [True, "explore"] and seeds == [True, "explore", "0"]
    assert progress[:2] == differing[:2] == [True, "fit_0"]


def test_every_column_and_chart_fits_a4(comparing):
    set_width(comparing, 703)  # A4, less the margins.
    comparing.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    script = """dispatchEvent(new Event('beforeprint'));
        const past = (inner, outer) => [...document.querySelectorAll(inner)].map(each =>
            each.getBoundingClientRect().right - each.closest(outer).getBoundingClientRect().right);
        const found = [past('[open] td', 'body'), past('.chart:not([hidden]) .main-svg', '.chart')];
        const cell = document.querySelector('.wide td:last-child');
        found.push(getComputedStyle(cell, '::before').content);
        dispatchEvent(new Event('afterprint'));
        return found"""
    cells, charts, heading = comparing.execute_script(script)
    comparing.execute_cdp_cmd("Emulation.setEmulatedMedia", {})
    comparing.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert max(cells) <= 0 and max(charts) <= 0 and heading.endswith(': "')


def test_a_notebook_s_frame_shows_a_working_page(chromium, compared, tmp_path, monkeypatch):
    notebook = tmp_path / "notebook.html"

    def display(output, raw):
        notebook.write_text(f"<meta charset='utf-8'>{output['text/html']}", "utf-8")

    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    show_page(compared)
    chromium.get(notebook.as_uri())
    chromium.switch_to.frame(0)
    wait_until_drawn(chromium)
    Select(chromium.find_element("tag name", "select")).select_by_visible_text("train_1")
    plot_area(chromium, "Q beside the possible returns")
    lines = traces(chromium, "Q beside the possible returns")
    chromium.switch_to.default_content()
    assert [(line["name"], line["y"]) for line in lines] == [("train_1", [-1])]
