"""The actor cores of PPO and BCO, which sample a categorical or an unsquashed Gaussian policy."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from acme_explore.agents.core.acting import Act, ActionWithExtras
from acme_explore.networks.numpy_episode import Memory
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.networks.numpy_policy import gaussian_sample, outputs
from acme_explore.networks.policy_description import Feedforward
from acme_explore.specs.task_spec import TaskSpec

Rngs = Sequence[np.random.Generator]


@dataclasses.dataclass(frozen=True)
class _SamplingActorCore:
    """Samples the policy, but acts uniformly until the learner has `random_steps` transitions."""

    spec: TaskSpec
    random_steps: int = 0
    weight_names: tuple[str, ...] = ("policy",)

    def _sample(self, values: np.ndarray, step: int, rngs: Rngs) -> np.ndarray:
        """Returns [B, A] actions, one-hot if discrete, from the policy's [B, ...] outputs."""
        size, is_random = self.spec.action_size, step < self.random_steps
        if self.spec.choices:  # The Gumbel-max trick.
            scores = np.array([rng.gumbel(size=size) for rng in rngs]) + (not is_random) * values
            return (np.arange(size) == scores.argmax(axis=-1)[:, None]).astype(np.float32)
        if is_random:
            return np.array([rng.uniform(-1.0, 1.0, size) for rng in rngs], np.float32)
        noise = np.array([rng.standard_normal(size, np.float32) for rng in rngs])
        return gaussian_sample(values, noise)


class FeedForwardActorCore(_SamplingActorCore):
    """Runs a policy that has no memory, so that one call can act in several environments."""

    def begin_episode(self, rng: np.random.Generator) -> Act:
        def act(weights: Mapping[str, Weights], step: int, observation: np.ndarray) -> np.ndarray:
            return self.act_together(weights, step, observation[None], [rng])[0]

        return act

    def act_together(
        self, weights: Mapping[str, Weights], step: int, observations: np.ndarray, rngs: Rngs
    ) -> np.ndarray:
        return self._sample(outputs(Feedforward.of(weights["policy"]), observations), step, rngs)


class RecurrentActorCore(_SamplingActorCore):
    """Runs a GRU policy. The extras of each action are the GRU's state before the step."""

    def begin_episode(self, rng: np.random.Generator) -> Act:
        memory = None

        def act(
            weights: Mapping[str, Weights], step: int, observation: np.ndarray
        ) -> ActionWithExtras:
            nonlocal memory
            memory = memory or Memory(weights["policy"])
            hidden, values = memory.hidden, memory.outputs(weights["policy"], observation)
            return ActionWithExtras(self._sample(values[None], step, [rng])[0], hidden)

        return act
