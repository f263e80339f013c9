"""The policies that a run keeps beside its checkpoints, and the choice among them.

The learner stores each policy that it sends for evaluation. When the result arrives, the best so
far is stored together with its evaluation, so that it outlasts checkpoints and rows of metrics.
"""

import contextlib
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from acme_explore.errors import check_format_version
from acme_explore.report.metrics import Row, read_rows
from acme_explore.runtime.storage.bundle import (
    UNREADABLE,
    Bundle,
    read_samples,
    sample_path,
    write_sample,
)
from acme_explore.runtime.storage.checkpoints import checksum
from acme_explore.runtime.storage.run_folder import POLICIES, RunFolder
from acme_explore.utils.files import write_atomically

FORMAT_VERSION = 1
_BEST, _STOPPED = "best", "stopped"
_STANDARD_ERRORS = 2


class EvaluatedPolicy(NamedTuple):
    """A policy's weights and their evaluation. `classifier` is the digest of one that judged it."""

    evaluation: Row
    weights: dict[str, Any]
    classifier: str | None = None

    @property
    def step(self) -> int:
        return self.evaluation["env_steps"]


class BestPolicyKeeper:
    """A `MetricsLogger` that stores the best policy. Make it before the metrics are rewound."""

    name = "The keeper of the best policy"

    def __init__(self, run_folder: Path, classifier: str | None = None) -> None:
        self._folder, self._classifier = run_folder, classifier
        _path(run_folder, _STOPPED).unlink(missing_ok=True)
        stored = _read(run_folder, _BEST)
        if (
            stored and stored.classifier != classifier
        ):  # Its success may have been the old one's error.
            _path(run_folder, _BEST).replace(_path(run_folder, f"{_BEST}_at_{stored.step}"))
            self._remove_candidates(before=math.inf)
        self._keep_best_of(evaluations(run_folder))

    def write(self, row: Mapping[str, Any]) -> None:
        if row["source"] == "evaluation":
            self._keep_best_of([dict(row)])
            self._remove_candidates(before=row["env_steps"])  # A callback may ask for this one.

    def rewind(self, env_steps: int) -> None:
        pass

    def close(self) -> None:
        pass

    def _keep_best_of(self, rows: Iterable[Row]) -> None:
        stored, new = _read(self._folder, _BEST), _best(_candidates(self._folder, rows))
        if new and not (stored and _rank(stored) >= _rank(new)):
            _write(self._folder, _BEST, new._replace(classifier=self._classifier))

    def _remove_candidates(self, before: float) -> None:
        for step in read_samples(self._folder, POLICIES):
            if step < before:
                sample_path(self._folder, POLICIES, step).unlink()


def keep_candidate(run_folder: Path, step: int, policy: dict[str, Any]) -> None:
    """Stores a policy that is about to be evaluated."""
    write_sample(run_folder, POLICIES, step, policy)


def keep_as_stopped(run_folder: Path, evaluation: Row) -> None:
    """Stores the policy at whose evaluation a callback has stopped the run, until it resumes."""
    for policy in _candidates(run_folder, [evaluation]):
        _write(run_folder, _STOPPED, policy)


def stopped_policy(run_folder: Path) -> EvaluatedPolicy | None:
    return _read(run_folder, _STOPPED)


def best_policy(run_folder: Path) -> EvaluatedPolicy | None:
    """Returns the policy with the highest success, then the highest return, then the latest."""
    stored = _read(run_folder, _BEST)
    return _best([*filter(None, [stored]), *_candidates(run_folder, evaluations(run_folder))])


def evaluations(run_folder: Path) -> list[Row]:
    """Returns no rows if the metrics are damaged, since a policy can be given without them."""
    with contextlib.suppress(ValueError):
        return read_rows(RunFolder(run_folder).metrics, "evaluation")
    return []


def is_clearly_worse(evaluation: Row, best: Row) -> bool:
    """Whether success or the return is lower by over two standard errors of the difference."""

    def is_lower(mean: float, variance: float, best_mean: float, best_variance: float) -> bool:
        # The variances divide by n, so that of a mean is the variance over n - 1.
        degrees = [max(row.get("episodes", 1) - 1, 1) for row in (evaluation, best)]
        error = math.sqrt(variance / degrees[0] + best_variance / degrees[1])
        return best_mean - mean > _STANDARD_ERRORS * error

    rates = [_success(row) or 0.0 for row in (evaluation, best)]
    if is_lower(*(figure for rate in rates for figure in (rate, rate * (1 - rate)))):
        return True
    if evaluation.get("return") is None or best.get("return") is None:
        return False
    returns = [(row["return"], row.get("return_std", 0.0) ** 2) for row in (evaluation, best)]
    return is_lower(*returns[0], *returns[1])


def describe_evaluation(row: Row) -> str:
    figures = ("success", _success(row), ".0%"), ("return", row.get("return"), ",.1f")
    known = (f"{name} {value:{form}}" for name, value, form in figures if value is not None)
    return ", ".join([f"step {row['env_steps']:,}", *known])


def _success(row: Row) -> float | None:
    """The environment's own success outranks a classifier's, which a policy may have fooled."""
    return row.get("env_success", row.get("success"))


def _rank(policy: EvaluatedPolicy) -> tuple[float, float, int]:
    return _success(policy.evaluation) or 0.0, policy.evaluation.get("return") or 0.0, policy.step


def _best(policies: Iterable[EvaluatedPolicy]) -> EvaluatedPolicy | None:
    return max(policies, key=_rank, default=None)


def _candidates(run_folder: Path, rows: Iterable[Row]) -> list[EvaluatedPolicy]:
    kept = read_samples(run_folder, POLICIES)
    return [
        EvaluatedPolicy(row, kept[row["env_steps"]]) for row in rows if row["env_steps"] in kept
    ]


def _path(run_folder: Path, name: str) -> Path:
    return run_folder / POLICIES / f"{name}.safetensors"


def _write(run_folder: Path, name: str, policy: EvaluatedPolicy) -> None:
    info = {"format_version": FORMAT_VERSION, "evaluation": policy.evaluation}
    info["classifier"] = policy.classifier
    info["checksum"] = checksum(info, policy.weights)
    write_atomically(_path(run_folder, name), Bundle(info, policy.weights).encode())


def _read(run_folder: Path, name: str) -> EvaluatedPolicy | None:
    """Returns a stored policy, or None if it is missing or damaged."""
    try:
        info, weights = Bundle.decode((path := _path(run_folder, name)).read_bytes())
    except (FileNotFoundError, *UNREADABLE):
        return None
    check_format_version(info.get("format_version"), FORMAT_VERSION, path)
    if info.pop("checksum", None) != checksum(info, weights):
        return None
    return EvaluatedPolicy(info["evaluation"], weights, info["classifier"])
