"""Actor cores, which choose actions. They run in NumPy, on the actors' CPUs."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from acme_explore.networks import numpy_episode
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.networks.numpy_policy import noisy_action, sample_action


class ActionWithExtras(NamedTuple):
    """An action, with extras for replay to store beside it. `is_last` truncates the episode."""

    action: np.ndarray
    extras: np.ndarray
    is_last: bool = False


# (weights by model name, the environment step that they date from, an observation) -> an action
Act = Callable[[Mapping[str, Weights], int, np.ndarray], np.ndarray | ActionWithExtras]


class ActorCore(Protocol):
    """How an algorithm's actors choose actions."""

    @property
    def weight_names(self) -> tuple[str, ...]:
        """The names of the models whose weights the actor needs."""

    def begin_episode(self, rng: np.random.Generator) -> Act:
        """Returns the function that acts for one episode."""


@runtime_checkable
class BatchedActorCore(Protocol):
    """An actor core that can act in several environments with one call."""

    def act_together(
        self,
        weights: Mapping[str, Weights],
        step: int,
        observations: np.ndarray,
        rngs: Sequence[np.random.Generator],
    ) -> np.ndarray:
        """Returns the [N, size] actions that the N episodes' own `Act` functions would return."""


@runtime_checkable
class HasResetOptions(Protocol):
    """An actor core that chooses how each episode starts."""

    def reset_options(
        self, weights: Mapping[str, Weights], rng: np.random.Generator
    ) -> dict[str, Any] | None:
        """Returns the `options` of the next episode's reset."""


@dataclasses.dataclass(frozen=True)
class StochasticActorCore:
    """Acts uniformly until the learner has `random_steps` transitions, then samples the policy."""

    action_size: int
    random_steps: int
    weight_names: tuple[str, ...] = ("policy",)

    def begin_episode(self, rng: np.random.Generator) -> Act:
        def act(weights: Mapping[str, Weights], step: int, observation: np.ndarray) -> np.ndarray:
            if step < self.random_steps:
                return self._uniform(rng)
            return sample_action(weights["policy"], observation, rng)

        return act

    def act_together(
        self,
        weights: Mapping[str, Weights],
        step: int,
        observations: np.ndarray,
        rngs: Sequence[np.random.Generator],
    ) -> np.ndarray:
        if step < self.random_steps:
            return np.array([self._uniform(rng) for rng in rngs])
        noise = np.array([rng.standard_normal(self.action_size, np.float32) for rng in rngs])
        # A stack of [1, size] inputs, since BLAS repacks the weights for any larger product.
        return noisy_action(weights["policy"], observations[:, None], noise[:, None])[:, 0]

    def _uniform(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-1.0, 1.0, self.action_size).astype(np.float32)


class GreedyActorCore:
    """Takes the policy's mean action."""

    weight_names = ("policy",)

    def begin_episode(self, rng: np.random.Generator) -> Act:
        policy = None

        def act(weights: Mapping[str, Weights], step: int, observation: np.ndarray) -> np.ndarray:
            nonlocal policy
            policy = policy or numpy_episode.begin_episode(weights["policy"])
            return policy(observation)

        return act


@dataclasses.dataclass(frozen=True)
class RollInActorCore:
    """Jump-start RL (Uchendu et al., 2023): a guide policy begins some episodes.

    The guide begins an episode with `probability`, and keeps control after each step with
    `keep_probability`. The actor core `then` acts for the rest of the episode.
    """

    guide: str
    then: ActorCore
    probability: float
    keep_probability: float

    @property
    def weight_names(self) -> tuple[str, ...]:
        return (*self.then.weight_names, self.guide)

    def begin_episode(self, rng: np.random.Generator) -> Act:
        own_act = self.then.begin_episode(rng)
        guided = rng.random() < self.probability

        def act(
            weights: Mapping[str, Weights], step: int, observation: np.ndarray
        ) -> np.ndarray | ActionWithExtras:
            nonlocal guided
            if not guided:
                return own_act(weights, step, observation)
            guided = rng.random() < self.keep_probability
            return sample_action(weights[self.guide], observation, rng)

        return act
