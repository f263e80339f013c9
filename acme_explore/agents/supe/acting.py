"""Acts by choosing a skill, and notes the choice for replay."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from acme_explore.agents.acting import Act, ActionWithExtras
from acme_explore.networks.numpy_episode import HeldSkill
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.networks.numpy_policy import network_input, sample_action


@dataclasses.dataclass(frozen=True)
class SkillActorCore:
    """Until the learner has `random_steps` rows, skills come from their prior, or are uniform."""

    choice_size: int
    random_steps: int
    weight_names: tuple[str, ...] = ("policy",)

    def begin_episode(self, rng: np.random.Generator) -> Act:
        held = HeldSkill()

        def untaught(policy: Weights, observation: np.ndarray) -> np.ndarray:
            if "skill_prior" not in policy:
                return rng.uniform(-1.0, 1.0, self.choice_size).astype(np.float32)
            return sample_action(policy["skill_prior"], network_input(policy, observation), rng)

        def sampled(policy: Weights, observation: np.ndarray) -> np.ndarray:
            return sample_action(policy, observation, rng)

        def act(
            weights: Mapping[str, Weights], step: int, observation: np.ndarray
        ) -> ActionWithExtras:
            choose = untaught if step < self.random_steps else sampled
            return ActionWithExtras(held.act(weights["policy"], observation, choose), held.choice)

        return act
