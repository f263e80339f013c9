"""The range of each dimension of the data, and how it compares with the environment's.

Prior data should go where random steps do not, so a wider range alone is no finding.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from acme_explore.envs.chain import PROGRESS
from acme_explore.envs.spaces import MAX_DIMENSIONS, state_sizes
from acme_explore.envs.task import Task
from acme_explore.specs.action_limits import state_of
from acme_explore.specs.task_spec import TaskSpec, choose_keys

_SAMPLED_STEPS = 20_000
_MIN_STEPS = 20  # Fewer say little about a range.
_OUTLIERS = 0.01  # The share of the data, at each end, that may lie beyond the bounds.
_MARGIN = 0.25  # How far beyond them counts, as a share of their range.
_SCALE = 20.0  # Below the 57 between degrees and radians.
_LEAST_MOTION = 1e-3
_REPLAYED_STEPS = 1000
_SMALL_ACTIONS = 0.1
# The shares of all action values, and of one dimension, that may exceed these sizes, where the
# bounds are 1. Real demonstrations overshoot: DAPG's door has 5 % beyond 1, and 1.3 % beyond 1.1.
_BEYOND, _MOST_BEYOND = 1.1, 0.04
_FAR_BEYOND, _MOST_FAR_BEYOND = 1.5, 0.1
_SHOWN = 3
_OBSERVATION_ADVICE = (
    "Check the units and the order of the columns; prior_frame and prior_observation_keys "
    "change them."
)


class EvenSample:
    """Keeps every `stride`-th row, and doubles the stride whenever it holds over `max_rows`."""

    def __init__(self, max_rows: int) -> None:
        self._kept: list[np.ndarray] = []
        self._max_rows, self._seen, self._stride = max_rows, 0, 1

    def add(self, rows: np.ndarray) -> None:
        self._kept.append(rows[-self._seen % self._stride :: self._stride].copy())
        self._seen += len(rows)
        while self._seen > self._max_rows * self._stride:
            self._kept, self._stride = [self.all()[::2]], 2 * self._stride

    def all(self) -> np.ndarray:
        return np.concatenate(self._kept)


class Values:
    """The exact range of each dimension of the [N, size] arrays that are added, and a sample."""

    def __init__(self) -> None:
        self.low, self.high = np.array(np.inf), np.array(-np.inf)
        self._sample = EvenSample(_SAMPLED_STEPS)

    def add(self, rows: np.ndarray) -> None:
        rows = rows[:, :MAX_DIMENSIONS]
        columns = rows.T.copy()  # NumPy reduces short rows several times more slowly.
        low, high = columns.min(axis=1, initial=np.inf), columns.max(axis=1, initial=-np.inf)
        if not np.isfinite([low, high]).all():
            finite = np.isfinite(columns)
            low = columns.min(axis=1, initial=np.inf, where=finite)
            high = columns.max(axis=1, initial=-np.inf, where=finite)
        self.low, self.high = np.minimum(self.low, low), np.maximum(self.high, high)
        self._sample.add(rows)

    def sample(self) -> np.ndarray:
        return self._sample.all()


class Summary(NamedTuple):
    """What is kept of some [N, size] observations, to compare them with others.

    Attributes:
      usual_low, usual_high: The range without its outliers.
      step: The median change in one step.
    """

    steps: int
    low: np.ndarray
    high: np.ndarray
    usual_low: np.ndarray
    usual_high: np.ndarray
    step: np.ndarray


class States:
    """Summarises the [T + 1, size] states of the episodes that are added."""

    def __init__(self) -> None:
        self._values, self._changes = Values(), EvenSample(_SAMPLED_STEPS)

    def add(self, states: np.ndarray) -> None:
        self._values.add(states)
        self._changes.add(np.abs(np.diff(states[:, :MAX_DIMENSIONS], axis=0)))

    @property
    def extremes(self) -> np.ndarray:
        return np.array([self._values.low, self._values.high])

    def summary(self, outliers: float = _OUTLIERS) -> Summary:
        values, sample = self._values, self._values.sample()
        low, high = np.quantile(sample, [outliers, 1 - outliers], axis=0)
        step = np.median(self._changes.all(), axis=0)
        return Summary(len(sample), values.low, values.high, low, high, step)


class Ranges:
    """The ranges of converted episodes.

    Attributes:
      actions: In the environment's units, without clipping.
      straying: The agent's actions in the episode that is longest beyond the observations' bounds.
    """

    def __init__(self, task: Task) -> None:
        self._task, self._bounds = task, observation_bounds(task)
        self.states, self.actions = States(), Values()
        self.straying, self._most_strayed = np.zeros((0, task.spec.action_size)), 0
        self._beyond, self._far_beyond = np.zeros((2, task.spec.action_size))
        self._count = 0

    def add(self, observations: np.ndarray, actions: np.ndarray | None) -> None:
        """Adds [T + 1, size] observations, and the agent's [T, size] actions if they are read."""
        states = states_in(observations, self._task.spec)
        self.states.add(states)
        if actions is None:
            return
        self.actions.add(_actions_in(actions, self._task.spec))
        self._count += len(actions)
        if (sizes := np.abs(actions)).max() > _BEYOND:
            self._beyond += (sizes > _BEYOND).sum(axis=0)
            self._far_beyond += (sizes > _FAR_BEYOND).sum(axis=0)
        if not _outside(self.states.extremes, *self._bounds).any():
            return
        if (strayed := _outside(states, *self._bounds).any(axis=1).sum()) > self._most_strayed:
            self.straying, self._most_strayed = actions[:_REPLAYED_STEPS].clip(-1, 1), strayed

    def clipping(self) -> Iterator[str]:
        """Yields a line if so many actions are beyond the bounds that they are in other units."""
        shares = self._beyond / max(self._count, 1)
        is_far = self._far_beyond > _MOST_FAR_BEYOND * self._count
        if shares.mean() > _MOST_BEYOND or is_far.any():
            flags = (is_far | (shares > _MOST_BEYOND))[:MAX_DIMENSIONS]
            yield (
                f"{shares.mean():.0%} of the action values lie well beyond the bounds of "
                f"{self._task.settings.env}: {self._listing(flags)}. Set prior_action_range to the "
                "stored [low, high] that stand for those bounds. To clip the actions, set it to "
                "the bounds themselves."
            )

    def action_warnings(self) -> Iterator[str]:
        """Yields a line for each way in which the actions seem to be in smaller units."""
        spec, stored = self._task.spec, self.actions
        if spec.choices or self._count < _MIN_STEPS:
            return
        low, high = action_bounds(spec)
        spread = stored.high - stored.low
        reaches_one = np.isclose(stored.high, 1, atol=0.02)
        from_minus_one = np.isclose(stored.low, -1, atol=0.02)
        from_zero = (stored.low >= -1e-4) & (stored.low < 0.02)
        # In [-1, 1], one action may well push only one way. A gripper's 0 and 1 are another matter.
        is_flag = np.isin(stored.sample().round(3), (0, 1)).all(axis=0)
        from_zero &= (low != -1) | (high != 1) | is_flag | (from_zero.all() and len(low) > 1)
        scaled = reaches_one & (from_minus_one | from_zero) & (spread < 0.7 * (high - low))
        # A narrow range far from zero is no sign of units: a hand holds some joints bent.
        largest, bound = np.abs([stored.low, stored.high]).max(0), np.abs([low, high]).max(0)
        small = (spread > 1e-5 * bound) & (largest < _SMALL_ACTIONS * bound) & ~scaled
        for finding, flags in (
            ("look scaled to [-1, 1] or [0, 1], unlike", scaled),
            ("stay within a tenth of", small),
        ):
            if flags.any():
                yield (
                    f"Actions {finding} the bounds of {self._task.settings.env}: "
                    f"{self._listing(flags)}. If they are in other units, set prior_action_range."
                )

    def _listing(self, flags: np.ndarray) -> str:
        names = dimension_names("action", {"": len(flags)})
        return _listing(names, flags, self.actions, *action_bounds(self._task.spec))


class Comparison:
    """Compares the observations of the data with the task's. `unread` entries do not count."""

    def __init__(self, data: Summary, task: Task, unread: Sequence[str]) -> None:
        self._data, self._task, self._bounds = data, task, observation_bounds(task)
        self._names = dimension_names("observation", state_sizes(task.spec))
        hidden = choose_keys(task.spec.observation_keys or (), unread, where=task.settings.env)
        if task.task_info.chain:  # Demonstrations are of single subtasks, and say so there.
            hidden = *hidden, PROGRESS
        keys = (name.rpartition("[")[0].partition("/")[2] for name in self._names)
        self._is_read = np.array([key not in hidden for key in keys], bool)

    def beyond_bounds(self, *, with_outliers: bool = False) -> str | None:
        """Returns a line if observations lie far beyond the bounds that the task declares."""
        data, (low, high) = self._data, self._bounds
        width = np.where(np.isfinite(high - low), high - low, data.usual_high - data.usual_low)
        ends = [data.low, data.high] if with_outliers else [data.usual_low, data.usual_high]
        flags = _outside(np.array(ends), low - _MARGIN * width, high + _MARGIN * width).any(axis=0)
        subject = "A few observations" if with_outliers else "Observations"
        finding = f"{subject} lie beyond the bounds of {self._task.settings.env}"
        return self._line(finding, flags, low, high)

    def keeps_bounds(self, states: np.ndarray) -> bool:
        """Returns whether the environment's own [N, size] states lie within its bounds."""
        return not _outside(states, *self._bounds).any()

    def warnings(self, seen: Summary) -> Iterator[str]:
        """Yields a line for each way in which the data is unlike the random steps `seen`."""
        data, env = self._data, self._task.settings.env
        if data.steps < _MIN_STEPS:
            return
        spread, seen_spread = data.high - data.low, seen.high - seen.low
        gap = np.maximum(data.low - seen.high, seen.low - data.high)
        least_gap = 0.05 * np.maximum(np.abs(seen.low), np.abs(seen.high)) + 10 * _LEAST_MOTION
        apart = gap > np.maximum(np.maximum(seen_spread, spread / 2), least_gap)
        if self._task.maze:  # Data may keep to a far part of a maze. The walls check its x and y.
            apart &= [not name.endswith(("[0]", "[1]")) for name in self._names]
        larger = data.usual_high - data.usual_low > _SCALE * seen_spread
        larger &= data.step > _SCALE * seen.step
        smaller = (spread > 0) & (_SCALE * spread < seen.usual_high - seen.usual_low)
        # What random steps hardly move, such as a door, has no scale to compare with.
        scaled = (seen.step > _LEAST_MOTION) & (larger | smaller) & ~apart
        for finding, flags in ("lie far from", apart), ("are on another scale than", scaled):
            finding = f"Observations {finding} those of random steps in {env}"
            if line := self._line(finding, flags, seen.low, seen.high):
                yield line

    def _line(
        self, finding: str, flags: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> str | None:
        if not (flags := flags & self._is_read).any():
            return None
        listing = _listing(self._names, flags, self._data, low, high)
        return f"{finding}: {listing}. {_OBSERVATION_ADVICE}"


def observation_bounds(task: Task) -> np.ndarray:
    """Returns the [2, size] bounds of `states_in` an observation, infinite where it has none."""
    size = min(sum(state_sizes(task.spec).values()), MAX_DIMENSIONS)
    declared = task.declared
    bounds = np.array([declared.low or [None] * size, declared.high or [None] * size], float)
    return np.where(np.isnan(bounds), [[-np.inf], [np.inf]], bounds)


def action_bounds(spec: TaskSpec) -> np.ndarray:
    """Returns the [2, size] lowest and highest actions."""
    if spec.choices:
        return np.array([spec.choices[:1], spec.choices[-1:]], float)
    return np.array([spec.action_low, spec.action_high])[:, :MAX_DIMENSIONS]


def states_in(observations: np.ndarray, spec: TaskSpec) -> np.ndarray:
    """Returns the [N, size] values that are compared. Of frames, that is the newest one's state."""
    return state_of(spec, observations)[:, :MAX_DIMENSIONS]


def dimension_names(field: str, sizes: Mapping[str, int]) -> list[str]:
    """Returns names such as `observation/hand[2]` for the entries of a field, joined in order."""
    paths = {f"{field}/{key}" if key else field: size for key, size in sizes.items()}
    names = [f"{p}[{i}]" for p, size in paths.items() for i in range(min(size, MAX_DIMENSIONS))]
    return names[:MAX_DIMENSIONS]


def span(low: float | None, high: float | None) -> str:
    return f"{-np.inf if low is None else low:.3g} to {np.inf if high is None else high:.3g}"


def _actions_in(actions: np.ndarray, spec: TaskSpec) -> np.ndarray:
    """Returns the agent's [N, size] actions in the environment's units, without clipping."""
    if spec.choices:
        return spec.to_env_action(actions)[:, None].astype(np.float32)
    low, high = np.array([spec.action_low, spec.action_high])
    return actions * ((high - low) / 2) + (high + low) / 2


def _outside(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (values < low - _LEAST_MOTION) | (values > high + _LEAST_MOTION)


def _listing(
    names: Sequence[str],
    flags: np.ndarray,
    stored: Values | Summary,
    low: np.ndarray,
    high: np.ndarray,
) -> str:
    found = np.flatnonzero(flags)
    parts = [
        f"`{names[i]}` is {span(stored.low[i], stored.high[i])}, against {span(low[i], high[i])}"
        for i in found[:_SHOWN]
    ]
    return "; ".join(parts) + f"; and {len(found) - _SHOWN} more" * (len(found) > _SHOWN)
