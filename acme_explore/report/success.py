"""The figures that summarise a run's evaluation success, by which methods are compared."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from acme_explore.report.metrics import Row

SOLVED_SUCCESS = 0.8
LOWEST_HELD_SUCCESS = 0.5
_FEWEST_HELD_EVALUATIONS = 3
# Success rates that average exactly 0.8 can average slightly less in floating point.
_TOLERANCE = 1e-6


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
