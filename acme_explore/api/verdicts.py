"""Reads the verdicts on a run from its folder, for `train` and for the report."""

from collections.abc import Mapping, Sequence
from typing import Any

from acme_explore.report.diagnosis import REWARD_KEYS, Curve, Diagnosis
from acme_explore.report.metrics import Row, read_rows
from acme_explore.report.ranges import ExperienceRanges
from acme_explore.report.verdicts import find_verdicts
from acme_explore.runtime.storage.bundle import LABELS, read_samples
from acme_explore.runtime.storage.chunk_log import read_whole_chunks
from acme_explore.runtime.storage.run_folder import RunFolder


def read_verdicts(folder: RunFolder) -> list[dict[str, str]]:
    """Returns the verdicts as `summary.json` holds them."""
    diagnosis = read_diagnosis(folder, folder.read_config(), read_rows(folder.metrics))
    return [verdict._asdict() for verdict in find_verdicts(diagnosis)]


def read_diagnosis(
    folder: RunFolder, settings: Mapping[str, Any], rows: Sequence[Row]
) -> Diagnosis:
    latest = next((row for row in reversed(rows) if row["source"] == "learner"), {})
    bonuses = {
        step: sample["bonus"]
        for step, sample in read_samples(folder.path, LABELS).items()
        if "bonus" in sample and step <= latest.get("env_steps", 0)
    }
    return Diagnosis(
        settings,
        rows,
        {key: latest[key] for key in REWARD_KEYS if key in latest} or _rewards(folder, latest),
        prior_bonus=Curve.of([(step, bonus.mean()) for step, bonus in bonuses.items()]),
        peak_prior_bonus=Curve.of([(step, bonus.max()) for step, bonus in bonuses.items()]),
    )


def _rewards(folder: RunFolder, latest: Row) -> dict[str, float]:
    """Returns the ranges of rewards from the chunk log, since earlier releases logged none."""
    ranges, steps = ExperienceRanges(), 0
    for chunk in read_whole_chunks(folder.path) if latest else ():
        ranges.add(chunk)
        steps += chunk.length
    return ranges.metrics() if steps >= latest.get("env_steps", 0) else {}
