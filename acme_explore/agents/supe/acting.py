"""SUPE's actor core: chooses a skill, runs it, and gives the choice to replay as extras."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from acme_explore.agents.core.acting import Act, ActionWithExtras
from acme_explore.networks.numpy_episode import HeldSkill
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.networks.numpy_policy import network_input, sample_action
from acme_explore.networks.policy_description import Feedforward


@dataclasses.dataclass(frozen=True)
class SkillActorCore:
    """Samples a skill from the policy every `horizon` steps, and runs it in between.

    Until the learner has `random_steps` transitions, skills are sampled from the skill prior, or
    uniformly if the weights hold none.
    """

    choice_size: int
    random_steps: int
    weight_names: tuple[str, ...] = ("policy",)

    def begin_episode(self, rng: np.random.Generator) -> Act:
        held = HeldSkill()

        def from_prior(policy: Weights, observation: np.ndarray) -> np.ndarray:
            if "skill_prior" not in policy:
                return rng.uniform(-1.0, 1.0, self.choice_size).astype(np.float32)
            x = network_input(Feedforward.of(policy), observation)
            return sample_action(policy["skill_prior"], x, rng)

        def from_policy(policy: Weights, observation: np.ndarray) -> np.ndarray:
            return sample_action(policy, observation, rng)

        def act(
            weights: Mapping[str, Weights], step: int, observation: np.ndarray
        ) -> ActionWithExtras:
            choose = from_prior if step < self.random_steps else from_policy
            return ActionWithExtras(held.act(weights["policy"], observation, choose), held.choice)

        return act
