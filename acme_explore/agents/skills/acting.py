"""The actor core of the skill methods, which runs one skill or a whole chain of skills."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_explore.agents.core.acting import Act, ActionWithExtras
from acme_explore.agents.skills.networks import bounded_log_std
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.envs.chain import SUBTASK
from acme_explore.networks.numpy_episode import Hierarchy
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.networks.numpy_policy import mean_action


@dataclasses.dataclass(frozen=True)
class SubtaskActorCore:
    """Practises a random subtask in each episode, and runs whole tasks once chaining has begun.

    The extras of each action are the goal that the skill pursued, then the chosen subgoal.

    Attributes:
      action_noise: The standard deviation of the noise on a skill that is practised alone. In a
        chain, the skills act without noise.
      subgoal_noise: The standard deviation of the noise on the mean subgoal. If it is None,
        subgoals are sampled from the subgoal policy's own distribution.
    """

    space: SkillSpace
    action_noise: float
    subgoal_noise: float | None = None
    weight_names: tuple[str, ...] = ("policy",)

    def reset_options(
        self, weights: Mapping[str, Weights], rng: np.random.Generator
    ) -> dict[str, Any] | None:
        """Returns the option that starts a random subtask, or None for a whole task."""
        chain = weights["policy"].get("chain")
        if not chain or chain["is_on"]:
            return None
        return {SUBTASK: int(rng.integers(self.space.count))}

    def begin_episode(self, rng: np.random.Generator) -> Act:
        space, hierarchy = self.space, Hierarchy()

        def sample_subgoal(outputs: np.ndarray) -> np.ndarray:
            mean, raw_log_std = np.split(outputs, 2)
            noise = rng.standard_normal(len(mean))
            if self.subgoal_noise is None:
                return np.tanh(mean + np.exp(bounded_log_std(np, raw_log_std)) * noise)
            return (np.tanh(mean) + self.subgoal_noise * noise).clip(-1, 1)

        def act(
            weights: Mapping[str, Weights], step: int, observation: np.ndarray
        ) -> ActionWithExtras:
            skill, inputs = hierarchy.delegate(weights["policy"], observation, sample_subgoal)
            action = mean_action(skill, inputs)
            if space.count == 1 or space.is_alone(observation):
                action += self.action_noise * rng.standard_normal(len(action))
            subgoal = np.zeros(space.subgoal_size) if hierarchy.choice is None else hierarchy.choice
            goal = inputs[skill["inputs"]["columns"][len(space.state) :]]
            return ActionWithExtras(action.clip(-1, 1), np.append(goal, subgoal))

        return act
