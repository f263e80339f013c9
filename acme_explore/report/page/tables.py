"""The report's tables, as text."""

import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from acme_explore.report.metrics import RESTART
from acme_explore.report.page.records import Group, Record, all_keys, differing, shown


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    footnote: str = ""


class _Column(NamedTuple):
    """A column of results. One with no `form` holds the step of an event that may never occur."""

    heading: str
    value: Callable[[Record], float | None]
    form: str | None = None


_STEPS_FOOTNOTE = (
    "A task is solved at the first evaluation with a success of at least 0.8. It is held from the "
    "first such evaluation from which all evaluations, at least three, average 0.8 or more, with "
    'none under 0.5. In a mean, "never" counts as the run\'s whole budget of steps.'
)
_RESULTS = (
    _Column("held", lambda run: run.success.held_step),
    _Column("mean success", lambda run: run.success.mean_success, ".2f"),
    _Column("first success", lambda run: run.first_success_step),
    _Column("solved", lambda run: run.success.solved_step),
    _Column("final success", lambda run: run.last("evaluation", "success"), ".2f"),
    _Column("final score", lambda run: run.last("evaluation", "score"), ".2f"),
    _Column("final return", lambda run: run.last("evaluation", "return"), ",.0f"),
    _Column("coverage", lambda run: run.last("learner", "coverage"), ".2f"),
)


def results(groups: Sequence[Group]) -> Table:
    """Returns a row for each seed and for each method's mean. Empty columns are left out."""
    rows = []
    for label, runs in groups:
        for run in runs:
            rows.append([label, shown(run.settings["seed"]), *(_cell(c, run) for c in _RESULTS)])
        if len(runs) > 1:
            rows.append([label, "mean", *(_mean(column, runs) for column in _RESULTS)])
    headings = ["method", "seed", *(column.heading for column in _RESULTS)]
    kept = [index for index in range(len(headings)) if any(row[index] for row in rows)]
    cells = [[row[index] or "\N{EN DASH}" for index in kept] for row in rows]
    shown_headings = [headings[index] for index in kept]
    return Table(shown_headings, cells, _STEPS_FOOTNOTE if "held" in shown_headings else "")


def overview(runs: Sequence[Record]) -> Table:
    """Returns a row for each run, with its status, progress and restarts."""

    def row(run: Record) -> list[str]:
        restarted = [str(row.get("node")) for row in run.rows if row["source"] == RESTART]
        seconds = max((row.get("wall_seconds", 0) for row in run.rows), default=0)
        progress = f"{run.env_steps:,} of {run.settings['max_steps']:,}"
        return [run.name, run.status, progress, f"{seconds:,.0f}", ", ".join(restarted) or "none"]

    return Table(["run", "status", "steps", "seconds", "nodes restarted"], list(map(row, runs)))


def settings(runs: Sequence[Record]) -> Table | None:
    """Returns the settings that differ between the runs, or None if none do."""
    keys = differing(runs, all_keys(runs))
    rows = [[run.name, *(shown(run.settings.get(key)) for key in keys)] for run in runs]
    return Table(["run", *keys], rows) if keys else None


def _cell(column: _Column, run: Record) -> str:
    if (value := column.value(run)) is not None:
        return format(value, column.form or ",.0f")
    if column.form or not _has_success(run):
        return ""
    return "never" if run.status == "finished" else "not yet"


def _mean(column: _Column, runs: Sequence[Record]) -> str:
    """Returns a column's mean. A finished run that never reached a step counts as its budget."""
    values = []
    for run in runs:
        value = run.settings["max_steps"] if _cell(column, run) == "never" else column.value(run)
        if value is None:
            return ""
        values.append(value)
    return format(statistics.fmean(values), column.form or ",.0f")


def _has_success(run: Record) -> bool:
    return any(run.last(source, "success") is not None for source in ("episode", "evaluation"))
