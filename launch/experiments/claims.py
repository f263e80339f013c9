"""The claims in a study's `expect:` block, and the figures of runs that they are about.

A claim has these keys:

  figure       A key of summary.json; or `late_success`, the mean success in the run's last third;
               or `best_return`; or a metric. `learner.coverage` is a metric's last value,
               `learner.coverage@5000` that at a step, and `@5000:` or `@5000:9000` a mean.
  runs         The settings, or the `preset`, of the runs that it is about. By default all.
  at_least,    A bound, which each arm must meet. An arm is the runs that differ only in their seed.
  at_most
  of           What must meet it: `each` seed (the default), a number of seeds, or the arm's `mean`,
               `median` or `geometric_mean`.
  against      Selects other runs to compare with. Arms are pooled, and a bound is on the ratio.
  clearly,     `above` or `below`, in place of a bound: whether the two means differ that way by
  not_clearly  more than two standard errors.

A step that a seed never reached meets no upper bound. Only in a mean does it count as the run's
length, so a claim that a task is held should be about `each` seed or the `median`.
"""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import pydantic

from acme_explore.errors import InputError
from acme_explore.report.metrics import Row

_STATISTICS: dict[str, Callable[[Sequence[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "geometric_mean": statistics.geometric_mean,
}
_FIGURE = r"^\w+(\.\w+(@\d+(:\d*)?)?)?$"


class Result(NamedTuple):
    """One run of a study. Before it has trained, `summary` and `rows` are empty.

    Attributes:
      arm: Names the runs that differ from this one only in their seed.
      settings: All of its settings, and its `preset`.
    """

    arm: str
    settings: Mapping[str, Any]
    summary: Mapping[str, Any]
    rows: Sequence[Row]

    def figure(self, name: str) -> float | None:
        """Returns a figure, or None if the run lacks it. A step never reached is infinite."""
        if name == "late_success":
            return self.figure(f"evaluation.success@{2 * self.summary['env_steps'] // 3 + 1}:")
        if name == "best_return":
            return max(self._series("evaluation", "return").values(), default=None)
        if "." not in name:
            is_never = name.endswith("_step") and self.summary.get(name, 0) is None
            has_success = self.summary.get("mean_success") is not None
            return math.inf if is_never and has_success else self.summary.get(name)
        metric, _, span = name.partition("@")
        series = self._series(*metric.split("."))
        if not span:
            return series[max(series)] if series else None
        first, colon, last = span.partition(":")
        low, high = int(first), float(last or math.inf) if colon else int(first)
        values = [value for (step, _), value in series.items() if low <= step <= high]
        return statistics.fmean(values) if values else None

    def _series(self, source: str, key: str) -> dict[tuple[int, int], float]:
        """Returns a metric's values, by their step and their place in the file."""
        return {
            (row["env_steps"], index): row[key]
            for index, row in enumerate(self.rows)
            if row["source"] == source and row.get(key) is not None
        }


class Difference(NamedTuple):
    """One mean less another, and that difference's standard error."""

    mean: float
    standard_error: float

    @property
    def clear_side(self) -> str | None:
        """`above` or `below`, if it is more than two standard errors from zero."""
        if abs(self.mean) > 2 * self.standard_error:
            return "above" if self.mean > 0 else "below"
        return None


def difference(first: Sequence[float], second: Sequence[float]) -> Difference:
    """Returns the difference of two methods' results, one per seed, taken as independent."""
    variance = sum(statistics.variance(values) / len(values) for values in (first, second))
    return Difference(statistics.mean(first) - statistics.mean(second), math.sqrt(variance))


class Claim(pydantic.BaseModel, extra="forbid", frozen=True):
    """One entry of `expect:`."""

    figure: str = pydantic.Field(pattern=_FIGURE)
    runs: dict[str, Any] = {}
    against: dict[str, Any] | None = None
    of: Literal["each", "mean", "median", "geometric_mean"] | pydantic.PositiveInt = "each"
    at_least: float | None = None
    at_most: float | None = None
    clearly: Literal["above", "below"] | None = None
    not_clearly: Literal["above", "below"] | None = None

    @pydantic.model_validator(mode="after")
    def _states_one_thing(self) -> "Claim":
        tests = self.at_least, self.at_most, self.clearly, self.not_clearly
        if sum(test is not None for test in tests) != 1:
            raise ValueError("give one of at_least, at_most, clearly and not_clearly")
        if self._side and (self.against is None or "of" in self.model_fields_set):
            raise ValueError("clearly and not_clearly compare means, so give against and no of")
        if not self._side and self.against is not None and self.of not in _STATISTICS:
            raise ValueError(f"a ratio needs of: {', '.join(_STATISTICS)}")
        return self

    @property
    def _side(self) -> str | None:
        return self.clearly or self.not_clearly

    def check_selection(self, results: Sequence[Result]) -> None:
        """Refuses a claim that is about too few of the study's runs. They need not have trained."""
        for wanted in self.runs, *([] if self.against is None else [self.against]):
            if len(found := _selected(results, wanted)) < (2 if self._side else 1):
                raise InputError(
                    f"The claim about {self.figure} selects {len(found)} runs with "
                    f"{describe(wanted)}, which is too few. Name values that the study has."
                )

    def verdicts(self, results: Sequence[Result]) -> Iterator[tuple[bool, str]]:
        """Yields whether the claim holds, and its text: for each arm, or once with `against`."""
        runs = _selected(results, self.runs)
        if self.against is not None:
            yield self._compared(runs, _selected(results, self.against))
            return
        for arm, seeds in by_arm(runs).items():
            if isinstance(self.of, int) or self.of == "each":
                values = [_required(run, self.figure) for run in seeds]
                needed = len(values) if self.of == "each" else int(self.of)
                holds = sum(map(self._is_within, values)) >= needed
                found = f"{self._bound} in {needed} of {len(values)} seeds"
            else:
                values = [statistic(self.of, seeds, self.figure)]
                holds, found = self._is_within(values[0]), f"{self._bound} in the {self.of}"
            yield holds, f"{arm}: {self.figure} is {found}: {'; '.join(map(number, values))}"

    def _compared(self, runs: Sequence[Result], others: Sequence[Result]) -> tuple[bool, str]:
        text = f"{describe(self.runs)} against {describe(self.against or {})}: {self.figure}"
        if not self._side:
            ours, theirs = (statistic(str(self.of), each, self.figure) for each in (runs, others))
            found = f"{number(ours)} against {number(theirs)}"
            holds = math.isfinite(ours) and self._is_within(ours, scale=theirs)
            return holds, f"{text} is {self._bound} times theirs in the {self.of}: {found}"
        gap = difference(*(_within_budget(each, self.figure) for each in (runs, others)))
        claimed = f"{'clearly' if self.clearly else 'not clearly'} {self._side}"
        found = f"it differs by {number(gap.mean)} (standard error {number(gap.standard_error)})"
        return (gap.clear_side == self._side) == bool(self.clearly), f"{text} is {claimed}: {found}"

    @property
    def _bound(self) -> str:
        if self.at_least is not None:
            return f"at least {self.at_least:,g}"
        return f"at most {self.at_most:,g}"

    def _is_within(self, value: float, scale: float = 1.0) -> bool:
        if self.at_least is not None:
            return value >= self.at_least * scale
        assert self.at_most is not None
        return value <= self.at_most * scale


def parse_claims(entries: Any, where: str) -> list[Claim]:
    try:
        return pydantic.TypeAdapter(list[Claim]).validate_python(entries)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{part}]" for part in first["loc"][:2])
        raise InputError(f"{where}: expect{place}: {first['msg']}.") from error


def by_arm(results: Sequence[Result]) -> dict[str, list[Result]]:
    arms: dict[str, list[Result]] = {}
    for result in results:
        arms.setdefault(result.arm, []).append(result)
    return arms


def statistic(name: str, runs: Sequence[Result], figure: str) -> float:
    """In a mean, a step that was never reached counts as the run's whole length."""
    if name == "median":
        return statistics.median(_required(run, figure) for run in runs)
    return _STATISTICS[name](_within_budget(runs, figure))


def describe(settings: Mapping[str, Any]) -> str:
    words = (f"{key}={value}".replace(", ", ",") for key, value in settings.items())
    return " ".join(words) or "all runs"


def number(value: float) -> str:
    if value == math.inf:
        return "never"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}"


def _selected(results: Sequence[Result], wanted: Mapping[str, Any]) -> list[Result]:
    return [
        result
        for result in results
        if all(result.settings.get(key, ...) == value for key, value in wanted.items())
    ]


def _required(run: Result, figure: str) -> float:
    if (value := run.figure(figure)) is None:
        raise InputError(f"The runs of {run.arm} have no figure {figure}. Name one that they log.")
    return value


def _within_budget(runs: Sequence[Result], figure: str) -> list[float]:
    values = ((_required(run, figure), run.summary["env_steps"]) for run in runs)
    return [budget if value == math.inf else value for value, budget in values]
