"""Puts a table's rows in order, and finds the rows at which its episodes end."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from acme_explore.data.formats import timing
from acme_explore.errors import InputError


class Order(NamedTuple):
    """A table's episodes. All but `rows` count rows after they are put in order.

    Attributes:
      rows: The table's rows in order.
      ends: Whether each row is the last of an episode.
      gaps: The rows after which steps are missing, and which therefore end an episode.
      pauses: The rows after which the time skips or stands still, which end an episode too.
      is_marked: Whether the table has numbered episodes, or steps that start again.
    """

    rows: np.ndarray
    ends: np.ndarray
    gaps: np.ndarray
    pauses: np.ndarray
    is_marked: bool


def find_order(
    table: str,
    roles: Mapping[str, str],
    *,
    env: np.ndarray | None,
    episode: np.ndarray | None,
    step: np.ndarray | None,
    flagged: np.ndarray,
    numbers: np.ndarray,
) -> Order:
    """Returns the order of a table's rows: each environment's in turn, if it has several.

    Args:
      roles: The names of the columns, for messages.
      env: [N] the number of each row's environment.
      episode: [N] ranks of each row's episode.
      step: [N] values of the column of steps, or else of times.
      flagged: [N] whether a flag says that the row ends an episode.
      numbers: [N] the rows' own numbers, for messages.
    """
    if env is None or len(np.unique(env)) == 1:
        return _order_of_one(table, roles, episode, step, flagged, numbers)
    by_env, orders = np.argsort(env, kind="stable"), []
    starts = np.unique(env[by_env], return_index=True)[1]
    for start, own in zip(starts, np.split(by_env, starts[1:]), strict=True):
        episodes, steps = (None if column is None else column[own] for column in (episode, step))
        order = _order_of_one(table, roles, episodes, steps, flagged[own], numbers[own])
        gaps, pauses = start + order.gaps, start + order.pauses
        orders.append(order._replace(rows=own[order.rows], gaps=gaps, pauses=pauses))
    *arrays, are_marked = zip(*orders, strict=True)
    rows, ends, gaps, pauses = map(np.concatenate, arrays)
    return Order(rows, ends, gaps, pauses, any(are_marked))


def _order_of_one(
    table: str,
    roles: Mapping[str, str],
    episode: np.ndarray | None,
    step: np.ndarray | None,
    flagged: np.ndarray,
    numbers: np.ndarray,
) -> Order:
    rows, is_count = np.arange(len(flagged)), "step" in roles
    name = roles.get("step", roles.get("time"))
    goes_back = np.zeros(len(rows) - 1, bool)
    if step is not None:
        for row in np.flatnonzero(~np.isfinite(step)):
            raise InputError(f"{table}: `{name}` is empty in row {numbers[row]:,}. Fill it in.")
        goes_back = step[1:] <= step[:-1] if is_count else step[1:] < step[:-1]

    if episode is not None:
        changes = episode[1:] != episode[:-1]
        if changes.sum() >= len(np.unique(episode)) or (goes_back & ~changes).any():
            rows = _sorted(table, roles, episode, step, numbers)
            changes = np.diff(episode[rows]) != 0
    elif step is not None and is_count and len(np.unique(step)) == len(step):
        rows, changes = np.argsort(step), np.zeros_like(goes_back)
    else:
        changes = goes_back
        starts_again = flagged[:-1] if step is None else flagged[:-1] | (step[1:] == step.min())
        for row in np.flatnonzero(goes_back & ~starts_again) + 1:
            raise InputError(
                f"{table}: `{name}` goes back in row {numbers[row]:,}, and not to its start, so "
                "the rows are out of order. Sort them, or add a column `episode`."
            )

    is_marked = episode is not None or bool(changes.any())
    ends, flagged = np.append(changes, is_marked), flagged[rows]
    if is_marked:
        # A flag may stay on to an episode's end, or come before a row for the final observation.
        flagged = flagged & ~np.append(flagged[1:] | ends[1:], False)
    ends |= flagged
    gaps = pauses = np.zeros(0, int)
    if step is not None:
        gaps = _gaps(step[rows], ends[:-1])
        ends[gaps] = True
        pauses = np.flatnonzero(timing.breaks_in(step[rows], ends[:-1]))
        ends[pauses] = True
    return Order(rows, ends, gaps, pauses, is_marked)


def _sorted(
    table: str,
    roles: Mapping[str, str],
    episode: np.ndarray,
    step: np.ndarray | None,
    numbers: np.ndarray,
) -> np.ndarray:
    if step is None:
        raise InputError(
            f"{table} has its rows out of order: those of one `{roles['episode']}` are not "
            "together. Sort them, or name the column of steps with 'prior_columns={step: NAME}'."
        )
    rows = np.lexsort((step, episode))
    for place in np.flatnonzero((np.diff(episode[rows]) == 0) & (np.diff(step[rows]) == 0)):
        raise InputError(
            f"{table}: rows {numbers[rows[place]]:,} and {numbers[rows[place + 1]]:,} have the "
            f"same `{roles['episode']}` and `{roles.get('step', roles.get('time'))}`. Remove a "
            "repeated row, or give each episode its own number."
        )
    return rows


def _gaps(step: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns the rows after which a count that rises by 1 skips some steps."""
    rises = np.diff(step)
    counts_by_one = (step % 1 == 0).all() and 2 * (rises[~ends] == 1).sum() >= (~ends).sum()
    return np.flatnonzero((rises > 1) & ~ends & counts_by_one & (rises[~ends] > 0).all())
