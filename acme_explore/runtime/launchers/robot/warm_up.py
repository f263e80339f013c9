"""A robot's warm-up, which follows a clone of the prior data.

The clone is a nearest-neighbour policy (as in Pari et al., 2021). It needs no training and no
particular units, and every action that it gives is one of the data's.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_explore.agents.core.acting import Act, ActionWithExtras, ActorCore, HasResetOptions
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.networks.numpy_episode import HeldSkill
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.runtime.experiment import Experiment
from acme_explore.specs.action_limits import state_of
from acme_explore.specs.task_spec import TaskSpec

CLONE = "warm_up_clone"

_BLOCKS, _BLOCK_STEPS = 100, 100
_MOST_FEATURES = 256  # Of the state, and again of the images.
_NEIGHBOURS = 5


class Sample(NamedTuple):
    """Stretches of the data's steps. `previous` is the action before, or NaN at a first step."""

    state: np.ndarray
    next_state: np.ndarray
    features: np.ndarray
    action: np.ndarray
    previous: np.ndarray


def recorded_shards(experiment: Experiment, prior: Prior | None) -> Sequence[PriorShard]:
    """Returns the data whose actions count. Earlier runs explored, perhaps in a simulator."""
    if not (prior and experiment.agent_spec.prior_spec.reads_actions):
        return ()
    return prior.shards[: len(experiment.config.prior.sources)]


def sample_of(shards: Sequence[PriorShard], spec: TaskSpec) -> Sample:
    """Returns all of small data, and evenly spread stretches of large data."""
    blocks = []
    for shard in shards:
        actions, previous = actions_of(shard)
        starts = np.arange(0, shard.transitions, _BLOCK_STEPS)
        for start in starts[:: -(-len(starts) * len(shards) // _BLOCKS)]:
            steps = np.arange(start, min(start + _BLOCK_STEPS, shard.transitions))
            batch = shard.transitions_at(steps)
            states = state_of(spec, batch.observation), state_of(spec, batch.next_observation)
            features = _features(spec, batch.observation)
            blocks.append((*states, features, actions[steps], previous[steps]))
    return Sample(*map(np.concatenate, zip(*blocks, strict=True)))


def actions_of(shard: PriorShard) -> tuple[np.ndarray, np.ndarray]:
    """Returns each action, and the one before it in its episode or else NaN."""
    actions, lengths = shard.actions, shard.lengths[shard.lengths > 1] - 1
    previous = np.roll(actions, 1, axis=0)
    previous[np.cumsum(lengths) - lengths] = np.nan
    return actions, previous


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
