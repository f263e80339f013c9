"""The stored curves of the ant and door studies, and the pictures made from runs."""

import curves
import pytest
from coverage_animation import animate
from curves import Point, RunKey
from helpers import ROOT, rows, train_alone
from PIL import Image, ImageColor

from acme_explore.errors import InputError
from acme_explore.report.page import figures


def test_a_runs_curve_survives_the_file_and_is_drawn(finished_run, tmp_path):
    found = curves.curves_of([finished_run.parent])
    expected = [Point(r["env_steps"], r["success"], None) for r in rows(finished_run, "evaluation")]
    assert found == {RunKey("corridor", "explore", "single", 0): expected}
    curves.write_curves(tmp_path / "curves.csv", found)
    assert curves.read_curves(tmp_path / "curves.csv") == found
    curves.draw(found, tmp_path / "curves.png")
    colour = ImageColor.getcolor(figures.colours_for(["explore"])["explore"], "RGBA")
    assert colour in set(Image.open(tmp_path / "curves.png").getdata())
    with pytest.raises(InputError, match="holds no run"):
        curves.curves_of([tmp_path])


def test_the_table_gives_the_step_from_which_a_run_is_held():
    successes = [0.9, 0.2, 0.8, 0.9, 0.7]
    points = [Point(1000 * (n + 1), success, 0.5) for n, success in enumerate(successes)]
    failed = [point._replace(success=0.1) for point in points]
    key = RunKey("maze", "supe", "single", 3)
    _, _, line = curves.table({key: points, key._replace(seed=4): failed})
    assert line == (
        "| `maze` | `supe` | `single` | 3, 4 | 5,000 | 3,000, never | 0.70, 0.10 | 0.50, 0.50 |"
    )


def test_the_manuals_table_is_that_of_the_stored_curves():
    table = curves.table(curves.read_curves(ROOT / "docs/ant-and-hand.csv"))
    assert "\n".join(table) in (ROOT / "docs/results.md").read_text()


def test_the_animation_has_a_frame_for_each_span_of_steps(finished_run, tmp_path):
    short = {"method": "online", "max_steps": 300, "eval_episodes": 1, "hidden_dims": [4]}
    run = train_alone("carmaze", tmp_path / "run", **short)
    animate([run], tmp_path / "coverage.gif", frames=3)
    assert Image.open(tmp_path / "coverage.gif").n_frames == 3
    with pytest.raises(InputError, match="no positions in a maze"):
        animate([finished_run], tmp_path / "other.gif")
