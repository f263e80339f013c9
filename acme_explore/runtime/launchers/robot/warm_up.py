"""A robot's warm-up, which follows a clone of the prior data.

The clone is a nearest-neighbour policy (as in Pari et al., 2021). It needs no training and no
particular units, and every action that it gives is one of the data's.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_explore.agents.core.acting import Act, ActionWithExtras, ActorCore, HasResetOptions
from acme_explore.data.prior import Prior
from acme_explore.networks.numpy_episode import HeldSkill
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.robot_recordings import Recordings, features_of
from acme_explore.specs.task_spec import TaskSpec

CLONE = "warm_up_clone"

_NEIGHBOURS = 5


def clone_of(recordings: Recordings, experiment: Experiment | None = None) -> dict[str, np.ndarray]:
    """Returns the clone's weights. It reads the action before too, so that it keeps to one move."""
    if experiment and experiment.relative:
        shards = experiment.learned_prior(Prior(tuple(recordings.shards))).shards
        recordings = dataclasses.replace(recordings, shards=shards)
    sample = recordings.sample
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
            query = np.concatenate([features_of(self.spec, observation), before]) * clone["scale"]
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
