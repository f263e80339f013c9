"""The report: its statistics, its grouping, and the page in a real browser."""

import json
import os
import shutil

import imageio_ffmpeg
import numpy as np
import pytest
from helpers import HOSTILE, require_programs, run_command
from pytest import approx
from selenium import webdriver

import acme_explore
from acme_explore.errors import InputError
from acme_explore.report.page import tables
from acme_explore.report.page.records import Group, Record, by_task
from acme_explore.report.page.statistics import band, interquartile_mean, interval
from acme_explore.runtime.storage.samples import LABELS, read_samples

SCRIPT = "<script>alert(1)</script>$\\frac$"


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    assert interquartile_mean(np.array([100.0, 1, 2, 3, 4, 5, 6, -50])) == 3.5
    assert interquartile_mean(np.array([0.0, 0, 3])) == 1


def test_intervals_resample_seeds_within_each_task():
    assert interval([np.array([[0.0], [1.0]])])[:, 0].tolist() == [0.5, 0, 1]
    assert interval([np.zeros((4, 1)), np.ones((4, 1))])[:, 0].tolist() == [0.5, 0.5, 0.5]
    _, low, high = interval([np.random.default_rng(0).normal(size=(400, 1))])[:, 0]
    assert high - low == approx(2 * 1.96 * 1.09 / 20, rel=0.15)  # 1.09 times a mean's error.


def test_a_curve_counts_the_seeds_that_have_got_that_far():
    curves = [([10, 20, 30], [0, 2, 4]), ([10, 15], [2, 3]), ([], [])]
    found = band([[tuple(map(np.array, curve)) for curve in curves[:2]]])
    assert (found.steps.tolist(), found.middle.tolist()) == ([10, 15, 20, 30], [1, 2, 2, 4])
    assert found.is_whole.tolist() == [True, True, False, False]
    assert band([[tuple(map(np.array, curves[2]))]]) is None


def test_runs_are_grouped_and_named_by_what_sets_them_apart():
    usual = {"env": "maze", "goal": [7, 1], "method": "explore", "prior_share": 1.0, "coeff": 5}
    changes = [
        {},
        {"max_steps": 9},
        {"prior_share": 0.01},
        {"method": "naive", "coeff": 1},
        {"goal": [7, 4]},
    ]
    runs = [
        Record("", usual | {"seed": n} | c, "", [], None, None, None) for n, c in enumerate(changes)
    ]
    tasks = by_task(runs, defaults={"prior_share": 1.0})
    assert {t: {g.label: len(g.runs) for g in groups} for t, groups in tasks.items()} == {
        "maze goal=[7,1]": {"explore": 2, "explore prior_share=0.01": 1, "naive": 1},
        "maze goal=[7,4]": {"explore": 1},
    }


def test_presets_on_one_simulator_are_tasks_of_their_own():
    runs = [
        Record(
            "",
            {"env": "ant", "method": "naive", "seed": 0, "preset": n, "prior": n},
            "",
            [],
            *[None] * 3,
        )
        for n in ("play", "diverse")
    ]
    labels = {task: [group.label for group in own] for task, own in by_task(runs, {}).items()}
    assert labels == {"ant preset=diverse": ["naive"], "ant preset=play": ["naive"]}


def test_the_table_counts_a_run_that_is_never_held_as_its_whole_budget():
    def run(seed, rates, status="finished"):
        rows = [
            {"source": "evaluation", "env_steps": 100 * n, "success": rate}
            for n, rate in enumerate(rates, start=1)
        ]
        return Record("", {"seed": seed, "max_steps": 400}, status, rows, None, None, None)

    held, lucky, live = run(0, [0, 1, 1, 1]), run(1, [1, 0, 0, 0]), run(1, [1], "interrupted")
    table = tables.results([Group("a", [held, lucky]), Group("b", [held, live])])
    columns = dict(zip(table.headings, zip(*table.rows, strict=True), strict=True))
    assert columns["seed"] == ("0", "1", "mean") * 2
    assert columns["held"] == ("200", "never", "300", "200", "not yet", "\N{EN DASH}")
    assert columns["mean success"][:3] == ("0.75", "0.25", "0.50")
    assert columns["solved"][:3] == ("200", "100", "150")


def test_a_run_records_its_labels_along_the_episode_that_reaches_the_goal(finished_run):
    samples = read_samples(finished_run, LABELS)
    assert list(samples) == [0, 200, 400, 600]
    assert samples[600]["bonus"].mean() < samples[0]["bonus"].mean() / 2
    assert samples[600]["episode_reward"].max() == approx(samples[600]["reward"].max(), abs=1e-5)
    assert samples[600]["episode_reward"][0] == approx(-1, abs=0.2)


@pytest.fixture(scope="module")
def runs(tmp_path_factory, finished_run):
    """A maze run under a hostile name, one that is live, one just begun, and the corridor."""
    folder = tmp_path_factory.mktemp("runs")
    short = {"max_steps": 300, "start_training": 100, "labeler_start": 100, "prior_steps": 2000}
    short |= {"eval_every": 100, "log_every": 50, "eval_episodes": 1, "max_episode_steps": 40}
    acme_explore.train(
        "carmaze", short | {"hidden_dims": [8]}, out=folder / "<b>x</b>", launch="single"
    )
    live, begun = (shutil.copytree(folder / "<b>x</b>", folder / n) for n in (HOSTILE, "begun"))
    for run in live, begun:
        (run / "summary.json").unlink()
    for name in "metrics.jsonl", "experience.chunks":
        os.truncate(live / name, (live / name).stat().st_size // 2)
        os.truncate(begun / name, 0)
    shutil.rmtree(begun / "labels")
    config = (live / "config.yaml").read_text()
    (live / "config.yaml").write_text(config.replace("prior: waypoints", f"prior: '{SCRIPT}'"))
    shutil.copytree(finished_run, folder / "corridor")
    return folder


def test_the_page_opens_in_chromium_with_no_error_no_request_and_no_markup(runs, tmp_path):
    require_programs("chromium", "chromedriver")
    before = sorted((path, path.stat().st_mtime) for path in runs.rglob("*"))
    assert run_command("report", runs, "--out", tmp_path / "report.html").returncode == 0
    assert sorted((path, path.stat().st_mtime) for path in runs.rglob("*")) == before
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
    assert all(words in text for words in ("<b>x</b>", HOSTILE, SCRIPT, "running, or killed"))

    files = sorted((tmp_path / "report-figures").iterdir())
    kinds = [file.name.split("-")[1].partition(".")[0] for file in files[::2]]
    assert kinds == ["learning", "episode", "maze", "maze", "learning", "episode", "health"]
    assert [file.read_bytes()[:4] for file in files] == [b"%PDF", b"\x89PNG"] * len(kinds)
    assert widths == [1320] * len(kinds)


def test_a_report_replaces_only_an_earlier_report(runs, tmp_path):
    page, notes = tmp_path / "report.html", tmp_path / "report-figures/notes.png"
    notes.parent.mkdir()
    for file in notes, notes.with_name("09-maze-outdated.png"):
        file.touch()
    for _ in range(2):
        acme_explore.write_report(runs / "begun", out=page)
    assert sorted(file.name for file in notes.parent.glob("*.png")) == [
        "01-health.png",
        "notes.png",
    ]
    page.write_text("mine")
    for arguments, out, message in (
        (runs, page, "is not a report"),
        (runs, tmp_path, "such as report.html"),
        ([runs, tmp_path], tmp_path / "new.html", "is not a run"),
        ([], tmp_path / "new.html", "1 to 2,000 runs"),
    ):
        with pytest.raises(InputError, match=message):
            acme_explore.write_report(arguments, out=out)
    assert page.read_text() == "mine"


def frames_of(video):
    reader = imageio_ffmpeg.read_frames(str(video))
    width, height = next(reader)["size"]
    return np.array([np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in reader])


def test_a_video_has_a_frame_for_each_step_and_captions_on_request(runs, tmp_path):
    for captions in False, True:
        video = tmp_path / f"-{captions} $x.mp4"
        result = acme_explore.evaluate(
            runs / "<b>x</b>", episodes=2, video=video, captions=captions
        )
        assert result == acme_explore.evaluate(runs / "<b>x</b>", episodes=2)
        frames = frames_of(video)
        assert frames.shape == (2 * 41, 480 + 32 * captions, 480, 3)
        assert frames[0, 90, 90].tolist() == approx(
            [255, 170, 30], abs=30
        )  # The car, at its start.
    assert frames[0, 480:].max() > 200


def test_a_task_that_renders_itself_is_filmed(tmp_path):
    short = {"method": "online", "max_steps": 1, "max_episode_steps": 5, "eval_episodes": 1}
    acme_explore.train(
        "pendulum", short | {"hidden_dims": [4]}, out=tmp_path / "run", launch="single"
    )
    acme_explore.evaluate(tmp_path / "run", video=tmp_path / "swing.mp4")
    frames = frames_of(tmp_path / "swing.mp4")
    assert len(frames) == 6 and not np.array_equal(frames[0], frames[-1])


def test_a_video_that_cannot_be_made_is_refused_and_leaves_nothing(finished_run, tmp_path):
    (tmp_path / "taken.mp4").touch()
    for name, message in (
        ("taken.mp4", "exists"),
        ("a.gif", "end in .mp4"),
        ("a.mp4", "render_mode"),
    ):
        with pytest.raises(InputError, match=message):
            acme_explore.evaluate(finished_run, video=tmp_path / name)
    with pytest.raises(InputError, match="Add --video"):
        acme_explore.evaluate(finished_run, captions=True)
    assert [file.name for file in tmp_path.iterdir()] == ["taken.mp4"]
