"""Keeps the curves of a study in a CSV file, and draws and tabulates them.

    python launch/experiments/curves.py FILE.csv [RUN or SWEEP ...]

The given runs replace those with the same preset, method, launch type and seed, and the others in
the file stay. The picture is written beside the file, and the table is printed as Markdown.
"""

import argparse
import csv
import io
import itertools
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from acme_explore.errors import InputError
from acme_explore.report.metrics import SuccessFigures, read_rows, success_figures
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OFFLINE_METHODS = ("bc",)  # These count updates in place of steps, so they are drawn as levels.


class RunKey(NamedTuple):
    preset: str
    method: str
    launch: str
    seed: int


class Point(NamedTuple):
    """One evaluation. `coverage` is that of training so far, and is None outside mazes."""

    env_steps: int
    success: float
    coverage: float | None


Curves = dict[RunKey, list[Point]]


def read_curves(path: Path) -> Curves:
    curves: Curves = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            key = RunKey(row["preset"], row["method"], row["launch"], int(row["seed"]))
            coverage = float(row["coverage"]) if row["coverage"] else None
            point = Point(int(row["env_steps"]), float(row["success"]), coverage)
            curves.setdefault(key, []).append(point)
    return curves


def write_curves(path: Path, curves: Curves) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*RunKey._fields, *Point._fields])
    writer.writerows([*key, *point] for key in sorted(curves) for point in curves[key])
    write_atomically(path, text.getvalue().encode())


def curves_of(paths: Iterable[Path]) -> Curves:
    """Returns the curves of the runs in or under these folders. All must have finished."""
    curves: Curves = {}
    for path in paths:
        folders = [RunFolder(file.parent) for file in sorted(path.rglob("config.yaml"))]
        if not folders:
            raise InputError(f"{path} holds no run. Name a run or a sweep.")
        for folder in folders:
            summary = folder.read_summary()
            if summary.get("status") != "finished" or summary.get("final_success") is None:
                raise InputError(f"{folder.path} has not finished, or its task reports no success.")
        curves.update(map(curve_of, folders))
    return curves


def curve_of(folder: RunFolder) -> tuple[RunKey, list[Point]]:
    """Returns a run's evaluations so far."""
    config, rows = folder.read_config(), read_rows(folder.metrics)
    coverage = {row["env_steps"]: row.get("coverage") for row in rows if row["source"] == "learner"}
    points = [
        Point(row["env_steps"], row["success"], _rounded(coverage.get(row["env_steps"])))
        for row in rows
        if row["source"] == "evaluation"
    ]
    origin = config["origin"]
    key = RunKey(Path(origin["source"]).stem, config["method"], origin["launch"], config["seed"])
    return key, points


def _rounded(share: float | None) -> float | None:
    return None if share is None else round(share, 4)


def figures_of(points: Sequence[Point]) -> SuccessFigures:
    return success_figures({"source": "evaluation", **point._asdict()} for point in points)


def table(curves: Curves) -> Iterator[str]:
    """Yields the lines of a Markdown table. A row is a method, and its cells list the seeds."""
    yield "| preset | method | launch | seeds | steps | `held_step` | mean success | coverage |"
    yield "|---" * 8 + "|"
    for names, keys in itertools.groupby(sorted(curves), key=lambda key: key[:3]):
        seeds, steps, *rest = zip(*(_cells(key, curves[key]) for key in keys), strict=True)
        lists = seeds, steps if len(set(steps)) > 1 else steps[:1], *rest
        cells = [f"`{name}`" for name in names] + [", ".join(filter(None, each)) for each in lists]
        yield f"| {' | '.join(cells)} |"


def _cells(key: RunKey, points: Sequence[Point]) -> tuple[str, ...]:
    """Returns a run's seed, steps, `held_step`, mean success and final coverage."""
    last, (held, mean, _) = points[-1], figures_of(points)
    steps = f"{last.env_steps:,}", f"{held:,}" if held else "never"
    if key.method in _OFFLINE_METHODS:
        steps = "0", "0" if held else "never"
    coverage = "" if last.coverage is None else f"{last.coverage:.2f}"
    return str(key.seed), *steps, f"{mean:.2f}", coverage


def draw(curves: Curves, path: Path) -> None:
    """Draws each preset's success under `single`: a thin line for each seed, and their mean."""
    import matplotlib  # Late, since the GPU study writes curves without it.

    from acme_explore.report.page import figures

    curves = {key: points for key, points in sorted(curves.items()) if key.launch == "single"}
    presets = list(dict.fromkeys(key.preset for key in curves))
    colours = figures.colours_for(sorted({key.method for key in curves}, key=_explore_first))
    with matplotlib.rc_context(figures.RC):
        title = "Success in evaluation: each seed, and their mean"
        figure, panels = figures.panels(len(presets), len(presets), title, colours)
        for (preset, method), keys in itertools.groupby(curves, key=lambda key: key[:2]):
            axes = panels[presets.index(preset)]
            axes.set(title=preset, ylim=(-0.03, 1.03))
            _draw_method(axes, [curves[key] for key in keys], method, colours)
        figure.savefig(path, dpi=100)


def _draw_method(
    axes: "Axes",
    runs: Sequence[Sequence[Point]],
    method: str,
    colours: Mapping[str, str],
) -> None:
    colour = colours[method]
    if method in _OFFLINE_METHODS:
        level = statistics.fmean(point.success for run in runs for point in run)
        axes.axhline(level, color=colour, linestyle="--")
        return
    lines = [np.array([point[:2] for point in run]) for run in runs]
    for line in lines:
        axes.plot(*line.T, color=colour, linewidth=0.7, alpha=0.4)
    shared = min(map(len, lines))
    axes.plot(*np.mean([line[:shared] for line in lines], axis=0).T, color=colour, linewidth=2.2)
    axes.set_xlim(0, max(axes.dataLim.x1, 1))


def _explore_first(method: str) -> tuple[bool, bool, str]:
    return method != "explore", method != "supe", method


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="the CSV file")
    parser.add_argument("runs", type=Path, nargs="*", help="runs, or folders of runs, to add")
    options = parser.parse_args()
    try:
        curves = read_curves(options.file) if options.file.exists() else {}
        curves |= curves_of(options.runs)
    except InputError as error:
        parser.error(str(error))
    except (KeyError, ValueError):
        parser.error(f"{options.file} is not a file of curves. Name another.")
    if not any(key.launch == "single" for key in curves):
        parser.error("There is no run with --launch single to draw. Name one.")
    write_curves(options.file, curves)
    draw(curves, options.file.with_suffix(".png"))
    print("\n".join(table(curves)))


if __name__ == "__main__":
    main()
