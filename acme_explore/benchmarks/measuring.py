"""Compares two rates in alternating turns, so that drift in the machine's speed affects both."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# A function that works for about the given seconds, and returns its rate of work.
Workload = Callable[[float], float]


class Timing(NamedTuple):
    """How many turns each side takes, and how long. `on_turn` gets the count of finished turns."""

    repeats: int = 7
    seconds: float = 2.0
    on_turn: Callable[[int], None] = lambda done: None


def compare(ours: Workload, baseline: Workload, timing: Timing) -> dict[str, Any]:
    """Returns each side's median rate, and the median and range of the ratios within a turn."""
    pairs = []
    for turn in range(timing.repeats):
        if turn % 2:  # The order alternates, so that neither side always finds warm caches.
            pairs.append((ours(timing.seconds), baseline(timing.seconds)))
        else:
            pairs.append((baseline(timing.seconds), ours(timing.seconds))[::-1])
        timing.on_turn(turn + 1)
    return summarise(pairs)


def summarise(pairs: Sequence[tuple[float, float]]) -> dict[str, Any]:
    """Returns `compare`'s figures, from our rate and the baseline's rate in each turn."""
    ratios = [first / second for first, second in pairs]
    return {
        "ours": statistics.median(first for first, _ in pairs),
        "baseline": statistics.median(second for _, second in pairs),
        "ratio": statistics.median(ratios),
        "ratio_range": [min(ratios), max(ratios)],
        "repeats": len(pairs),
    }


def repeated(work: Callable[[], float], clock: Callable[[], float] = time.perf_counter) -> Workload:
    """Returns a workload that calls `work` repeatedly. `work` returns how much it did.

    One call is made at once and not counted, since it may compile.
    """
    work()

    def workload(seconds: float) -> float:
        deadline, began, done = time.perf_counter() + seconds, clock(), work()
        while time.perf_counter() < deadline:
            done += work()
        return done / (clock() - began)

    return workload
