"""Brings data to a robot's rate, if it was recorded at a whole multiple of that."""

import dataclasses
import itertools
from collections.abc import Collection, Iterator

import numpy as np

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.adapt.episode_adapter import flattened, state_vectors
from acme_explore.data.episode import Episode, entries_of, is_numeric, is_success_flag, root
from acme_explore.data.source import Source
from acme_explore.specs.task_spec import choose_keys

_RATE_TOLERANCE = 0.1  # Files state whole rates, and timestamps are uneven.
_MULTIPLE_TOLERANCE = 0.03
_SAMPLE_EPISODES, _MOST_STATE_VALUES = 30, 256
_FOLLOWS = 0.5  # The most by which a pose misses its target, in the target's standard deviations.
_DRIVES = 0.9  # The correlation of a step with the change that it causes.


def rates_differ(rate: float, other: float) -> bool:
    return abs(rate - other) > _RATE_TOLERANCE * max(rate, other)


def rate_refusal(rate: float | None, settings: TaskSettings) -> str | None:
    """Returns why data of this rate does not fit a robot, if it does not."""
    own_rate = (settings.control_hz or 0) / settings.action_repeat
    if not (rate and own_rate and rates_differ(rate, own_rate) and rate != round(own_rate)):
        return None
    repeat = f" and action_repeat={settings.action_repeat}" * (settings.action_repeat > 1)
    why = " Data is thinned only if its actions are target positions, which its states follow."
    return (
        f"The data has {rate:.4g} steps a second, and the agent takes {own_rate:.4g} with "
        f"control_hz={settings.control_hz:g}{repeat}, so an action would last for another time "
        f"than it did.{why * bool(_multiple(rate, settings))} Set "
        f"control_hz={rate * settings.action_repeat:.4g}, or record at the agent's rate."
    )


def thinned(source: Source, task: TaskSettings, settings: PriorSettings, actions: bool) -> Source:
    """Returns the source at the robot's rate if that keeps its meaning, and else unchanged.

    Args:
      actions: Whether its actions are read.
    """
    factor = _multiple(source.rate_hz, task)
    if not (factor and source.rate_hz) or (actions and not _has_targets(source, settings)):
        return source

    def read(unused: Collection[str]) -> Iterator[Episode]:
        return (thinned_episode(episode, factor) for episode in source.read(unused))

    rate = source.rate_hz / factor
    note = f"It is thinned from {source.rate_hz:.4g} steps a second to the robot's {rate:.4g}."
    return dataclasses.replace(source, read=read, rate_hz=rate, streamed=None).noting([note])


def thinned_episode(episode: Episode, factor: int) -> Episode:
    """Keeps every `factor`-th step, counted from the last, since that shows the outcome.

    The action of a longer step is the last of its targets, which is where the robot ended up. A
    reward or a success anywhere in it counts.
    """
    first, columns = episode.transitions % factor, {}
    for path, column in episode.columns.items():
        steps = column[first:-1].reshape(episode.transitions // factor, factor, *column.shape[1:])
        if root(path) == "action":
            taken = steps[:, -1]
        elif path == "discount":
            taken = np.fmin.reduce(steps, axis=1)
        elif path == "reward" or (is_success_flag(path) and is_numeric(column)):
            taken = np.fmax.reduce(steps, axis=1)
        else:
            columns[path] = column[first::factor]
            continue
        columns[path] = np.concatenate([taken, column[-1:]])
    return episode.with_columns(columns)


def _multiple(rate: float | None, task: TaskSettings) -> int | None:
    """With `action_repeat`, rewards are sums, which the thinned data's would not be."""
    if not (rate and task.control_hz and task.action_repeat == 1):
        return None
    factor = round(ratio := rate / task.control_hz)
    return factor if factor > 1 and abs(ratio / factor - 1) <= _MULTIPLE_TOLERANCE else None


def _has_targets(source: Source, settings: PriorSettings) -> bool:
    """Returns whether the actions are target positions, apart from switches such as a gripper's.

    A step or a force would mean something else if it were held for longer.
    """
    parts = []
    for episode in itertools.islice(source.with_blank_cameras().episodes(), _SAMPLE_EPISODES):
        entries = {k: c for k, c in entries_of(episode.columns, "action").items() if is_numeric(c)}
        if not entries:
            return True
        wanted = None if "" in entries else settings.prior_action_keys
        keys = choose_keys(list(entries), wanted, where=source.name, what="action")
        states = state_vectors(episode)[:, :_MOST_STATE_VALUES]
        parts.append((flattened({k: entries[k] for k in keys})[:-1], states[:-1], states[1:]))
    actions, before, after = (
        np.concatenate(each, dtype=float) for each in zip(*parts, strict=True)
    )
    is_switch = [len(np.unique(action)) <= 2 for action in actions.T]
    moving = actions.T[np.logical_not(is_switch)]
    return bool(len(moving)) and all(_is_target(action, before, after) for action in moving)


def _is_target(action: np.ndarray, before: np.ndarray, after: np.ndarray) -> bool:
    """Takes [N] values of an action, and the [N, size] states around them."""
    misses = np.sqrt(np.mean((after - action[:, None]) ** 2, axis=0)) / action.std()
    if not (misses < _FOLLOWS).any():
        return False
    # An observation may repeat the last action, or hold the speed that a step has caused.
    changes = (after - before)[:, misses >= _FOLLOWS]
    with np.errstate(all="ignore"):
        drives = (action - action.mean()) @ changes / len(action) / changes.std(axis=0)
        return not (np.abs(drives[np.isfinite(drives)]) / action.std() > _DRIVES).any()
