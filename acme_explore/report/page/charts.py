"""The learning curves as plain data, from which both the page and the figures are drawn."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from acme_explore.envs.chain import subtask_heading
from acme_explore.report.diagnosis import Curve
from acme_explore.report.page.records import Record
from acme_explore.report.page.statistics import Band, band

Strata = Mapping[str, Sequence[Sequence[Record]]]  # By label, each task's runs.

# Each is a source, a key, a title and a caption.
_LEARNING = (
    ("evaluation", "success", "Evaluation success", "The fraction of episodes that succeed."),
    ("evaluation", "score", "Evaluation score", "The fraction of steps that are successes."),
    ("evaluation", "return", "Evaluation return", "The mean sum of an episode's rewards."),
    ("learner", "coverage", "Coverage of the maze", "The fraction visited so far in training."),
    ("learner", "own_goal_success", "Pursued goals reached", "Over the last 200 episodes."),
)


class Line(NamedTuple):
    """One curve of a chart.

    Attributes:
      label: Its entry in the legend, which decides its colour.
      band: The interval and the counts of runs, if the curve pools runs.
      run: The run that it describes, if it describes one.
      is_reference: Whether it is only something to compare that run's main line with.
    """

    label: str
    curve: Curve
    band: Band | None = None
    run: Record | None = None
    is_reference: bool = False


class Chart(NamedTuple):
    """Lines over steps. `quantity` names what the main lines measure."""

    title: str
    caption: str
    quantity: str
    lines: list[Line]
    scale: Literal["linear", "fraction", "log"] = "linear"
    shape: Literal["line", "steps", "points"] = "line"
    x_title: str = "environment steps"


def learning(strata: Strata) -> list[Chart]:
    """Returns a chart for each result that the runs report, with a line for each label."""
    runs = {label: [run for task in tasks for run in task] for label, tasks in strata.items()}
    keys = dict.fromkeys(k for each in runs.values() for r in each for _, k in r.diagnosis.curves)
    subtasks = [("evaluation", key, title, "") for key in keys if (title := subtask_heading(key))]
    charts = []
    for source, key, title, caption in (*_LEARNING, *subtasks):
        lines = []
        for label, tasks in strata.items():
            if found := band([[run.curve(source, key) for run in task] for task in tasks]):
                lines.append(Line(label, Curve(found.steps, found.middle), found))
        charts.append(
            Chart(title, caption, key, lines, "linear" if key == "return" else "fraction")
        )
    lines = [_first_successes(label, each) for label, each in runs.items() if _has_success(each)]
    caption = "The fraction of runs that have had a success in training."
    if sum(map(len, runs.values())) > 1:
        charts.append(Chart("First success", caption, "fraction", lines, "fraction", "steps"))
    return [chart for chart in charts if chart.lines]


def _has_success(runs: Sequence[Record]) -> bool:
    return any(len(run.curve("episode", "success").steps) for run in runs)


def _first_successes(label: str, runs: Sequence[Record]) -> Line:
    """Returns a line of steps. A run without a success is known only as far as it has trained."""
    firsts = np.array([run.first_success_step or np.inf for run in runs])
    known = np.array([np.inf if run.first_success_step else run.env_steps for run in runs])
    steps = np.unique([0, *firsts, *known, max(run.env_steps for run in runs)])
    steps = steps[np.isfinite(steps)]
    share = (firsts[:, None] <= steps).mean(axis=0)
    present = (known[:, None] >= steps).sum(axis=0)
    pooled = Band(steps, share, share, share, present, present, len(runs))
    return Line(label, Curve(steps, share), pooled)
