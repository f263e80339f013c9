"""Runs the learning checks behind docs/results.md.

A second call trains only the unfinished runs, and counts only runs of the same code and settings.
The program prints Markdown, and exits with 1 if a check fails.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from acme_explore.benchmarks.check_runs import exit_on_failure, finished_runs
from acme_explore.benchmarks.comparison import Difference, difference
from acme_explore.report.metrics import SOLVED_SUCCESS, read_rows
from acme_explore.runtime.storage.run_folder import RunFolder

COVERAGE_STEP = 15_000
PENDULUM_RETURN = -250
_HEADLINES = ("held_step", "mean_success")
_MAZE_FIGURES = (*_HEADLINES, "solved_step", "first_success_step", "final_success")
_EXPLORE_AND_ONLINE = {"explore": {}, "online": {"method": "online"}}

# By arm, then by figure: one value for each seed. None stands for "never".
Results = dict[str, dict[str, list[Any]]]
Checks = Iterator[tuple[str, bool]]  # Each claim, and whether it holds.


class Study(NamedTuple):
    """Runs of one preset, and the checks on their results.

    Attributes:
      arms: The settings that each arm overrides, by the arm's name.
      data: The prior's file, relative to the data folder.
    """

    arms: Mapping[str, Mapping[str, str]]
    seeds: range
    figures: tuple[str, ...]
    checks: Callable[[Results], Checks]
    data: str | None = None


def _per_seed(results: Results, arm: str, figure: str) -> list[float]:
    """Returns each seed's figure. A step that was never reached counts as the run's budget."""
    pairs = zip(results[arm][figure], results[arm]["env_steps"], strict=True)
    return [budget if value is None else value for value, budget in pairs]


def _compare(results: Results, figure: str, first: str, second: str) -> tuple[str, Difference]:
    gap = difference(_per_seed(results, first, figure), _per_seed(results, second, figure))
    text = f"{figure} differs by {_number(gap.mean)} (standard error {_number(gap.standard_error)})"
    return text, gap


def _large_maze_checks(results: Results) -> Checks:
    explore = results["explore"]
    yield "explore reaches the goal in every seed", all(explore["first_success_step"])
    solved = sum(success >= SOLVED_SUCCESS for success in explore["final_success"])
    yield f"explore ends solved in at least 4 seeds: {solved}", solved >= 4
    for baseline in "naive", "online":
        text, gap = _compare(results, "coverage_at_15k", "explore", baseline)
        yield f"explore is clearly ahead of {baseline}: {text}", gap.clearly_above_zero
    for figure in "coverage_at_15k", "final_success", "first_success_step", "solved_step":
        text, gap = _compare(results, figure, "explore", "explore-in-learner")
        worse = gap.clearly_above_zero if figure.endswith("_step") else gap.clearly_below_zero
        yield f"labelers=nodes is not clearly worse than labelers=learner: {text}", not worse


def _pendulum_checks(results: Results) -> Checks:
    passed = all(results["explore"]["step_past_-250"])
    yield f"explore passes a return of {PENDULUM_RETURN} in every seed", passed


def _umaze_checks(results: Results) -> Checks:
    yield "explore solves the maze in every seed", all(results["explore"]["solved_step"])


STUDIES = {
    "pointmaze-large": Study(
        arms={
            "explore": {},
            "explore-in-learner": {"labelers": "learner"},
            **{method: {"method": method} for method in ("naive", "online", "oracle")},
        },
        seeds=range(5),
        figures=(*_MAZE_FIGURES, "coverage_at_15k"),
        checks=_large_maze_checks,
    ),
    "pendulum": Study(
        _EXPLORE_AND_ONLINE,
        range(3),
        ("step_past_-250", "final_return"),
        _pendulum_checks,
        data="d3rlpy/pendulum_v1.1.0.h5",
    ),
    "pointmaze-umaze": Study(
        _EXPLORE_AND_ONLINE,
        range(3),
        _MAZE_FIGURES,
        _umaze_checks,
        data="d4rl/maze2d-umaze-v1.hdf5",
    ),
}


def _figures(folder: RunFolder) -> dict[str, Any]:
    rows = read_rows(folder.metrics)
    learner = {row["env_steps"]: row for row in rows if row["source"] == "learner"}
    good = (r for r in rows if r["source"] == "evaluation" and r["return"] > PENDULUM_RETURN)
    return folder.read_summary() | {
        "coverage_at_15k": learner.get(COVERAGE_STEP, {}).get("coverage"),
        "step_past_-250": next((row["env_steps"] for row in good), None),
    }


def _run_study(preset: str, options: argparse.Namespace) -> Results:
    study = STUDIES[preset]
    prior = {"prior": options.data / study.data} if study.data else {}
    results = {}
    for arm, settings in study.arms.items():
        grid: dict[str, list[Any]] = {key: [value] for key, value in {**settings, **prior}.items()}
        grid["seed"] = list(study.seeds)
        folders = finished_runs(
            preset, grid, out=options.out, launch="local_mp", parallel=options.jobs
        )
        runs = [_figures(RunFolder(folder)) for folder in folders]
        results[arm] = {figure: [run[figure] for run in runs] for figure in runs[0]}
    return results


def _number(value: float | None) -> str:
    if value is None:
        return "never"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}"


def _table(study: Study, results: Results) -> str:
    """Returns a Markdown table with a row for each seed and for each arm's mean."""
    rows = [["arm", "seed", *study.figures], ["---"] * (len(study.figures) + 2)]
    for arm, figures in results.items():
        for index, seed in enumerate(study.seeds):
            rows.append([arm, str(seed), *(_number(figures[f][index]) for f in study.figures)])
        means = (statistics.mean(_per_seed(results, arm, figure)) for figure in study.figures)
        rows.append([arm, "mean", *map(_number, means)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _headlines(study: Study, results: Results) -> Iterator[str]:
    """Compares the first arm with each other one. No check depends on these comparisons."""
    first, *others = study.arms
    for other in others:
        for figure in (figure for figure in _HEADLINES if figure in study.figures):
            yield f"{first} minus {other}: {_compare(results, figure, first, other)[0]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the runs")
    parser.add_argument("--study", action="append", choices=STUDIES, help="by default all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the data files")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    options = parser.parse_args()
    presets = options.study or list(STUDIES)
    for data in filter(None, (STUDIES[preset].data for preset in presets)):
        if not (options.data / data).is_file():
            parser.error(f"{options.data / data} is missing. Set --data, or choose a --study.")

    passed = True
    for preset in presets:
        with exit_on_failure(parser):
            study, results = STUDIES[preset], _run_study(preset, options)
        print(f"## {preset}, seeds {json.dumps(list(study.seeds))}\n\n{_table(study, results)}\n")
        for comparison in _headlines(study, results):
            print(f"- {comparison}")
        for claim, holds in study.checks(results):
            print(f"- {'pass' if holds else 'FAIL'}: {claim}")
            passed &= holds
        print(flush=True)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
