"""Decides what a report holds, and writes it as one HTML page with its data and plotly.js."""

import base64
import collections
import dataclasses
import datetime
import hashlib
import importlib.resources
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jinja2
import matplotlib
import numpy as np
import plotly.offline

from acme_explore.report.page import GENERATOR, charts, figures, maps, tables
from acme_explore.report.page.charts import Chart, Line
from acme_explore.report.page.figures import Picture, Pictures
from acme_explore.report.page.outcomes import Outcome, outcome
from acme_explore.report.page.records import Group, Record, by_task, is_benchmark, may_share_a_task
from acme_explore.report.page.statistics import thinned
from acme_explore.report.verdicts import Verdict

_CURVES_CAPTION = (
    "Each line is the interquartile mean over {}, with a 95 % bootstrap interval. A dot marks a "
    "step at which each of its runs was measured, and all other values are interpolated. A line is "
    "dotted where some runs have not reached that step."
)
_GOALS_CAPTION = (
    "The achieved goals are 2,000 sampled from replay, and the latest 2,000. The pursued goals are "
    "the first goals of the latest 100 episodes. In a maze, the star marks the task's mean goal."
)
_SEARCH_CAPTION = (
    "Each dot is a state that the planner can route through. The route leads to states that have "
    "not been searched, until a reward is found, and then to the reward."
)
# A chart with a line for each run shares these points between them, within the limits for a line.
_CHART_POINTS, _LINE_POINTS = 25_000, (40, 5000)
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)


@dataclasses.dataclass
class Section:
    """The results on one task, or on a family of tasks."""

    title: str
    caption: str
    charts: list[charts.Chart]
    outcome: Outcome | None = None
    methods: tables.Table | None = None
    seeds: tables.Table | None = None
    mazes: list[Picture] = dataclasses.field(default_factory=list)
    over_time: list[Picture] = dataclasses.field(default_factory=list)


class Report:
    """The report on some runs. The constructor draws each figure, then calls `on_picture`."""

    def __init__(self, runs: Sequence[Record], on_picture: Callable[[], None]) -> None:
        self.runs, self.pictures = runs, Pictures(on_picture)
        self.tasks = by_task(runs)
        groups = [group for task_groups in self.tasks.values() for group in task_groups]
        self.colours = figures.colours_for(group.label for group in groups)
        label_of = {run: label for label, members, _ in groups for run in members}
        self.diagnosis, self.health = charts.diagnosis(label_of), charts.health(label_of)
        with matplotlib.rc_context(figures.RC), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The page has the text itself.
            self.sections = [
                *(self._task(*pair) for pair in self.tasks.items()),
                *self._benchmarks(),
            ]
            self.pictures.add("health", figures.health(self.health, self.colours))

    def _benchmarks(self) -> Iterator[Section]:
        """Yields the papers' averages over each family of presets' tasks, such as the ant mazes.

        They hold the methods that ran on all of those tasks, and no returns, whose scales differ.
        """
        families = collections.defaultdict(list)
        for groups in self.tasks.values():
            families[groups[0].runs[0].task.partition("/")[0]].append(groups)
        for family, tasks in families.items():
            members = [{group.label: group.runs for group in groups} for groups in tasks]
            runs = [run for groups in tasks for group in groups for run in group.runs]
            shared = [label for label in members[0] if all(label in task for task in members)]
            if len(members) > 1 and shared and is_benchmark(runs):
                strata = {label: [task[label] for task in members] for label in shared}
                if found := [c for c in charts.learning(strata) if c.quantity != "return"]:
                    title = f"{family}: the average of {len(members)} tasks"
                    yield self._learning(title, found, "tasks and seeds")

    def _task(self, title: str, groups: Sequence[Group]) -> Section:
        found = charts.learning({group.label: [group.runs] for group in groups})
        section = self._learning(title, found, "seeds")
        section.outcome = outcome(groups)
        section.methods, section.seeds = tables.methods(groups), tables.seeds(groups)
        first_seeds = {g.label: max(g.runs, key=lambda run: run.has_ended) for g in groups}
        add = self.pictures.add
        for subset in _split_by_figure(first_seeds):
            heading = f"{title}: labels along a prior episode"
            add(f"episode {title}", maps.along_an_episode(heading, subset, self.colours))
        for label, run in first_seeds.items():
            heading = f"{label} on {title}, seed {run.settings['seed']}"
            figure = maps.on_the_maze(heading, run)
            section.mazes += add(f"maze {title} {label}", figure, heading, f"The run {run.name}.")
            figure = maps.goals_over_time(heading, run)
            section.over_time += add(f"goals {title} {label}", figure, heading, _GOALS_CAPTION)
            figure = maps.search_over_time(heading, run)
            section.over_time += add(f"search {title} {label}", figure, heading, _SEARCH_CAPTION)
        return section

    def _learning(self, title: str, found: list[charts.Chart], over: str) -> Section:
        drawn = {line.label: self.colours[line.label] for chart in found for line in chart.lines}
        for legend in _split_by_figure(drawn):
            self.pictures.add(f"learning {title}", figures.learning(title, found, legend))
        return Section(title, _CURVES_CAPTION.format(over), found)


def _split_by_figure(items: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields subsets that are small enough for a reader to tell their lines apart."""
    for start in range(0, len(items), figures.MAX_LINES):
        yield dict(list(items.items())[start : start + figures.MAX_LINES])


def render(report: Report) -> bytes:
    files, runs = importlib.resources.files(__package__), report.runs
    scripts = [plotly.offline.get_plotlyjs(), (files / "report.js").read_text("utf-8")]
    # A browser hashes a script after it has made its line endings uniform.
    scripts = [re.sub("\r\n?", "\n", script) for script in scripts]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"base64": _base64, "cause": _cause}
    text = environment.from_string((files / "report.html").read_text("utf-8")).render(
        report=report,
        generator=GENERATOR,
        made=datetime.datetime.now(datetime.timezone.utc),
        style=(files / "report.css").read_text("utf-8"),
        scripts=scripts,
        script_hashes=[_base64(hashlib.sha256(script.encode()).digest()) for script in scripts],
        data=_ChartData(report).of_page(),
        headlines=tables.headlines(runs),
        choices=_by_choice(runs),
        may_share_a_task=may_share_a_task(runs),
        findings=_by_finding(runs),
        overview=tables.overview(runs),
        differing=tables.differing_settings(runs),
        shared=tables.shared_settings(runs),
    )
    return text.encode(errors="replace")


class _ChartData:
    """Turns charts into the JSON that report.js draws. Lines share equal lists of steps."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._run_numbers = {run: number for number, run in enumerate(report.runs)}
        self._steps: dict[tuple[int, ...], int] = {}
        self._limit = int(np.clip(_CHART_POINTS // len(report.runs), *_LINE_POINTS))

    def of_page(self) -> dict[str, Any]:
        report = self._report
        groups = {f"s{n}": section.charts for n, section in enumerate(report.sections, start=1)}
        # A flat line at zero, as for restarts in most runs, is not worth a chart.
        health = [c for c in report.health if any(line.curve.values.any() for line in c.lines)]
        groups |= {"diagnosis": report.diagnosis, "health": health}
        tasks = [[run for group in each for run in group.runs] for each in report.tasks.values()]
        first = next((run for run in report.runs if run.verdicts), report.runs[0])
        return {
            "charts": {name: list(map(self._chart, charts)) for name, charts in groups.items()},
            "steps": list(self._steps),
            "colours": list(report.colours.items()),
            "runs": [run.name for run in report.runs],
            "tasks": [
                {"name": name, "runs": [self._run_numbers[run] for run in runs]}
                for name, runs in zip(report.tasks, tasks, strict=True)
            ],
            "first": self._run_numbers[first],
        }

    def _chart(self, chart: Chart) -> dict[str, Any]:
        return chart._asdict() | {"lines": list(map(self._line, chart.lines))}

    def _line(self, line: Line) -> dict[str, Any]:
        steps, values = line.curve if line.band else thinned(line.curve, self._limit)
        number = self._steps.setdefault(tuple(map(int, steps)), len(self._steps))
        plain = {"label": line.label, "steps": number, "values": _rounded(values)}
        if band := line.band:
            plain |= {"low": _rounded(band.low), "high": _rounded(band.high), "runs": band.runs}
            plain |= {"present": band.present.tolist(), "measured": band.measured.tolist()}
            plain |= {"note": line.note}
        if line.run:
            plain |= {"run": self._run_numbers[line.run], "is_reference": line.is_reference}
            plain |= {"logged": len(line.curve.steps)}
        return plain


def _rounded(values: np.ndarray) -> list[float | None]:
    """Keeps the seven digits that a float32 has. JSON has no NaN."""
    return [float(f"{value:.7g}") if math.isfinite(value) else None for value in values.tolist()]


def _by_finding(runs: Sequence[Record]) -> dict[str, list[tuple[int, Record, Verdict]]]:
    """Returns, for each finding, the runs that show it, with their numbers."""
    found = collections.defaultdict(list)
    for number, run in enumerate(runs):
        for verdict in run.verdicts:
            found[verdict.finding].append((number, run, verdict))
    return found


def _by_choice(runs: Sequence[Record]) -> collections.Counter[tuple[str, str, str]]:
    """Counts the runs of `auto` by their task, their method and the reason for it."""
    return collections.Counter(
        (run.task, run.settings["method"], run.chosen_because) for run in runs if run.chosen_because
    )


def _cause(details: str) -> str:
    """Returns a failure in one line: the last exception of a traceback, or else its first line."""
    raised = _EXCEPTION.findall(details) if "Traceback" in details else []
    return (raised[-1] if raised else details.strip().partition("\n")[0])[:500]


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
