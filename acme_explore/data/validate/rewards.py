"""Mends stored rewards that are a step off, or that would be lost with an episode's last row."""

import numpy as np

from acme_explore.data.episode import CUT_AT_GAP, RECORDED_IN, Episode, entries_of

GOAL = "infos/goal"
REWARD_TOLERANCE = 1e-3
SHIFTS = {"late": 1, "early": -1}

_MAZE2D_GOAL_RADIUS = 0.5
_BONUS = 3.0  # How far beyond dense rewards a last one stands out, in units of their range.
_MIN_REWARDS = 8  # Fewer understate that range, so the last must lie further out.


def expected_rewards(episode: Episode, env: str | None) -> dict[str, np.ndarray]:
    """Returns [T] rewards for each known reward function that may apply to the episode, by name."""
    columns = episode.columns
    shapes = [columns[name].shape[1:] for name in ("observation", "action") if name in columns]
    goal = None if RECORDED_IN in episode.metadata else columns.get(GOAL)
    if shapes == [(4,), (2,)] and goal is not None and goal.shape[1:] == (2,):
        distance = np.linalg.norm(columns["observation"][1:, :2] - goal[:-1], axis=1)
        return {
            "maze2d's sparse": (distance <= _MAZE2D_GOAL_RADIUS).astype(float),
            "maze2d's dense": np.exp(-distance),
        }
    if shapes == [(3,), (1,)] and (env or "").endswith("Pendulum-v1"):
        cosine, sine, speed = columns["observation"][:-1].T
        torque = columns["action"][:-1, 0].clip(-2, 2)
        return {"Pendulum's": -(np.arctan2(sine, cosine) ** 2 + 0.1 * speed**2 + 0.001 * torque**2)}
    return {}


def realigned(episode: Episode, env: str | None) -> Episode:
    """Returns the episode with a known function's rewards, if it holds those a step off."""
    reward = episode.columns["reward"]
    for expected in expected_rewards(episode, env).values():
        if _agree(reward[:-1], expected):
            break
        for stored, due in (reward[1:-1], expected[:-1]), (reward[:-2], expected[1:]):
            # Constant rewards agree with any shift.
            if len(stored) and np.ptp(stored) > REWARD_TOLERANCE and _agree(stored, due):
                # The function does not give the last row's. The one before is the nearest.
                moved = np.append(expected, expected[-1] * episode.ends_unobserved).astype(
                    reward.dtype
                )
                return episode.with_columns({**episode.columns, "reward": moved})
    return episode


def with_last_reward(episode: Episode) -> Episode:
    """Returns the episode ended by a terminal, if its outcome is paid on a row with no successor.

    Only a terminal action can be used without its next observation. A reward like the episode's
    others is no outcome, and is dropped with its row.
    """
    if not episode.ends_unobserved or episode.terminated or episode.metadata.get(CUT_AT_GAP):
        return episode
    if _is_padding(episode) or not _last_stands_out(episode.columns["reward"]):
        return episode
    discount = episode.columns["discount"].copy()
    discount[-1] = 0
    return episode.with_columns({**episode.columns, "discount": discount})


def _is_padding(episode: Episode) -> bool:
    """Returns whether the last row holds the final observation, with zeros or NaN beside it."""
    actions = entries_of(episode.columns, "action").values()
    acts = [np.nan_to_num(column) != 0 for column in actions if column.dtype.kind == "f"]
    stops = any(each.any() for each in acts) and not any(each[-1].any() for each in acts)
    return stops and not np.nan_to_num(episode.columns["reward"][-1])


def _last_stands_out(reward: np.ndarray) -> bool:
    """Returns whether the last reward lies beyond the others, as a success or a crash does."""
    last, others = float(reward[-1]), reward[:-1][~np.isnan(reward[:-1])].astype(float)
    if not len(others):
        return bool(len(reward) > 1 and np.nan_to_num(last))
    if last == 0 and others.max() >= 0:  # Nothing is paid. Only after costs is that a success.
        return False
    gap = max(last - others.max(), others.min() - last)
    if len(others) == 1:  # One reward may be dense, unless it is what sparse tasks pay.
        return bool(gap > 0 and others[0] in (0, -1) and last in (0, 1))
    counts_stages = (reward % 1 == 0).all() and np.mean(np.diff(others) == 0) >= 0.5
    margin = 0 if counts_stages else _BONUS * max(1, _MIN_REWARDS / len(others)) ** 2
    return bool(gap > margin * np.ptp(others) + REWARD_TOLERANCE)


def _agree(rewards: np.ndarray, others: np.ndarray) -> bool:
    return bool((np.abs(rewards - others) <= REWARD_TOLERANCE).all())
