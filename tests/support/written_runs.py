"""Runs that are written by hand, for the tests of the report and its verdicts."""

import json

from helpers import CORRIDOR

from acme_explore.config.sources import read_file
from acme_explore.report.diagnosis import Diagnosis
from acme_explore.report.page.records import Record
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.storage.run_folder import RunFolder


def evaluations(rates, every=100, **shared):
    return [
        {"source": "evaluation", "env_steps": every * n, "success": rate, **shared}
        for n, rate in enumerate(rates, start=1)
    ]


def record(rows=(), status="finished", name="", **settings):
    usual = {"env": "maze", "method": "explore", "seed": 0, "max_steps": 400}
    return Record(name, status, Diagnosis(usual | settings, rows))


def write_run(path, rows, summary, origin=(), **overrides):
    """Writes a corridor run's config, metrics and, unless it is None, its summary."""
    folder = RunFolder(path)
    (path / "logs").mkdir(parents=True)
    folder.write_config(
        resolve(read_file(CORRIDOR), overrides), {"source": "corridor.yaml", **dict(origin)}
    )
    folder.metrics.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    if summary is not None:
        folder.write_summary(summary)
    return path
