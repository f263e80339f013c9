"""SUNRISE's exploration: upper confidence bounds (UCB), or one member for each episode."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from acme_explore.agents.core.acting import Act, ActionWithExtras
from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.agents.sunrise.masks import sample_mask
from acme_explore.networks.numpy_mlp import Weights, forward
from acme_explore.networks.numpy_policy import sample_action


@dataclasses.dataclass(frozen=True)
class EnsembleActorCore:
    """Samples an action from every member, and takes one of these proposals.

    If `inference_type` is above 0, it takes the proposal with the highest UCB. Otherwise it follows
    one random member for the whole episode. A step's extras are its bootstrap mask.
    """

    settings: SunriseSettings
    weight_names: tuple[str, ...] = ("policy",)

    def begin_episode(self, rng: np.random.Generator) -> Act:
        members, probability = self.settings.num_ensemble, self.settings.ber_mean
        episode_member = rng.integers(members)

        def act(
            weights: Mapping[str, Weights], step: int, observation: np.ndarray
        ) -> ActionWithExtras:
            policy, chosen = weights["policy"], episode_member
            proposals = sample_action(policy, observation, rng)
            if self.settings.inference_type:
                values = self._values(policy["critics"], observation, proposals)
                chosen = int(upper_bounds(values, self.settings.inference_type).argmax())
            return ActionWithExtras(proposals[chosen], sample_mask(members, probability, rng))

        return act

    def _values(self, critics: Weights, observation: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Returns [critics, N] values of the proposals: by all critics, or each by its own two."""
        pairs = np.hstack([np.tile(observation, (len(actions), 1)), actions])
        if self.settings.pools_critics:
            return forward(critics, pairs).reshape(-1, len(actions))
        return forward(critics, pairs[:, None, None])[:, :, 0, 0].T


def upper_bounds(values: np.ndarray, std_weight: float) -> np.ndarray:
    """Returns the UCB, mean Q + lambda std Q, of each proposal in [critics, proposals] values."""
    return values.mean(axis=0) + std_weight * values.std(axis=0)
