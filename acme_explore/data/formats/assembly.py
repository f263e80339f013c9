"""Makes an episode of the rows that a file holds for it, whichever way its writer aligned them."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from acme_explore.data.episode import (
    CUT_AT_GAP,
    LABELS,
    Episode,
    entries_of,
    is_numeric,
    is_success_flag,
    pad_last_step,
    root,
    under,
)
from acme_explore.data.formats import fields
from acme_explore.data.source import Source

Rows = Mapping[str, np.ndarray]

_SAMPLE_EPISODES = 24


def assemble(rows: Rows, count: int, **details: Any) -> Episode:
    """Returns an episode made from `count` rows, whose arrays are named by field.

    No observation is invented. If the source has no final observation, the episode ends with the
    observation of the last row.
    """
    consumed = *fields.END_FLAGS, "next_observation", fields.FINAL, CUT_AT_GAP
    columns = {path: c for path, c in rows.items() if root(path) not in consumed}
    if not all(map(fields.field_of, rows)):
        columns |= _operators_actions(rows, count) | _final_infos(rows)
    masks, terminal = columns.get("masks"), _terminals(rows, count)
    if masks is not None and masks.size == len(masks) and "discount" not in rows:
        # Where SERL and OGBench store `masks`, their other flags say only where episodes end.
        columns["discount"] = columns.pop("masks").reshape(-1).astype(np.float32)
    elif terminal is not None or "reward" in rows:
        discount = columns.get("discount", np.ones(count, np.float32))
        columns["discount"] = discount if terminal is None else discount * ~terminal
    for path, final in under("observation", _final_observation(rows)).items():
        columns[path] = np.concatenate([columns[path][:count], final])

    steps = len(next(iter(entries_of(columns, "observation").values())))
    columns = {
        path: pad_last_step(column) if len(column) < steps else column[:steps]
        for path, column in columns.items()
    }
    if CUT_AT_GAP in rows:
        details["metadata"] = {**details.get("metadata", {}), CUT_AT_GAP: rows[CUT_AT_GAP][-1, ...]}
    episode = Episode(columns, ends_unobserved=steps == count, **details)
    return _without_reset_row(episode) if _starts_with_nan(episode) else episode


def without_dummy_actions(source: Source) -> Source:
    """Realigns a source that stores a `discount`, if all its first episodes start with a dummy.

    DrQ-v2, ExORL and Dreamer store the action and reward that led to each observation, and zeros
    beside the first. One such start proves nothing, since a real action may be 0 too.
    """
    sample = itertools.islice(source.with_blank_cameras().episodes(), _SAMPLE_EPISODES)
    if not all(map(_starts_with_zeros, sample)):
        return source
    return dataclasses.replace(
        source, read=lambda unused: map(_without_reset_row, source.read(unused))
    )


def moved_up(episode: Episode, paths: Iterable[str]) -> Episode:
    """Returns the episode with the columns `paths`, which were stored a row late, on time."""
    moved = {p: pad_last_step(episode.columns[p][1:]) for p in paths if p in episode.columns}
    return dataclasses.replace(episode, columns={**episode.columns, **moved}, ends_unobserved=False)


def _terminals(rows: Rows, count: int) -> np.ndarray | None:
    """Returns which actions ended the task, if the rows tell that from a time limit."""
    if "terminal" in rows:  # Gym's `done` was stored as that, as rlkit did, at a time limit too.
        ended, timeout = rows["terminal"], _info(rows, count, fields.GYM_TIME_LIMIT)
        return ended if timeout is None else ended & (timeout.reshape(count) == 0)
    told = _info(rows, count, fields.GYM_TIME_LIMIT, fields.ISAAC_TIME_LIMIT)
    if "done" not in rows or (timeout := rows.get("timeout", told)) is None:
        return None
    return rows["done"] & (timeout.reshape(count) == 0)


def _info(rows: Rows, count: int, *names: str) -> np.ndarray | None:
    """Returns what the steps reported under one of `names`, without the entry of a reset."""
    found = (c for path, c in rows.items() if fields.is_info(path, names) and is_numeric(c))
    return next((column[-count:] for column in found if len(column) >= count), None)


def _operators_actions(rows: Rows, count: int) -> dict[str, np.ndarray]:
    """Returns the actions that were carried out, if an operator replaced some of the policy's.

    HIL-SERL reports an operator's action only where there is one. gym-hil reports one in every
    step, beside a flag.
    """
    action, flag = rows.get("action"), _info(rows, count, fields.INTERVENTION_FLAG)
    names = fields.OPERATORS_ACTIONS[: 1 if flag is None else None]
    operators = _info(rows, count, *names)
    if action is None or operators is None or operators.shape != action.shape:
        return {}
    told = operators if flag is None else flag
    taken = np.nan_to_num(told).reshape(count, -1).any(axis=1)
    action = action.copy()
    action[taken] = operators[taken]
    return {"action": action}


def _final_infos(rows: Rows) -> dict[str, np.ndarray]:
    """Returns the flags of success, with their last row from `final_info` where there is one.

    After a reset in the same step, the rest of the info is about the next episode.
    """
    mended = {}
    for path, final in rows.items():
        plain = path.replace("final_info/", "")
        if plain != path and is_success_flag(path) and plain in rows and final[-1].any():
            mended[plain] = np.concatenate([rows[plain][:-1], final[-1:].astype(rows[plain].dtype)])
    return mended


def _final_observation(rows: Rows) -> dict[str, np.ndarray]:
    """Returns the [1, ...] entries of the observation after the last row, if it was recorded."""
    seen = entries_of(rows, "observation")
    final = {key: column[-1:] for key, column in entries_of(rows, fields.FINAL).items()}
    fits = all(key in final and final[key].shape[1:] == c.shape[1:] for key, c in seen.items())
    has_ended = all(name not in rows for name in fields.TASK_ENDS) or any(
        rows[name][-1] for name in fields.END_FLAGS if name in rows and name != "episode_start"
    )
    # Rows that end no episode hold zeros or NaN there, or an earlier episode's value.
    if fits and has_ended and any(is_numeric(c) and np.nan_to_num(c).any() for c in final.values()):
        return {key: final[key].astype(column.dtype) for key, column in seen.items()}
    return {key: column[-1:] for key, column in entries_of(rows, "next_observation").items()}


def _may_start_with_reset(episode: Episode) -> bool:
    has_both = {"action", "reward"} <= episode.columns.keys()
    return has_both and episode.ends_unobserved and episode.steps > 1


def _starts_with_nan(episode: Episode) -> bool:
    """Returns whether the first row is the reset, with TD-MPC2's NaN for its action and reward."""
    if not _may_start_with_reset(episode):
        return False
    action, reward = episode.columns["action"], episode.columns["reward"]
    return bool(np.isnan(reward[0]) and np.isnan(action[0]).all() and np.isfinite(action[1:]).all())


def _starts_with_zeros(episode: Episode) -> bool:
    if not _may_start_with_reset(episode):
        return False
    action, reward = episode.columns["action"], episode.columns["reward"]
    is_dummy = (episode.columns["discount"][0], reward[0]) == (1, 0) and not action[0].any()
    return bool(is_dummy and action.dtype.kind == "f" and action[1].any() and action[-1].any())


def _without_reset_row(episode: Episode) -> Episode:
    """Returns the episode with each action and its outcome on the row before."""
    taken = (p for p in episode.columns if root(p) in ("action", *LABELS) or is_success_flag(p))
    return moved_up(episode, taken)
