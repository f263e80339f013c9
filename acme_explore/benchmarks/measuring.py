"""Compares two rates fairly on a machine whose speed drifts: in turns, many times over."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# Works for about that many seconds, and returns its rate.
Contender = Callable[[float], float]


class Effort(NamedTuple):
    """`on_turn` takes the number of turns that are done."""

    repeats: int = 7
    seconds: float = 2.0
    on_turn: Callable[[int], None] = lambda done: None


def compare(ours: Contender, baseline: Contender, effort: Effort) -> dict[str, Any]:
    """Returns each side's median rate, and the median and range of the ratios within a turn."""
    pairs = []
    for turn in range(effort.repeats):
        if turn % 2:  # Neither always runs on the other's warm caches.
            pairs.append((ours(effort.seconds), baseline(effort.seconds)))
        else:
            pairs.append((baseline(effort.seconds), ours(effort.seconds))[::-1])
        effort.on_turn(turn + 1)
    return summarise(pairs)


def summarise(pairs: Sequence[tuple[float, float]]) -> dict[str, Any]:
    """Takes our rate and the baseline's, for each turn."""
    ratios = [first / second for first, second in pairs]
    return {
        "ours": statistics.median(first for first, _ in pairs),
        "baseline": statistics.median(second for _, second in pairs),
        "ratio": statistics.median(ratios),
        "ratio_range": [min(ratios), max(ratios)],
        "repeats": len(pairs),
    }


def repeating(
    work: Callable[[], float], clock: Callable[[], float] = time.perf_counter
) -> Contender:
    """`work` returns how much it did. The first call, which may compile, is not counted."""
    work()

    def contender(seconds: float) -> float:
        deadline, began, done = time.perf_counter() + seconds, clock(), work()
        while time.perf_counter() < deadline:
            done += work()
        return done / (clock() - began)

    return contender
