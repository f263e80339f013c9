"""The report's tables and headline numbers."""

import math
import operator
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from acme_explore.report.metrics import RESTART, readable
from acme_explore.report.page.records import Group, Record, all_keys, differing, shown


class Cell(NamedTuple):
    """Text to show. A number also has its exact `value`, and a mean its standard `error`."""

    text: str = ""
    value: float | None = None
    error: float | None = None


class Table(NamedTuple):
    """`meanings` explains some of the headings. The first `names` columns say whose a row is."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    meanings: Mapping[str, str] = {}
    footnote: str = ""
    names: int = 1


class Headline(NamedTuple):
    name: str
    text: str
    meaning: str


class _Result(NamedTuple):
    """A column of results.

    `when` is "ended" or "unfinished" if only such runs have the result. A result that `is_step` is
    the step of an event that may never occur. One that `may_change` is marked so in an unfinished
    run.
    """

    heading: str
    meaning: str
    value: Callable[[Record], float | None]
    is_step: bool = False
    may_change: bool = False
    when: str = ""


def _last_evaluation(word: str, when: str, meaning: str) -> list[_Result]:
    texts = {"success": "The success rate", "score": "The score", "return": "The mean return"}
    last = {key: operator.methodcaller("last", "evaluation", key) for key in texts}
    return [_Result(f"{word} {k}", f"{texts[k]} in {meaning}.", last[k], when=when) for k in texts]


_RESULTS = (
    _Result(
        "held at step",
        "The step from which the task stays solved: three or more evaluations average 0.8 or "
        "more, and none is under 0.5.",
        lambda run: run.success.held_step,
        is_step=True,
        may_change=True,
    ),
    _Result(
        "mean success",
        "The mean over all evaluations.",
        lambda run: run.success.mean_success,
        may_change=True,
    ),
    _Result(
        "first success at step",
        "The first success in training.",
        lambda run: run.first_success_step,
        is_step=True,
    ),
    _Result(
        "solved at step",
        "The first evaluation with a success of 0.8 or more.",
        lambda run: run.success.solved_step,
        is_step=True,
    ),
    *_last_evaluation("final", "ended", "the evaluation at the end of training"),
    *_last_evaluation("latest", "unfinished", "the latest evaluation of an unfinished run"),
    _Result(
        "coverage",
        "The fraction of the maze visited in training.",
        lambda run: run.last("learner", "coverage"),
        may_change=True,
    ),
)
_MEANINGS = {result.heading: result.meaning for result in _RESULTS}
_REPEATS = "A further run of a seed is listed as a repeat, and is not pooled with the first. "


def methods(groups: Sequence[Group]) -> Table | None:
    """Returns each method's means over its finished seeds, if any has more than one."""
    ended = {label: [run for run in runs if run.has_ended] for label, runs, _ in groups}
    if all(len(runs) < 2 for runs in ended.values()):
        return None
    rows = [
        [Cell(label), Cell(f"{len(ended[label])} of {len(runs)}", len(ended[label]))]
        + [_mean(result, ended[label]) for result in _RESULTS]
        for label, runs, _ in groups
    ]
    footnote = (
        "Each is the mean over the finished seeds, \N{PLUS-MINUS SIGN} its standard error. A step "
        "that only some seeds reached has no mean, and its cell counts those seeds."
    )
    return _results("Methods", ["method", "finished seeds"], rows, footnote)


def seeds(groups: Sequence[Group]) -> Table:
    """Returns a row of results for each run."""
    rows = [
        [Cell(label), _setting(run.settings["seed"]), Cell(run.status), _count(run.env_steps)]
        + [_cell(result, run) for result in _RESULTS]
        + [Cell(run.name)]
        for label, runs, _ in groups
        for run in runs
    ]
    footnote = _REPEATS * any(group.is_repeat for group in groups)
    table = _results("Seeds", ["method", "seed", "status", "steps"], rows, footnote, ["run"])
    return table._replace(names=2)


def headlines(runs: Sequence[Record]) -> list[Headline]:
    """Returns one run's results, or counts of several runs."""
    if len(runs) == 1:
        (run,) = runs
        steps = f"{run.env_steps:,} of {run.settings['max_steps']:,} environment steps are logged."
        results = (Headline(r.heading, _cell(r, run).text, r.meaning) for r in _RESULTS)
        return [Headline("status", run.status, steps), *(each for each in results if each.text)]
    ended, failed = sum(r.has_ended for r in runs), sum(r.status == "failed" for r in runs)
    counts = (
        ("finished", ended, "Runs that trained to their end."),
        ("unfinished", len(runs) - ended - failed, "Runs that are live, interrupted or killed."),
        ("failed", failed, "Runs that a fault in a node ended."),
        ("with a verdict", sum(bool(r.verdicts) for r in runs), "Runs with a fault of learning."),
    )
    return [Headline(name, f"{count:,}", meaning) for name, count, meaning in counts if count]


def overview(runs: Sequence[Record]) -> Table:
    """Returns a row for each run, with its status, progress, restarts and verdicts."""

    def row(run: Record) -> list[Cell]:
        restarted = [str(row.get("node")) for row in run.rows if row["source"] == RESTART]
        seconds = max((row.get("wall_seconds", 0) for row in run.rows), default=0)
        counts = map(_count, (run.env_steps, run.settings["max_steps"], seconds))
        notes = ", ".join(restarted), " ".join(verdict.finding for verdict in run.verdicts)
        return [Cell(run.name), Cell(run.status), *counts, *(Cell(n or "none") for n in notes)]

    headings = ["run", "status", "steps", "max_steps", "seconds", "nodes restarted", "verdicts"]
    return Table("Progress", headings, list(map(row, runs)))


def differing_settings(runs: Sequence[Record]) -> Table | None:
    keys = _varied(runs)
    rows = [[Cell(run.name), *(_setting(run.settings.get(k, "")) for k in keys)] for run in runs]
    return Table("Settings that differ", ["run", *keys], rows) if keys else None


def shared_settings(runs: Sequence[Record]) -> Table:
    varied = _varied(runs)
    values = {key: value for run in runs for key, value in run.settings.items()}
    rows = [[Cell(key), _setting(value)] for key, value in values.items() if key not in varied]
    return Table("Shared settings" if len(runs) > 1 else "Settings", ["setting", "value"], rows)


def _varied(runs: Sequence[Record]) -> list[str]:
    """Returns the keys that differ among the runs whose methods have them."""
    return [k for k in all_keys(runs) if differing([r for r in runs if k in r.settings], [k])]


def _results(
    title: str, before: list[str], rows: list[list[Cell]], footnote: str, after: Sequence[str] = ()
) -> Table:
    """Returns a table of results without its empty columns."""
    headings = [*before, *_MEANINGS, *after]
    kept = [index for index in range(len(headings)) if any(row[index].text for row in rows)]
    headings, rows = [headings[i] for i in kept], [[row[i] for i in kept] for row in rows]
    meanings = {heading: _MEANINGS[heading] for heading in headings if heading in _MEANINGS}
    return Table(title, headings, rows, meanings, footnote)


def _cell(result: _Result, run: Record) -> Cell:
    if result.when and run.has_ended != (result.when == "ended"):
        return Cell()
    if (value := result.value(run)) is not None:
        note = " so far" if result.may_change and not run.has_ended else ""
        return Cell(_written(result, value) + note, value)
    has_success = any(run.last(s, "success") is not None for s in ("episode", "evaluation"))
    if result.is_step and has_success:
        return Cell("never" if run.has_ended else "not yet")
    return Cell()


def _mean(result: _Result, runs: Sequence[Record]) -> Cell:
    cells = [_cell(result, run) for run in runs]
    if not cells or not all(cell.text for cell in cells):
        return Cell()
    values = [cell.value for cell in cells if cell.value is not None]
    if len(values) < len(cells):  # Any number in place of the others would pass for a success.
        return Cell(f"{len(values)} of {len(cells)}" if values else "never")
    mean = statistics.fmean(values)
    if len(values) == 1 or not math.isfinite(mean):
        return Cell(_written(result, mean), mean)
    error = statistics.stdev(values) / math.sqrt(len(values))
    text = _written(result, mean)
    form = ".2g" if "e" in text else f",.{len(text.partition('.')[2])}f"
    text += f" \N{PLUS-MINUS SIGN} {error:{form}}"
    return Cell(text, mean, error)


def _written(result: _Result, value: float) -> str:
    return f"{value:,.0f}" if result.is_step else readable(value)


def _count(value: float) -> Cell:
    return Cell(f"{value:,.0f}", value)


def _setting(value: Any) -> Cell:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return Cell(shown(value), value if is_number else None)
