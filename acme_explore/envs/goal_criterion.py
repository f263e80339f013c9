"""Probes a goal environment's `compute_reward`, to find when a goal counts as reached."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from acme_explore.envs.spec import ACHIEVED, leaves

_DISTANCES = np.geomspace(1e-7, 1e4, 45)
_BISECTIONS = 40
_TOLERANCE = 1e-3

Reward = Callable[[np.ndarray, np.ndarray], np.ndarray]  # From two [N, size] arrays to [N].


@dataclasses.dataclass(frozen=True)
class GoalCriterion:
    """When a goal counts as reached, as `probe` found it.

    Attributes:
      radius: The distance within which a goal is reached, or None if success is not decided by
        distance alone.
      best_reward: The reward for reaching a goal.
      problem: Why `compute_reward` cannot score relabeled goals, or None if it can.
    """

    radius: float | None = None
    best_reward: float = 0.0
    problem: str | None = None


def reward_function(env: Any) -> Reward | None:
    """Returns the `compute_reward` of the outermost wrapper that has one."""
    while env is not None and not hasattr(env, "compute_reward"):
        env = getattr(env, "env", None)
    if env is None:
        return None
    return lambda achieved, goal: np.reshape(env.compute_reward(achieved, goal, {}), len(goal))


def probe(env: Any) -> GoalCriterion:
    """Returns the environment's criterion. It never raises, since most methods need none."""
    if (reward := reward_function(env)) is None:
        return GoalCriterion(problem="it has no compute_reward")
    try:
        with np.errstate(all="ignore"):
            goals = (leaves(env.reset(seed=seed)[0])[ACHIEVED] for seed in range(2))
            return _probe(reward, np.array([np.ravel(goal) for goal in goals], np.float64))
    except Exception as error:
        problem = f"its compute_reward fails on a batch of goals ({type(error).__name__}: {error})"
        return GoalCriterion(problem=problem)


def _probe(reward: Reward, goals: np.ndarray) -> GoalCriterion:
    """Finds the radius by bisection, along the axes and random directions from two goals."""
    size = goals.shape[1]
    oblique = np.random.default_rng(0).standard_normal((8, size))
    directions = np.vstack([np.eye(size), oblique / np.linalg.norm(oblique, axis=1, keepdims=True)])
    goals, directions = np.repeat(goals, len(directions), 0), np.vstack([directions, -directions])

    def rewards_at(distance: float) -> np.ndarray:
        return reward(goals + distance * directions, goals)

    best = float(rewards_at(0.0)[0])
    values = np.unique([rewards_at(distance) for distance in _DISTANCES])
    if len(values) != 2 or values[1] != best:
        problem = "its reward is not sparse (one value at the goal, and a lower one elsewhere)"
        return GoalCriterion(problem=problem)
    near, far = 0.0, _DISTANCES[-1]
    for _ in range(_BISECTIONS):
        middle = (near + far) / 2
        near, far = (middle, far) if (rewards_at(middle) == best).all() else (near, middle)
    is_ball = (rewards_at(far * (1 + _TOLERANCE)) < best).all()
    return GoalCriterion(float(far) if is_ball else None, best)
