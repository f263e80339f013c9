"""A run's metrics: their file, the figures of success, and the ranges of what the run has seen.

metrics.jsonl has one JSON object per line, each with a `source` and its `env_steps`.
"""

import json
import math
import os
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from acme_explore.utils.files import write_atomically

if TYPE_CHECKING:  # Reading metrics needs neither.
    from acme_explore.data.prior import Prior
    from acme_explore.replay.chunks import Chunk

Row = dict[str, Any]
RESTART = "restart"  # The source of the rows that are kept when a run returns to a checkpoint.

SOLVED_SUCCESS = 0.8
LOWEST_HELD_SUCCESS = 0.5
_FEWEST_HELD_EVALUATIONS = 3
# Success rates that average exactly 0.8 can average slightly less in floating point.
_TOLERANCE = 1e-6

_PRIOR_SAMPLE_SIZE = 512
_MARGIN = 0.25  # In standard deviations of the prior's observations.
_ROUNDING = 1e-3  # A value that is constant in both may differ by this fraction.


def read_rows(path: Path, source: str | None = None) -> list[Row]:
    """Returns the complete rows, or only those of one `source`.

    The file of a live or killed run may end in a partial line, and a power cut may leave zeros in
    place of the last lines. Those are skipped. Other damage raises `ValueError`.
    """
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    word = (source or "").encode()  # Most lines are then passed over without parsing.
    rows = [json.loads(line) for line in lines if word in line and b"\0" not in line]
    return [row for row in rows if row["source"] == source] if source else rows


class MetricsFile:
    """Appends rows to metrics.jsonl."""

    def __init__(self, path: Path, start_step: int) -> None:
        """Keeps the rows up to `start_step`. Later work is repeated, so its rows are set aside."""
        self.earlier_rows: list[Row] = []
        later: list[Row] = []
        for row in read_rows(path):
            is_kept = row["source"] == RESTART or (start_step and row["env_steps"] <= start_step)
            (self.earlier_rows if is_kept else later).append(row)
        if later:
            with path.with_suffix(".set-aside.jsonl").open("ab") as file:
                file.writelines(map(_line, later))
        write_atomically(path, b"".join(map(_line, self.earlier_rows)))
        self._path, self._file = path, path.open("ab", buffering=0)

    def write(self, row: Mapping[str, Any]) -> None:
        unwritten = _line(row)
        while unwritten:  # A disk that fills takes part of a line, and raises only at the next try.
            unwritten = unwritten[self._file.write(unwritten) :]

    def commit(self) -> None:
        """Syncs the file, and closes and reopens it, since some mounts store only closed files."""
        os.fsync(self._file.fileno())
        self._file.close()
        self._file = self._path.open("ab", buffering=0)

    def close(self) -> None:
        self._file.close()


def _line(row: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(row)}\n".encode()


class SuccessFigures(NamedTuple):
    """The figures that `success_figures` defines.

    A step is None if it was never reached. All are None if no evaluation reports success.
    """

    held_step: int | None
    mean_success: float | None
    solved_step: int | None


def success_figures(rows: Iterable[Row]) -> SuccessFigures:
    """Computes the figures from a run's metrics. Rows that are not evaluations are ignored.

    `solved_step` is the first evaluation with a success of at least 0.8. `held_step` is the first
    of those such that it and all later evaluations, at least three in all, average 0.8 or more,
    with none under 0.5. `mean_success` is the mean over all evaluations.
    """
    evaluations = sorted(
        (row["env_steps"], row["success"])
        for row in rows
        if row["source"] == "evaluation" and row.get("success") is not None
    )
    steps, rates = [step for step, _ in evaluations], [rate for _, rate in evaluations]
    solved = [index for index, rate in enumerate(rates) if _reaches(rate, SOLVED_SUCCESS)]
    return SuccessFigures(
        held_step=next((steps[index] for index in solved if _holds(rates[index:])), None),
        mean_success=statistics.fmean(rates) if rates else None,
        solved_step=steps[solved[0]] if solved else None,
    )


def describe_success(summary: Mapping[str, Any]) -> list[str]:
    """Returns a phrase for each of a summary's figures, or none if the task has no success."""
    if summary.get("mean_success") is None:
        return []

    def step(word: str) -> str:
        if (value := summary[f"{word}_step"]) is not None:
            return f"{word} at step {value:,}"
        return f"never {word}" if summary["status"] == "finished" else f"not yet {word}"

    return [step("held"), f"mean success {summary['mean_success']:.0%}", step("solved")]


def _holds(rates: Sequence[float]) -> bool:
    return (
        len(rates) >= _FEWEST_HELD_EVALUATIONS
        and _reaches(min(rates), LOWEST_HELD_SUCCESS)
        and _reaches(statistics.fmean(rates), SOLVED_SUCCESS)
    )


def _reaches(rate: float, threshold: float) -> bool:
    return rate >= threshold - _TOLERANCE


class ExperienceRanges:
    """Tracks the ranges over the learner's chunks, so a resumed run rebuilds them from its log."""

    def __init__(self, prior: "Prior | None" = None) -> None:
        self._rewards: dict[str, float] = {}
        self._prior_states = None
        if prior:
            states = prior.sample(_PRIOR_SAMPLE_SIZE, np.random.default_rng(0)).observation
            if states.dtype != np.uint8:  # The range of a pixel says nothing about a state.
                self._prior_states = states.astype(float)
        self._low, self._high = np.array(np.inf), np.array(-np.inf)

    def add(self, chunk: "Chunk") -> None:
        rewards, ends = chunk.reward[:-1], chunk.discount[:-1] == 0
        for name, values in ("reward", rewards[~ends]), ("terminal_reward", rewards[ends]):
            if len(values):
                low, high = f"{name}_min", f"{name}_max"
                self._rewards[low] = min(float(values.min()), self._rewards.get(low, np.inf))
                self._rewards[high] = max(float(values.max()), self._rewards.get(high, -np.inf))
        if self._prior_states is not None:
            self._low = np.minimum(self._low, chunk.observation.min(axis=0))
            self._high = np.maximum(self._high, chunk.observation.max(axis=0))

    def metrics(self) -> dict[str, float]:
        if (states := self._prior_states) is None or not self._rewards:
            return dict(self._rewards)
        margin = _MARGIN * states.std(axis=0) + _ROUNDING * (1 + np.abs(states.mean(axis=0)))
        is_inside = (states >= self._low - margin) & (states <= self._high + margin)
        return self._rewards | {"prior_reached": float(is_inside.all(axis=1).mean())}


def readable(value: float) -> str:
    """Returns a number with two decimals, or with more if three significant digits need them."""
    if not value:
        return "0.00"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.3g}"
    return f"{value:,.{max(2, 2 - math.floor(math.log10(abs(value))))}f}"
