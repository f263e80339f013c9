"""Probes a goal environment's `compute_reward`, to find when a goal counts as reached."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from acme_explore.envs.wrappers import layers, own_attribute
from acme_explore.specs.task_spec import ACHIEVED, DESIRED, leaves

_DISTANCES = np.geomspace(1e-7, 1e4, 45)
_BISECTIONS = 40
_TOLERANCE = 1e-3
_NOT_ZERO = 0.01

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
    # A copy, since the environment may reuse its array.
    return lambda achieved, goal: np.array(env.compute_reward(achieved, goal, {})).reshape(
        len(goal)
    )


def probe(env: Any) -> GoalCriterion:
    """Returns the environment's criterion. It never raises, since most methods need none."""
    if (reward := reward_function(env)) is None:
        return GoalCriterion(problem="it has no compute_reward")
    try:
        with np.errstate(all="ignore"):
            if _wrappers_change_goals(env):
                return GoalCriterion(
                    problem="a wrapper changes its goals, and has no compute_reward for them"
                )
            goals = (leaves(env.reset(seed=seed)[0])[ACHIEVED] for seed in range(2))
            return _probe(reward, np.array([np.array(goal, np.float64).ravel() for goal in goals]))
    except Exception as error:
        problem = f"its compute_reward fails on a batch of goals ({type(error).__name__}: {error})"
        return GoalCriterion(problem=problem)


class _GoalTap:
    """Stands in for an environment during a reset, and keeps the goals that it passes on."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.goals: dict[str, np.ndarray] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def reset(self, **arguments: Any) -> tuple[Any, Any]:
        observation, info = self.env.reset(**arguments)
        if not (isinstance(observation, Mapping) and {ACHIEVED, DESIRED} <= observation.keys()):
            return observation, info
        for key in ACHIEVED, DESIRED:
            goal = np.array(observation[key])
            self.goals[key] = goal if goal.any() else goal + _NOT_ZERO  # Zero hides a scale.
        return {**observation, **{key: goal.copy() for key, goal in self.goals.items()}}, info


def _wrappers_change_goals(env: Any) -> bool:
    """Whether the agent sees both goals in other units than `compute_reward` takes them in.

    A wrapper that changes only one of them chooses goals, and leaves their meaning alone.
    """
    chain = layers(env)
    owners = [i for i, layer in enumerate(chain) if own_attribute(layer, "compute_reward")]
    if not owners or owners[0] == 0:
        return False
    wrapper, tap = chain[owners[0] - 1], _GoalTap(chain[owners[0]])
    wrapper.env = tap
    try:
        seen = leaves(env.reset(seed=0)[0])
    finally:
        wrapper.env = tap.env
    return bool(tap.goals) and not any(
        np.size(seen.get(key, ())) == goal.size
        and np.allclose(np.ravel(seen[key]), goal.ravel(), rtol=_TOLERANCE, atol=0)
        for key, goal in tap.goals.items()
    )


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
