"""Writes a report as one HTML page, which holds its data, its script and plotly.js."""

import base64
import collections
import datetime
import hashlib
import importlib.resources
import math
import re
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np
import plotly.offline

from acme_explore.report.page import GENERATOR, tables
from acme_explore.report.page.assembly import Report
from acme_explore.report.page.charts import Chart, Line
from acme_explore.report.page.records import Record
from acme_explore.report.page.statistics import thinned
from acme_explore.report.verdicts import Verdict

# A chart with a line for each run shares these points between them, within the limits for a line.
_CHART_POINTS, _LINE_POINTS = 25_000, (40, 5000)
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)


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
        tasks = [[run for _, runs in each for run in runs] for each in report.tasks.values()]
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


def _cause(details: str) -> str:
    """Returns a failure in one line: the last exception of a traceback, or else its first line."""
    raised = _EXCEPTION.findall(details) if "Traceback" in details else []
    return (raised[-1] if raised else details.strip().partition("\n")[0])[:500]


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
