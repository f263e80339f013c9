"""Practises one subtask at a time with noise, and later has the chain choose subgoals."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_explore.agents.acting import Act, ActionWithExtras
from acme_explore.agents.skills.losses import bounded_log_std
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.envs.chain import SUBTASK
from acme_explore.networks.numpy_episode import Hierarchy
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.networks.numpy_policy import mean_action


@dataclasses.dataclass(frozen=True)
class SubtaskActorCore:
    """Without `choice_noise`, the chain's choices are samples of its own distribution."""

    space: SkillSpace
    action_noise: float
    choice_noise: float | None = None
    weight_names: tuple[str, ...] = ("policy",)

    def reset_options(
        self, weights: Mapping[str, Weights], rng: np.random.Generator
    ) -> dict[str, Any] | None:
        chain = weights["policy"].get("chain")
        if not chain or chain["is_on"]:
            return None
        return {SUBTASK: int(rng.integers(self.space.count))}

    def begin_episode(self, rng: np.random.Generator) -> Act:
        space, hierarchy = self.space, Hierarchy()

        def choose(values: np.ndarray) -> np.ndarray:
            mean, raw = np.split(values, 2)
            noise = rng.standard_normal(len(mean))
            if self.choice_noise is None:
                return np.tanh(mean + np.exp(bounded_log_std(np, raw)) * noise)
            return (np.tanh(mean) + self.choice_noise * noise).clip(-1, 1)

        def act(
            weights: Mapping[str, Weights], step: int, observation: np.ndarray
        ) -> ActionWithExtras:
            skill, seen = hierarchy.delegate(weights["policy"], observation, choose)
            action = mean_action(skill, seen)
            if space.count == 1 or space.is_alone(observation):
                action += self.action_noise * rng.standard_normal(len(action))
            choice = np.zeros(space.choice_size) if hierarchy.choice is None else hierarchy.choice
            goal = seen[skill["inputs"]["columns"][len(space.state) :]]
            return ActionWithExtras(action.clip(-1, 1), np.append(goal, choice))

        return act
