"""The report's tables, as text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from acme_explore.report.metrics import RESTART
from acme_explore.report.page.records import Group, Record, all_keys, differing, shown


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def results(groups: Sequence[Group]) -> Table:
    """Lists each seed's figure, in the order of the seeds. Columns with none are left out."""

    def final(source: str, key: str, form: str) -> list[list[str]]:
        return [[_number(run.last(source, key), form) for run in group.runs] for group in groups]

    def steps(name: str) -> list[list[str]]:
        return [[_step(run, name) for run in group.runs] for group in groups]

    columns = {
        "method": [[group.label] for group in groups],
        "seeds": [[shown(run.settings["seed"]) for run in group.runs] for group in groups],
        "first success": steps("first_success_step"),
        "solved": steps("solved_step"),
        "final success": final("evaluation", "success", ".2f"),
        "final score": final("evaluation", "score", ".2f"),
        "final return": final("evaluation", "return", ",.0f"),
        "coverage": final("learner", "coverage", ".2f"),
    }
    kept = {name: cells for name, cells in columns.items() if any(map(any, cells))}
    return Table(list(kept), [list(map(_joined, row)) for row in zip(*kept.values(), strict=True)])


def overview(runs: Sequence[Record]) -> Table:
    def row(run: Record) -> list[str]:
        restarted = [str(row.get("node")) for row in run.rows if row["source"] == RESTART]
        seconds = max((row.get("wall_seconds", 0) for row in run.rows), default=0)
        progress = f"{run.env_steps:,} of {run.settings['max_steps']:,}"
        return [run.name, run.status, progress, f"{seconds:,.0f}", ", ".join(restarted) or "none"]

    return Table(["run", "status", "steps", "seconds", "nodes restarted"], list(map(row, runs)))


def settings(runs: Sequence[Record]) -> Table | None:
    keys = differing(runs, all_keys(runs))
    rows = [[run.name, *(shown(run.settings.get(key)) for key in keys)] for run in runs]
    return Table(["run", *keys], rows) if keys else None


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _step(run: Record, name: str) -> str:
    if run.last("episode", "success") is None and run.last("evaluation", "success") is None:
        return ""
    return _number(getattr(run, name), ",.0f") or (
        "never" if run.status == "finished" else "not yet"
    )


def _joined(cells: Iterable[str]) -> str:
    return " · ".join(cell or "\N{EN DASH}" for cell in cells)
