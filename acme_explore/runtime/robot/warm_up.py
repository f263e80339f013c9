"""What a robot takes from the prior data before it moves: limits on its actions, and a clone.

The clone is a nearest-neighbour policy (as in Pari et al., 2021). It needs no training and no
particular units, and every action that it gives is one of the data's.
"""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_explore.agents.acting import Act, ActionWithExtras, ActorCore, HasResetOptions
from acme_explore.config.settings import TaskSettings
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.envs.action_limits import Limits, limits_without_data, state_of
from acme_explore.envs.robot import stated_change
from acme_explore.envs.spec import TaskSpec
from acme_explore.errors import InputError
from acme_explore.networks.numpy_episode import HeldSkill
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.runtime.experiment import Experiment

CLONE = "warm_up_clone"

_QUANTILE = 0.99  # So that a glitch or an unmarked reset sets no limit.
_POSE_QUANTILE = 0.999  # Pressing on something takes a distant target, and only a few steps.
_POSE_SHARE = 0.25  # A target stays within this share of its range from the pose.
_SLOW_SECONDS, _SLOW_STEPS = 2.0, 10  # Without data, crossing the action range takes both.
_BLOCKS, _BLOCK_STEPS = 100, 100
_MOST_FEATURES = 256  # Of the state, and again of the images.
_NEIGHBOURS = 5


class Sample(NamedTuple):
    """Stretches of the data's steps. `previous` is the action before, or NaN at a first step."""

    state: np.ndarray
    features: np.ndarray
    action: np.ndarray
    previous: np.ndarray


def with_limits(
    experiment: Experiment, prior: Prior | None, stated: Collection[str]
) -> tuple[Experiment, list[str]]:
    """Returns a robot's experiment with its limits, and the lines that announce them.

    `stated` holds the keys that the user has set. Raises `InputError` if the robot would explore
    at random without having been asked to.
    """
    task, shards = experiment.task, recorded_shards(experiment, prior)
    if not (limits := action_limits(shards, task.spec, task.settings)):
        return experiment, []
    if task.settings.max_action_change is not None:
        origin = "By max_action_change"
    elif shards:
        origin = "As in the prior data"
    elif "start_training" in stated or experiment.checkpoint:
        origin = "With no data and no max_action_change"
    else:
        raise InputError(
            "This robot would explore at random, and no prior data shows how far it may move in a "
            "step. Give data with actions and a method that reads them, or set max_action_change "
            "in the action's own units. Without data, each episode's actions start from 0, so "
            "they should be velocities or changes of position, and not targets."
        )
    return dataclasses.replace(experiment, limits=limits), [_describe(limits, origin)]


def recorded_shards(experiment: Experiment, prior: Prior | None) -> Sequence[PriorShard]:
    """Returns the data whose actions count. Earlier runs explored, so they count only alone."""
    if not (prior and experiment.agent_spec.prior_spec.reads_actions):
        return ()
    return prior.shards[: len(experiment.config.prior.sources) or None]


def sample_of(shards: Sequence[PriorShard], spec: TaskSpec) -> Sample:
    """Returns all of small data, and evenly spread stretches of large data."""
    blocks = []
    for shard in shards:
        actions, previous = _actions_of(shard)
        starts = np.arange(0, shard.transitions, _BLOCK_STEPS)
        for start in starts[:: -(-len(starts) * len(shards) // _BLOCKS)]:
            steps = np.arange(start, min(start + _BLOCK_STEPS, shard.transitions))
            seen = shard.transitions_at(steps).observation
            blocks.append(
                (state_of(spec, seen), _features(spec, seen), actions[steps], previous[steps])
            )
    return Sample(*map(np.concatenate, zip(*blocks, strict=True)))


def action_limits(
    shards: Sequence[PriorShard], spec: TaskSpec, settings: TaskSettings
) -> Limits | None:
    """Returns the limits that the data keeps, with the user's own change in place of the data's.

    With neither, actions change slowly. Discrete actions have no limits.
    """
    stated = None if settings.max_action_change is None else stated_change(settings, spec)
    if spec.choices:
        return None
    if not shards:
        steps = max(
            _SLOW_STEPS, _SLOW_SECONDS * (settings.control_hz or 1) / settings.action_repeat
        )
        slow = np.subtract(spec.action_high, spec.action_low) / steps
        return limits_without_data(spec, slow if stated is None else stated)

    pairs = zip(*map(_actions_of, shards), strict=True)
    actions, previous = (_own_units(spec, np.concatenate(each)) for each in pairs)
    is_first = np.isnan(previous[:, 0])
    change = _usual_most((actions - previous)[~is_first]) if stated is None else stated
    slack = 0.0 if stated is None else stated
    first = actions[is_first]
    limits = {
        "largest": np.maximum(_usual_most(actions), slack),
        "change": change,
        "first_low": np.quantile(first, 1 - _QUANTILE, axis=0, method="lower") - slack,
        "first_high": np.quantile(first, _QUANTILE, axis=0, method="higher") + slack,
        "rest": np.median(first, axis=0),
    }
    sample = sample_of(shards, spec)
    columns, distance = _pose(sample.state, _own_units(spec, sample.action))
    if (is_target := np.isfinite(distance)).any():
        limits |= {"pose_columns": columns, "pose_distance": np.maximum(distance, slack)}
        # Such a first action follows the pose, wherever the reset has left the robot.
        limits["first_low"] = np.where(is_target, spec.action_low, limits["first_low"])
        limits["first_high"] = np.where(is_target, spec.action_high, limits["first_high"])
    return limits


def _describe(limits: Limits, origin: str) -> str:
    def listed(values: np.ndarray) -> str:
        return f"[{', '.join(f'{value:.3g}' for value in values)}]"

    text = (
        f"{origin}, an action changes by at most {listed(limits['change'])} in a step, and has a "
        f"magnitude of at most {listed(limits['largest'])}."
    )
    if "pose_distance" in limits:
        text += f" It stays within {listed(limits['pose_distance'])} of the observed pose."
    return text


def _actions_of(shard: PriorShard) -> tuple[np.ndarray, np.ndarray]:
    """Returns each action, and the one before it in its episode or else NaN."""
    actions, lengths = shard.actions, shard.lengths[shard.lengths > 1] - 1
    previous = np.roll(actions, 1, axis=0)
    previous[np.cumsum(lengths) - lengths] = np.nan
    return actions, previous


def _own_units(spec: TaskSpec, actions: np.ndarray) -> np.ndarray:
    return spec.to_env_action(actions).reshape(actions.shape)


def _usual_most(values: np.ndarray) -> np.ndarray:
    """Returns each column's large magnitude. Zeros do not count, since a gripper rarely moves."""
    moving = (column[column > 0] for column in np.abs(values).T)
    return np.array([np.quantile(m, _QUANTILE, method="higher") if len(m) else 0.0 for m in moving])


def _pose(state: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the column of the state that each action value stays near, and how near.

    The distance is infinite where there is none.
    """
    if not state.shape[1]:
        return np.zeros(actions.shape[1], np.int64), np.full(actions.shape[1], np.inf)
    state = state.astype(np.float64)
    columns = ((state**2).sum(axis=0) - 2 * actions.T @ state).argmin(axis=1)
    gaps = np.abs(actions - state[:, columns])
    distance = np.quantile(gaps, _POSE_QUANTILE, axis=0, method="higher")
    extent = np.ptp(np.quantile(actions, [1 - _QUANTILE, _QUANTILE], axis=0), axis=0)
    # A log of the pose itself as the action says nothing of how far a target may lead it.
    is_target = (distance < _POSE_SHARE * extent) & (distance > 1e-4 * extent)
    return columns, np.where(is_target, distance, np.inf)


def _features(spec: TaskSpec, observation: np.ndarray) -> np.ndarray:
    """Returns the state and the newest frame's images, each thinned if it is large."""
    parts = [state_of(spec, observation)]
    if pixels := spec.pixels:
        frame = observation[..., -pixels.frame_bytes :]
        parts.append(frame[..., : pixels.frame_bytes - 4 * pixels.state_size])
    thinned = (part[..., :: part.shape[-1] // _MOST_FEATURES + 1] for part in parts)
    return np.concatenate(list(thinned), axis=-1, dtype=np.float32)


def clone_of(shards: Sequence[PriorShard], spec: TaskSpec) -> dict[str, np.ndarray]:
    """Returns the clone's weights. It reads the action before too, so that it keeps to one move."""
    sample = sample_of(shards, spec)
    rest = sample.action.mean(axis=0)
    previous = np.where(np.isnan(sample.previous), rest, sample.previous)
    inputs = np.concatenate([sample.features, previous], axis=-1)
    std = inputs.std(axis=0)
    scale = np.divide(1, std, out=np.zeros_like(std), where=std > 1e-6)
    return {"inputs": inputs * scale, "scale": scale, "action": sample.action, "rest": rest}


@dataclasses.dataclass(frozen=True)
class WarmUpActorCore:
    """Takes the clone's actions in place of those of `then`, until the learner has `steps` steps.

    `then` acts meanwhile too, since replay stores its extras. Learned skills are left to it: they
    warm up from their skill prior, which is a clone of the data.
    """

    then: ActorCore
    steps: int
    spec: TaskSpec

    @property
    def weight_names(self) -> tuple[str, ...]:
        return *self.then.weight_names, CLONE

    def reset_options(
        self, weights: Mapping[str, Weights], rng: np.random.Generator
    ) -> dict[str, Any] | None:
        then = self.then
        return then.reset_options(weights, rng) if isinstance(then, HasResetOptions) else None

    def begin_episode(self, rng: np.random.Generator) -> Act:
        own_act, held, previous = self.then.begin_episode(rng), HeldSkill(), None

        def imitate(clone: Weights, observation: np.ndarray) -> np.ndarray:
            nonlocal previous
            before = clone["rest"] if previous is None else previous
            query = np.concatenate([_features(self.spec, observation), before]) * clone["scale"]
            distances = np.square(clone["inputs"] - query).sum(axis=-1)
            count = min(_NEIGHBOURS, len(distances))
            previous = clone["action"][rng.choice(distances.argpartition(count - 1)[:count])]
            return previous

        def act(
            weights: Mapping[str, Weights], step: int, observation: np.ndarray
        ) -> np.ndarray | ActionWithExtras:
            chosen, policy = own_act(weights, step, observation), weights["policy"]
            if step >= self.steps or not weights[CLONE] or "decoder" in policy:
                return chosen
            if "horizon" in policy:  # A held action is its own extra.
                action = held.act(policy, observation, lambda _, x: imitate(weights[CLONE], x))
                return ActionWithExtras(action, action)
            action = imitate(weights[CLONE], observation)
            return (
                chosen._replace(action=action) if isinstance(chosen, ActionWithExtras) else action
            )

        return act
