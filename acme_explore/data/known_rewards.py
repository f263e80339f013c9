"""Reward functions that are known, so that stored rewards can be checked against them."""

import numpy as np

from acme_explore.data.episode import RECORDED_IN, Episode

_MAZE2D_GOAL_RADIUS = 0.5


def expected_rewards(episode: Episode, env: str | None, *, reframed: bool) -> dict[str, np.ndarray]:
    """Returns [T] rewards for each known reward function that may apply to the episode, by name."""
    columns = episode.columns
    shapes = [columns[name].shape[1:] for name in ("observation", "action") if name in columns]
    # After a change of frame, positions and stored goals are not comparable.
    goal = None if reframed or RECORDED_IN in episode.metadata else columns.get("infos/goal")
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
