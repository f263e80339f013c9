"""Goal selection: the strategies of `ag_curiosity`, which actors run in NumPy.

`eval --own-goals` uses them too, to score an agent on the goals that it selects.
"""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from acme_explore.agents.goals import kde
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.densities import flow_log_density, rnd_log_density
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.numpy_mlp import Weights, forward
from acme_explore.networks.numpy_policy import best_action, normalized
from acme_explore.networks.policy_description import Feedforward

CANDIDATES = "menu"  # The key of the goal candidates among the policy's stored weights.
_NEIGHBOURS = 10  # The outcomes that the entropy gain considers for each candidate.
_TASK_GOAL_RADIUS = 0.2  # In standard deviations of the task's goals.


class GoalSelector:
    """Selects a goal among candidates by their scores, of which lower is better.

    It reads `policy[CANDIDATES]`, where `GoalObserver` publishes the candidates, the cutoff,
    OMEGA's alpha and the KDEs. That entry is missing until an episode has ended.
    """

    def __init__(self, settings: GoalSettings) -> None:
        self._settings = settings
        self._kernel = kde.Kernel(settings.kde_kernel, settings.bandwidth)

    def first_goal(
        self, policy: Weights, state: np.ndarray, desired: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray | None, float]:
        """Returns a goal, or None to keep the task's, and the candidates' lowest Q-value."""
        if not (published := policy.get(CANDIDATES)):
            return None, 0.0
        settings, pool = self._settings, published["candidates"]
        goals = pool[rng.choice(len(pool), settings.candidate_count, replace=False)]
        values = goal_values(policy, state, np.vstack([goals, desired]))
        allowed = np.ones(len(values), bool)
        if settings.has_cutoff:
            allowed = values >= published["cutoff"]
        values, allowed, task_is_allowed = values[:-1], allowed[:-1], allowed[-1]
        omega_keeps_task_goal = task_is_allowed and rng.random() < published["task_goal_share"]
        if omega_keeps_task_goal or rng.random() < settings.keep_dg_percent:
            return None, values.min()
        if not allowed.any():
            return goals[values.argmax()], values.min()
        scores = self._scores(policy, state, goals, values, allowed)
        at_random = str(settings.ag_curiosity).startswith("rand")
        return goals[pick(scores, allowed, rng if at_random else None)], values.min()

    def overshot_goal(
        self,
        policy: Weights,
        state: np.ndarray,
        goal: np.ndarray,
        move: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Returns the best among a goal that the step `move` has reached and points near it."""
        if CANDIDATES not in policy:
            return goal
        others = 0 if self._settings.direct_overshoots else self._settings.candidate_count - 2
        scattered = goal + rng.uniform(-1.5, 1.5, (others, len(goal))) * move
        goals = np.vstack([goal, goal + move, scattered], dtype=np.float32)
        values, allowed = goal_values(policy, state, goals), np.ones(len(goals), bool)
        return goals[self._scores(policy, state, goals, values, allowed).argmin()]

    def _scores(
        self,
        policy: Weights,
        state: np.ndarray,
        goals: np.ndarray,
        values: np.ndarray,
        allowed: np.ndarray,
    ) -> np.ndarray:
        settings, strategy = self._settings, str(self._settings.ag_curiosity)
        if strategy == "goaldisc":
            logits = forward(policy["success"], _with_state(state, goals))[:, 0]
            scores = np.abs(np.tanh(logits / 2)) / 2 - 0.5  # |P - 0.5| - 0.5.
        elif strategy == "entropygainscore":
            scores = self._entropy_gain(policy, goals)
        elif settings.density:
            power = settings.alpha if strategy.startswith("rand") else -1.0
            scores = density_scores(self._log_density(policy, goals), power, allowed)
        else:
            scores = values - max(0.0, values.max())
        if task_goals := policy[CANDIDATES].get("task_goals"):
            standardised = kde.standardised(task_goals, goals)
            distances = kde.squared_distances(standardised, task_goals["points"])
            is_near = distances.min(axis=1) <= _TASK_GOAL_RADIUS**2
            return np.where(is_near, settings.dg_score_multiplier * scores, scores)
        return scores

    def _log_density(self, policy: Weights, goals: np.ndarray) -> np.ndarray:
        if self._settings.density == "rnd":
            return rnd_log_density(policy["rnd"], goals)
        if self._settings.density == "flow":
            return flow_log_density(policy["flow"], goals)
        return self._kernel.log_density(policy[CANDIDATES]["kde"], goals)

    def _entropy_gain(self, policy: Weights, goals: np.ndarray) -> np.ndarray:
        published, count = policy[CANDIDATES], len(goals)
        outcomes = (np.arange(count)[:, None] + np.arange(_NEIGHBOURS)) % count
        pairs = np.hstack([goals.repeat(_NEIGHBOURS, axis=0), goals[outcomes.ravel()]])
        log_joint = self._kernel.log_density(published["joint"], pairs).reshape(outcomes.shape)
        log_density = self._log_density(policy, goals)[outcomes]
        return entropy_gain_scores(log_density, log_joint, 1 / float(published["rows"]))


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    return weights / weights.sum(axis=-1, keepdims=True)


def density_scores(log_density: np.ndarray, power: float, allowed: np.ndarray) -> np.ndarray:
    """Returns -softmax(power log p) for [K] candidates. A power of -1 is MEGA's minimum density.

    Rejected candidates are left out of the softmax. That changes no selection, and keeps the other
    scores from underflowing to 0.
    """
    return -softmax(np.where(allowed, power * log_density, -np.inf))


def entropy_gain_scores(log_density: np.ndarray, log_joint: np.ndarray, share: float) -> np.ndarray:
    """Returns minus the expected gain in the achieved goals' entropy, for each of K candidates.

    Args:
      log_density: [K, outcomes] log-densities of the goals that each candidate may achieve.
      log_joint: [K, outcomes] joint log-densities of the candidate and each outcome.
      share: The density that one more visit adds to an outcome.
    """
    density = np.exp(log_density, dtype=np.float64)
    before, after = (-p * np.log(np.maximum(p, 1e-300)) for p in (density, density + share))
    return -(softmax(log_joint) * (after - before) / share).mean(axis=1)


def pick(scores: np.ndarray, allowed: np.ndarray, rng: np.random.Generator | None) -> int:
    """Returns the index of the lowest allowed score or, with `rng`, samples one by |score|."""
    if rng is None:
        return int(np.where(allowed, scores, np.inf).argmin())
    weights = np.abs(scores, dtype=np.float64) * allowed
    weights = weights if weights.any() else allowed
    return int(rng.choice(len(scores), p=weights / weights.sum()))


def goal_values(policy: Weights, state: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """Returns the [K] Q-values of pursuing each of [K, size] goals from a state."""
    x = normalized(policy["inputs"], _with_state(state, goals))
    outputs = forward(policy, x)
    if "critic" not in policy:
        return outputs.max(axis=1)
    action = best_action(Feedforward.of(policy), outputs)
    return forward(policy["critic"], np.hstack([x, action]))[:, 0]


def _with_state(state: np.ndarray, goals: np.ndarray) -> np.ndarray:
    return np.hstack([np.tile(state, (len(goals), 1)), goals])


if TYPE_CHECKING:
    from acme_explore.envs.environment import Environment


class IntrinsicGoalEnv:
    """Wraps an `Environment`, and replaces the task's goal with one selected at each reset.

    The reward is 0 at the selected goal, and -1 elsewhere.
    """

    def __init__(
        self,
        settings: GoalSettings,
        space: GoalSpace,
        task: Task,
        environment: "Environment",
        policy: Weights,
    ) -> None:
        self.success = False
        self._selector = GoalSelector(dataclasses.replace(settings, keep_dg_percent=0))
        self._space = space
        if CANDIDATES not in policy:
            raise InputError("The run has achieved no goals yet. Let it train further.")
        self._policy = {**policy, CANDIDATES: {**policy[CANDIDATES], "task_goal_share": 0}}
        self._environment = environment
        self._remembers_success = task.settings.remembers_success

    def __getattr__(self, name: str) -> Any:
        return getattr(self._environment, name)

    def seed_next_reset(self, seed: int, options: dict[str, Any] | None = None) -> None:
        self._rng = np.random.default_rng(seed)
        self._environment.seed_next_reset(seed, options)

    def reset(self) -> Any:
        timestep, space = self._environment.reset(), self._space
        state, desired = timestep.observation[space.state], timestep.observation[space.desired]
        self._goal, _ = self._selector.first_goal(self._policy, state, desired, self._rng)
        self.success = False
        timestep.observation[space.desired] = self._goal
        return timestep

    def step(self, action: np.ndarray) -> Any:
        timestep, space = self._environment.step(action), self._space
        timestep.observation[space.desired] = self._goal
        reached = bool(space.reached(timestep.observation[space.achieved], self._goal))
        self.success = reached or (self.success and self._remembers_success)
        return timestep._replace(reward=reached - 1.0)
