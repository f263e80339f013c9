"""Draws the curves over environment steps: learning, and the health of the system."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from acme_explore.envs.chain import subtask_heading
from acme_explore.report.metrics import RESTART
from acme_explore.report.page import style
from acme_explore.report.page.records import Group, Record
from acme_explore.report.page.statistics import band, interquartile_mean

_LEARNING = (
    ("evaluation", "success", "Evaluation success"),
    ("evaluation", "score", "Evaluation score"),
    ("evaluation", "return", "Evaluation return"),
    ("learner", "coverage", "Coverage of the maze"),
    ("learner", "own_goal_success", "Pursued goals reached, in training"),
)
_FRACTIONS = "success", "score", "coverage", "own_goal_success"
_HEALTH = {
    "steps_per_second": "Environment steps per second",
    "updates_per_second": "Critic updates per second",
    "updates_per_step": "Updates per step",
    "weight_lag": "Weight lag, in steps",
    "label_age": "Label age, in steps",
}

Strata = Mapping[str, Sequence[Sequence[Record]]]  # By label, each task's runs.


def learning(title: str, strata: Strata, colours: style.Colours) -> Figure | None:
    """Returns a panel for each metric that the runs report, or None if they report none."""
    runs = {label: [run for task in tasks for run in task] for label, tasks in strata.items()}
    all_runs = [run for method_runs in runs.values() for run in method_runs]
    plotted = [each for each in _LEARNING if any(len(run.curve(*each[:2])[0]) for run in all_runs)]
    keys = dict.fromkeys(key for run in all_runs for row in run.rows for key in row)
    plotted += [("evaluation", key, heading) for key in keys if (heading := subtask_heading(key))]
    has_success = any(len(run.curve("episode", "success")[0]) for run in all_runs)
    if not (count := len(plotted) + has_success):
        return None
    legend = {label: colours[label] for label in strata}
    figure, all_axes = style.panels(count, 2 if count == 4 else min(count, 3), title, legend)
    alpha = min(0.16, 0.5 / len(strata))  # Bands lie over one another.
    for axes, (source, key, heading) in zip(all_axes, plotted, strict=False):
        axes.set_title(heading)
        for label, tasks in strata.items():
            if found := band([[run.curve(source, key) for run in task] for task in tasks]):
                steps, middle, low, high, has_all_seeds = found
                axes.fill_between(steps, low, high, color=colours[label], alpha=alpha, linewidth=0)
                marker = "." if len(steps) < 3 else ""
                axes.plot(steps, middle, ":", marker=marker, color=colours[label])
                axes.plot(steps, np.where(has_all_seeds, middle, np.nan), color=colours[label])
        axes.set_xlim(left=0)
        if key in _FRACTIONS or subtask_heading(key):
            axes.set(ylim=(-0.03, 1.03), yticks=np.linspace(0, 1, 5))
    if has_success:
        _first_successes(all_axes[-1], runs, colours)
    return figure


def _first_successes(axes: Axes, runs: Mapping[str, list[Record]], colours: style.Colours) -> None:
    for place, (label, seeds) in enumerate(runs.items()):
        steps = np.array([run.first_success_step or run.env_steps for run in seeds])
        found = np.array([run.first_success_step is not None for run in seeds])
        places = place + np.linspace(-0.3, 0.3, len(seeds) + 2)[1:-1]
        axes.plot(steps[found], places[found], "o", color=colours[label], markersize=4.5)
        axes.plot(steps[~found], places[~found], ">", color=colours[label], fillstyle="none")
        axes.vlines(interquartile_mean(steps), place - 0.45, place + 0.45, color=colours[label])
    axes.set(title="First success in training (▷ none yet)", ylim=(len(runs) - 0.4, -0.6))
    axes.set_yticks(range(len(runs)), [style.fitted(label, 28, lines=1) for label in runs], size=8)
    axes.set_xlim(left=0)


def health(groups: Sequence[Group], colours: style.Colours) -> Figure:
    """Returns the panels of throughput, lag and restarts, with a line for each run."""
    labels = list(dict.fromkeys(group.label for group in groups))
    legend = {label: colours[label] for label in labels} if len(labels) <= style.MAX_LINES else {}
    figure, all_axes = style.panels(len(_HEALTH) + 1, 3, "Health of the system", legend)
    runs = [run for group in groups for run in group.runs]
    shades = [colours[group.label] for group in groups for _ in group.runs]
    curves = {title: [run.curve("learner", key) for run in runs] for key, title in _HEALTH.items()}
    curves["Nodes restarted"] = list(map(_restarts, runs))
    for axes, (title, run_curves) in zip(all_axes, curves.items(), strict=True):
        lines = [np.column_stack(curve) for curve in run_curves]
        axes.add_collection(LineCollection(lines, colors=shades, linewidths=1, alpha=0.7))
        values = np.concatenate([line[:, 1] for line in lines])
        if not len(values):
            axes.text(0.5, 0.5, "not measured", ha="center", transform=axes.transAxes)
        # Warm-up runs many times as fast as training, and would flatten the rest.
        top = np.quantile(values, 0.9) * 1.5 if len(values) and title.endswith("second") else None
        top = max(top or 1.15 * values.max(initial=0), 1)
        steps = max(1, *(run.env_steps for run in runs))
        axes.set(title=title, xlim=(0, steps), ylim=(values.min(initial=0) - top / 30, top))
    return figure


def _restarts(run: Record) -> tuple[np.ndarray, np.ndarray]:
    """Returns the corners of a step function that counts the run's restarts."""
    steps = run.curve(RESTART, "env_steps")[0]
    corners = np.concatenate([[0], steps.repeat(2), [steps.max(initial=run.env_steps)]])
    return corners, np.arange(len(steps) + 1).repeat(2)
