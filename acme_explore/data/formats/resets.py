"""Mends the logs of environments that reset themselves, which store a reset as if it were a step.

In Gymnasium's next-step mode, the step after an episode's end is the reset: it ignores its action,
pays 0, and leads from the final observation to the next episode's first. In same-step mode, which
is also that of Stable-Baselines3, Isaac Lab and ManiSkill, an episode's last step returns the next
episode's first observation. No log states its mode, so it is read from the first episodes.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from acme_explore.data import limits
from acme_explore.data.episode import Episode, entries_of, is_numeric, pad_last_step, root
from acme_explore.data.formats import fields
from acme_explore.data.source import Source
from acme_explore.specs.task_spec import is_image

_SAMPLE_EPISODES = 24
_SAMPLE_BYTES = 64 * 2**20
_JUMP = 1.5  # Times a value's largest change in the steps that are not at an end.
_MIN_STEPS = 5  # Of those, to measure that change.
_MIN_JUMPS = 0.25  # The share of ends. A reset may land near the state before it.

_NEXT_STEP = (
    "The row after each episode's end is a reset, as in Gymnasium's next-step mode. Its "
    "observation is the final one, and its action and reward are left out."
)
_SAME_STEP = (
    "Each episode's last next observation is the first of the following episode, as after a reset "
    "in the same step, and is left out. To keep those transitions, store `final_obs`."
)
_NO_RESET = (
    "Each episode starts from the observation at which the one before ended, with no jump, so it "
    "is taken that nothing was reset. If the environment reset itself, store `final_obs`."
)
_TOO_SHORT = (
    "Each episode starts from the observation at which the one before ended, and they are too "
    "short to show which step is the reset. Any step that may be is left out. Store `final_obs`, "
    "and no row for a reset."
)
_UNPAID_STARTS = (
    "Only the first row of each episode has a reward of 0. If that row is a reset, as in "
    "Gymnasium's next-step mode, or if the rewards are a row late, mend the file."
)
_CLEANRL = (
    "The arrays are named as in CleanRL, whose `dones` are true on the row after an episode's end. "
    "Store them as `episode_starts`. If they are true on its last row, store them as `timeouts`."
)
_LATE_FLAGS = (
    "The observation jumps into each episode's last row, and not after it, so that row belongs to "
    "the next episode. If the flags mark first rows, as CleanRL's `dones` do, store them as "
    "`episode_starts`. If each observation was logged after its action, store the one before it."
)


class Resets(NamedTuple):
    """Where a log holds its resets.

    Attributes:
      in_first_row: The first row of an episode is the reset that followed the episode before.
      in_last_row: The observation after an episode's last row is the next episode's first.
      bounds: [size] the changes of the observation's values beyond which a step is a jump.
    """

    in_first_row: bool = False
    in_last_row: bool = False
    warnings: tuple[str, ...] = ()
    damage: tuple[str, ...] = ()
    bounds: np.ndarray | float = np.inf

    def removed(self, episodes: Iterable[Episode]) -> Iterator[Episode]:
        """Yields one environment's episodes, without the steps that are resets."""
        if not (self.in_first_row or self.in_last_row):
            yield from episodes
            return
        ended = None
        for episode in episodes:
            following: Episode | None = episode
            if ended and ended.end_flagged:
                ended, following = self._parted(ended, episode)
            if ended:
                yield ended
            ended = following
        if ended:  # No row follows it, so nothing shows that its last observation is a reset's.
            is_reset = self.in_last_row and ended.end_flagged and not ended.ends_unobserved
            yield _without_final_observation(ended) if is_reset else ended

    def _parted(self, ended: Episode, following: Episode) -> tuple[Episode, Episode | None]:
        is_joined = _is_joined(ended, following)
        has_reset = is_joined or ended.ends_unobserved
        has_reset &= self.in_first_row and _is_unpaid(following)
        # Where two logs were joined, the row after an end is another environment's.
        if has_reset and ended.ends_unobserved and not _jumps(ended, following, self.bounds)[1]:
            ended = _with_final_observation(ended, following)
        if is_joined and self.in_last_row:
            ended = _without_final_observation(ended)
        if not has_reset:
            return ended, following
        return ended, following.segment(1, following.steps) if following.rows > 1 else None


def without_resets(source: Source) -> Source:
    """Returns a source whose episodes may be the pieces of one environment's log, mended."""
    resets = find_resets([source.read(())])
    mended = dataclasses.replace(source, read=lambda unused: resets.removed(source.read(unused)))
    return mended.noting(resets.warnings, resets.damage)


def find_resets(logs: Iterable[Iterable[Episode]], is_like_cleanrl: bool = False) -> Resets:
    """Returns where the resets are. Each of `logs` holds one environment's episodes in order.

    Arrays that are named like CleanRL's must show that their flags are not a row late.
    """
    sample, ends = _sample(logs)
    joined = [pair for pair in ends if _is_joined(*pair)]
    is_joined = 2 * len(joined) > len(ends)
    ends = joined if is_joined else [pair for pair in ends if pair[0].ends_unobserved]
    if not ends:
        return Resets()
    usual = np.concatenate([_changes(_seen(episode, slice(1, -1))) for episode in sample])
    bounds = _JUMP * usual.max(axis=0) if len(usual) >= _MIN_STEPS else np.inf
    last, across, first = np.mean([_jumps(*pair, bounds) for pair in ends], axis=0).tolist()
    # Where every episode starts alike, as on a grid, that start shows the reset without a jump.
    at_start = [_all_return_to(sample[0], ends, step) for step in (0, 1)]
    if at_start == [False, True]:
        last, across, first, bounds = 0, 0, 1, np.inf
    elif at_start == [True, False] and is_joined:
        last, first = 1, 0
    unpaid = np.mean([_is_unpaid(following) for _, following in ends])
    # Without next observations, some of these ends may be where two logs were joined.
    may_be_next_step = bool(unpaid == 1 if is_joined else unpaid >= 0.5)
    rewards = [episode.columns.get("reward", np.zeros(2))[1 : episode.rows] for episode in sample]
    is_only_unpaid = may_be_next_step and any(map(len, rewards)) and all(map(np.all, rewards))

    if is_joined:
        in_first_row = is_only_unpaid or (may_be_next_step and first >= last and first > 0)
        in_last_row = not is_only_unpaid and last > 0 and (last >= first or not in_first_row)
        are_too_short = len(usual) < _MIN_STEPS <= len(ends) and _moves(ends)
        if are_too_short and not (in_first_row or in_last_row):
            return Resets(may_be_next_step, True, (_TOO_SHORT,))
        notes = [_NEXT_STEP] * in_first_row + [_SAME_STEP] * in_last_row
        return Resets(in_first_row, in_last_row, tuple(notes or [_NO_RESET]))
    if is_like_cleanrl and (across < _MIN_JUMPS or all(_ends_unpaid(each) for each, _ in ends)):
        return Resets(damage=(_CLEANRL,))
    if may_be_next_step and first > 2 * across and (first >= _MIN_JUMPS or is_only_unpaid):
        return Resets(in_first_row=True, warnings=(_NEXT_STEP,), bounds=bounds)
    if len(ends) > 1 and last >= _MIN_JUMPS and not (across or first):
        return Resets(damage=(_LATE_FLAGS,))
    is_suspect = is_only_unpaid and unpaid == 1 and len(ends) > 1
    return Resets(warnings=(_UNPAID_STARTS,) * bool(is_suspect and "reward" in sample[0].columns))


def _sample(
    logs: Iterable[Iterable[Episode]],
) -> tuple[list[Episode], list[tuple[Episode, Episode]]]:
    """Returns the first episodes, and each of them that ended with the one that follows it."""
    sample: list[Episode] = []
    ends, size_bytes = [], 0
    for log in logs:
        for ended, episode in itertools.pairwise(itertools.chain([None], log)):
            assert episode is not None
            sample.append(episode)
            ends += [(ended, episode)] if ended and ended.end_flagged else []
            size_bytes += limits.declared_bytes(episode.columns.values())
            if len(ends) >= _SAMPLE_EPISODES or size_bytes > _SAMPLE_BYTES:
                return sample, ends
    return sample, ends


def _jumps(ended: Episode, following: Episode, bounds: np.ndarray | float) -> list[bool]:
    """Returns whether the observation jumps in the last step, between the two, and in the first."""
    pairs = zip(_seen(ended, slice(-1, None)), _seen(following, slice(1)), strict=True)
    steps = _seen(ended, slice(-2, None)), [*map(np.concatenate, pairs)], _seen(following, slice(2))
    return [bool((_changes(step) > bounds).any()) for step in steps]


def _moves(ends: list[tuple[Episode, Episode]]) -> bool:
    return any(any(_jumps(*pair, bounds=0.0)) for pair in ends)


def _all_return_to(first: Episode, ends: list[tuple[Episode, Episode]], step: int) -> bool:
    """Returns whether, after each of several ends, one step has the log's first observation."""
    start = _seen(first, slice(1))
    seen = [_seen(each, slice(step, step + 1)) for _, each in ends if each.steps > step]
    return len(seen) > 1 and all(_are_alike(start, each) for each in seen)


def _are_alike(first: list[np.ndarray], second: list[np.ndarray]) -> bool:
    return not any(fields.differs(*pair).any() for pair in zip(first, second, strict=True))


def _seen(episode: Episode, steps: slice) -> list[np.ndarray]:
    entries = entries_of(episode.columns, "observation")
    return [entries[key][steps] for key in sorted(entries) if is_numeric(entries[key])]


def _changes(entries: list[np.ndarray]) -> np.ndarray:
    """Returns [steps - 1, size] changes. An image counts as one value, its mean change."""
    changes = []
    for entry in entries:
        with np.errstate(all="ignore"):
            change = np.nan_to_num(np.abs(np.diff(entry.astype(np.float32), axis=0)), posinf=0)
        change = change.reshape(len(change), np.prod(entry.shape[1:], dtype=int))
        is_camera = is_image(entry.dtype, entry.shape[1:])
        changes.append(change.mean(axis=1, keepdims=True) if is_camera else change)
    return np.concatenate(changes, axis=1) if changes else np.zeros((0, 0))


def _is_joined(ended: Episode, following: Episode) -> bool:
    """Returns whether an episode's final observation is the next one's first."""
    final, first = _seen(ended, slice(-1, None)), _seen(following, slice(1))
    return not ended.ends_unobserved and _are_alike(final, first)


def _is_unpaid(episode: Episode) -> bool:
    return "reward" not in episode.columns or bool(episode.columns["reward"][0] == 0)


def _ends_unpaid(episode: Episode) -> bool:
    """Returns whether the last row alone has a reward of 0, as a reset's row has."""
    reward = episode.columns.get("reward", np.ones(1))
    return bool(reward[-1] == 0 and reward[:-1].all())


def _without_final_observation(episode: Episode) -> Episode:
    columns = {path: column[:-1] for path, column in episode.columns.items()}
    return dataclasses.replace(episode, columns=columns, ends_unobserved=True)


def _with_final_observation(episode: Episode, following: Episode) -> Episode:
    columns = {
        path: np.concatenate([column, following.columns[path][:1]])
        if root(path) == "observation"
        else pad_last_step(column)
        for path, column in episode.columns.items()
    }
    return dataclasses.replace(episode, columns=columns, ends_unobserved=False)
