"""Says in a few sentences whether a run worked, and which of several methods leads."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from acme_explore.report.diagnosis import Curve
from acme_explore.report.metrics import SOLVED_SUCCESS, readable
from acme_explore.report.page.records import Group, Record

_STANDARD_ERRORS = 2  # A smaller rise of the return may be chance.


class Outcome(NamedTuple):
    """What came of the runs on one task. Both texts are whole sentences."""

    claim: str
    evidence: str = ""
    is_good: bool = False


def outcome(groups: Sequence[Group]) -> Outcome:
    """Judges one task by its finished runs, or by how far they have come if none has finished."""
    everyone = {group.label: group.runs for group in groups if not group.is_repeat}
    begun = {label: list(filter(_is_evaluated, runs)) for label, runs in everyone.items()}
    ended = {label: [run for run in runs if run.has_ended] for label, runs in begun.items()}
    is_final = any(ended.values())
    judged = {label: runs for label, runs in (ended if is_final else begun).items() if runs}
    if not judged:
        return Outcome("There is no evaluation yet.")
    (label, runs), *others = judged.items()
    total = sum(map(len, everyone.values()))
    if total == 1:
        return _of_one_run(runs[0])
    found = _of_methods(judged) if others else _of_seeds(label, runs, total)
    counted = sum(map(len, judged.values()))
    notes = [found.evidence] + ["No run has finished, so this may change."] * (not is_final)
    if counted < total:
        kind = "finished" if is_final else "been evaluated"
        notes.append(f"This counts the {counted} of {total} runs that have {kind}.")
    return found._replace(evidence=" ".join(notes))


def _of_one_run(run: Record) -> Outcome:
    if not _has_success(run):
        return _of_returns(run)
    (steps, rates), (held, _, solved) = run.curve("evaluation", "success"), run.success
    last = f"Its last evaluation, at step {steps[-1]:,.0f}, has {rates[-1]:.0%} success."
    if held is not None:
        claim = "It worked" if run.has_ended else "It has worked so far"
        return Outcome(f"{claim}: the agent holds the task from step {held:,}.", last, True)
    if solved is None:
        claim = "did not solve the task" if run.has_ended else "has not solved the task yet"
        return Outcome(f"The agent {claim}.", _best_evaluation([run]))
    if rates[-1] < SOLVED_SUCCESS:
        return Outcome(f"The agent solved the task at step {solved:,}, and did not hold it.", last)
    claim = f"The agent solved the task at step {solved:,}."
    return Outcome(claim, f"{last} It takes three good ones to show that it holds.", True)


def _of_returns(run: Record) -> Outcome:
    rows = [
        row for row in run.rows if row["source"] == "evaluation" and row.get("return") is not None
    ]
    first, last = (pick(rows, key=lambda row: row["env_steps"]) for pick in (min, max))
    start, end = (f"{readable(r['return'])} at step {r['env_steps']:,}" for r in (first, last))
    if first is last:
        return Outcome(f"The only evaluation has a return of {end}.")
    evidence = f"It went from {start} to {end}. The task has no measure of success."
    if min(row.get("episodes", 1) for row in (first, last)) < 2:
        return Outcome("One episode an evaluation is too few to judge the return.", evidence)
    variance = sum(r.get("return_std", 0) ** 2 / (r["episodes"] - 1) for r in (first, last))
    if last["return"] - first["return"] > _STANDARD_ERRORS * math.sqrt(variance):
        return Outcome("The agent improved: its return clearly rose.", evidence, True)
    return Outcome("The evaluation return did not clearly rise.", evidence)


def _of_seeds(label: str, runs: Sequence[Record], total: int) -> Outcome:
    """`total` also counts the runs that are left out, any of which may yet fail."""
    if not any(map(_has_success, runs)):
        risen = sum(_of_returns(run).is_good for run in runs)
        returns = [run.curve("evaluation", "return").values[-1] for run in runs]
        return Outcome(
            f"The return of {label} clearly rose in {_count(risen, runs)}.",
            f"The mean of the last evaluations is {readable(statistics.fmean(returns))}.",
            risen == total,
        )
    held = [step for run in runs if (step := run.success.held_step) is not None]
    claim = f"{label} holds the task in {_count(len(held), runs)}."
    if len(held) == total:
        return Outcome(f"It worked: {claim}", f"The slowest does so from step {max(held):,}.", True)
    if solved := sum(run.success.solved_step is not None for run in runs):
        return Outcome(claim, f"It solved the task at some time in {_count(solved, runs)}.")
    return Outcome(f"{label} solves the task in none of its seeds.", _best_evaluation(runs))


def _of_methods(methods: Mapping[str, Sequence[Record]]) -> Outcome:
    """Ranks by the mean over training: of success, or of return if the task reports none."""
    runs = [run for each in methods.values() for run in each]
    key = "success" if all(map(_has_success, runs)) else "return"
    if any(run.last("evaluation", key) is None for run in runs):
        return Outcome("The methods cannot be ranked.", "They do not report the same measure.")
    if key == "success" and not any(run.success.mean_success for run in runs):
        return Outcome("No method leads.", "None has had a success in an evaluation.")
    curves = {run: run.curve("evaluation", key) for run in runs}
    if len(steps := _shared_steps(list(curves.values()))):
        measure = f"mean {key} up to step {steps[-1]:,.0f}"
    else:  # As for cloning, which is evaluated once. Past its end, a curve has its last value.
        measure, steps = f"{key} in the last evaluation", np.array([np.inf])
    scores = {
        label: [float(np.interp(steps, *curves[run]).mean()) for run in each]
        for label, each in methods.items()
    }
    means = {label: statistics.fmean(each) for label, each in scores.items()}
    first, second, *_ = sorted(means, key=means.__getitem__, reverse=True)
    ahead, behind = readable(means[first]), readable(means[second])
    if ahead == behind:
        return Outcome("No method leads.", f"The {measure} is {ahead} for {first} and {second}.")
    evidence = [f"Its {measure} is {ahead}, against {behind} for {second}."]
    if key == "success":
        held = (_count(_held(methods[label]), methods[label]) for label in (first, second))
        evidence.append("They hold the task in {} and in {}.".format(*held))
    if min(len(scores[first]), len(scores[second])) == 1:
        evidence.append("With a single seed, the lead may be chance.")
    elif min(scores[first]) <= max(scores[second]):
        evidence.append("Their seeds overlap, so the lead may be chance.")
    else:
        evidence.append("Each of its seeds is ahead of all of the other's.")
    is_good = _held(methods[first]) == len(methods[first])
    return Outcome(f"{first} leads.", " ".join(evidence), is_good)


def _shared_steps(curves: Sequence[Curve]) -> np.ndarray:
    """Returns the evaluations' steps that every curve spans, so that a longer run gains nothing."""
    steps = np.unique(np.concatenate([curve.steps for curve in curves]))
    first = max(curve.steps[0] for curve in curves)
    last = min(curve.steps[-1] for curve in curves)
    return steps[(first <= steps) & (steps <= last)]


def _best_evaluation(runs: Sequence[Record]) -> str:
    best = max(run.curve("evaluation", "success").values.max(initial=0) for run in runs)
    return f"The best evaluation has {best:.0%} success, and {SOLVED_SUCCESS:.0%} counts as solved."


def _is_evaluated(run: Record) -> bool:
    return _has_success(run) or run.last("evaluation", "return") is not None


def _has_success(run: Record) -> bool:
    return run.success.mean_success is not None


def _held(runs: Sequence[Record]) -> int:
    return sum(run.success.held_step is not None for run in runs)


def _count(number: int, runs: Sequence[Record]) -> str:
    return f"{number} of {len(runs)} seed{'s' * (len(runs) > 1)}"
