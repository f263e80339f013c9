"""Warns of data that has the environment's sizes, and seems to be in other units or places.

Prior data should go where random steps do not, so a wider range alone is no finding.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from acme_explore.data.joining import order_warnings
from acme_explore.data.prior import PriorShard
from acme_explore.data.ranges import (
    SAMPLED_STEPS,
    Ranges,
    TaskRanges,
    Values,
    action_bounds,
    actions_in,
    span,
    states_in,
)
from acme_explore.envs.chain import PROGRESS
from acme_explore.envs.spec import choose_keys

_MIN_STEPS = 20  # Fewer say little about a range.
_SAMPLED_BYTES = 64 * 2**20
_OUTLIERS = 0.01  # The share of the data, at each end, that may lie beyond the bounds.
_MARGIN = 0.25  # How far beyond them counts, as a share of their range.
_SCALE = 20.0  # Below the 57 between degrees and radians.
_LEAST_MOTION = 1e-3
_SMALL_ACTIONS = 0.1
_SHOWN = 3
_OBSERVATION_ADVICE = (
    "Check the units and the order of the columns; prior_frame and prior_observation_keys "
    "change them."
)


def shard_warnings(
    shard: PriorShard, task: TaskRanges, unread: Sequence[str], reads_actions: bool
) -> list[str]:
    """Returns the warnings for converted data, of which the algorithm ignores `unread` entries."""
    spec, data = task.task.spec, Ranges()
    count = min(SAMPLED_STEPS, shard.transitions, _SAMPLED_BYTES // (4 * spec.observation_size) + 1)
    numbers = np.random.default_rng(0).choice(shard.transitions, count, replace=False)
    batch = shard.transitions_at(np.sort(numbers))
    before, after = states_in(batch.observation, spec), states_in(batch.next_observation, spec)
    data.observation.add(before)
    data.change.add(np.abs(after - before))
    data.action.add(actions_in(batch.action, spec) if reads_actions else np.zeros((0, 0)))
    hidden = choose_keys(spec.observation_keys or (), unread, where=task.task.settings.env)
    layout = shard.stored_shapes
    return [
        *(order_warnings(layout, task.task) if layout else ()),
        *range_warnings(data, task, hidden),
    ]


def range_warnings(data: Ranges, task: TaskRanges, hidden: Sequence[str] = ()) -> list[str]:
    """Returns a line for each way in which the ranges disagree. `hidden` entries do not count."""
    lines = []
    if len(data.observation.sample()) >= _MIN_STEPS and task.names:
        paths = [name.rpartition("[")[0].partition("/")[2] for name in task.names]
        if task.task.task_info.chain:  # Demonstrations are of single subtasks, and say so there.
            hidden = [*hidden, PROGRESS]
        unnamed = np.array([path not in hidden for path in paths])
        for finding, flags, (low, high) in _observation_findings(data, task):
            if (flags := flags & unnamed).any():
                listing = _listing(task.names, flags, data.observation, low, high)
                lines.append(f"{finding}: {listing}. {_OBSERVATION_ADVICE}")
                unnamed &= ~flags
    if len(data.action.sample()) >= _MIN_STEPS and data.action.low.size:
        lines += _action_warnings(data, task)
    return lines


def _observation_findings(
    data: Ranges, task: TaskRanges
) -> Iterator[tuple[str, np.ndarray, tuple]]:
    """Yields each finding, with its dimensions and the range that they were compared with."""
    env, stored = task.task.settings.env, data.observation
    low, high = np.quantile(stored.sample(), [_OUTLIERS, 1 - _OUTLIERS], axis=0)
    width = task.high - task.low
    margin = _MARGIN * np.where(np.isfinite(width), width, high - low) + _LEAST_MOTION
    beyond = (low < task.low - margin) | (high > task.high + margin)
    if task.seen:  # Many environments declare bounds that they do not keep.
        seen = task.seen.observation
        beyond &= bool(((seen.low >= task.low - margin) & (seen.high <= task.high + margin)).all())
    yield f"Observations lie beyond the bounds of {env}", beyond, (task.low, task.high)
    if not task.seen:
        return

    seen, seen_change = task.seen.observation, task.seen.change
    shown, spread, seen_spread = (
        (seen.low, seen.high),
        stored.high - stored.low,
        seen.high - seen.low,
    )
    gap = np.maximum(stored.low - seen.high, seen.low - stored.high)
    size = np.maximum(np.abs(seen.low), np.abs(seen.high))
    apart = gap > np.maximum(np.maximum(seen_spread, spread / 2), 0.05 * size + 10 * _LEAST_MOTION)
    if task.task.maze:  # Data may keep to a far part of a maze. The walls check its x and y.
        apart &= [not name.endswith(("[0]", "[1]")) for name in task.names]
    yield f"Observations lie far from those of random steps in {env}", apart, shown

    # What random steps hardly move, such as a door, has no scale to compare with.
    step, seen_step = (np.median(each.sample(), axis=0) for each in (data.change, seen_change))
    moves = seen_step > _LEAST_MOTION
    larger = (high - low > _SCALE * seen_spread) & (step > _SCALE * seen_step)
    usual_spread = np.subtract(*np.quantile(seen.sample(), [0.95, 0.05], axis=0))
    smaller = (spread > 0) & (_SCALE * spread < usual_spread)
    finding = f"Observations are on another scale than those of random steps in {env}"
    yield finding, moves & (larger | smaller), shown


def _action_warnings(data: Ranges, task: TaskRanges) -> Iterator[str]:
    spec, stored = task.task.spec, data.action
    if spec.choices:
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
    names = [f"action[{index}]" for index in range(len(low))]
    for finding, flags in (
        ("look scaled to [-1, 1] or [0, 1], unlike", scaled),
        ("stay within a tenth of", small),
    ):
        if flags.any():
            yield (
                f"Actions {finding} the bounds of {task.task.settings.env}: "
                f"{_listing(names, flags, stored, low, high)}. If they are in other units, set "
                "prior_action_range."
            )


def _listing(
    names: Sequence[str], flags: np.ndarray, stored: Values, low: np.ndarray, high: np.ndarray
) -> str:
    found = np.flatnonzero(flags)
    parts = [
        f"`{names[i]}` is {span(stored.low[i], stored.high[i])}, against {span(low[i], high[i])}"
        for i in found[:_SHOWN]
    ]
    return "; ".join(parts) + f"; and {len(found) - _SHOWN} more" * (len(found) > _SHOWN)
