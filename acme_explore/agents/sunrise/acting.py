"""How an ensemble explores. Its note for each step is the bootstrap mask."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from acme_explore.agents.acting import Act, ActionWithExtras
from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.agents.sunrise.masks import sample_mask
from acme_explore.networks.numpy_mlp import Weights, forward
from acme_explore.networks.numpy_policy import sample_action


def upper_bounds(values: np.ndarray, bonus: float) -> np.ndarray:
    """Returns a score for each proposal, from [critics, proposals] values."""
    return values.mean(axis=0) + bonus * values.std(axis=0)


@dataclasses.dataclass(frozen=True)
class EnsembleActorCore:
    """Takes the proposal with the highest upper bound, or follows one member for an episode."""

    settings: SunriseSettings
    weight_names: tuple[str, ...] = ("policy",)

    def begin_episode(self, rng: np.random.Generator) -> Act:
        members, share = self.settings.num_ensemble, self.settings.ber_mean
        leader = rng.integers(members)

        def act(
            weights: Mapping[str, Weights], step: int, observation: np.ndarray
        ) -> ActionWithExtras:
            policy, chosen = weights["policy"], leader
            proposals = sample_action(policy, observation, rng)
            if self.settings.inference_type:
                values = self._values(policy["critics"], observation, proposals)
                chosen = int(upper_bounds(values, self.settings.inference_type).argmax())
            return ActionWithExtras(proposals[chosen], sample_mask(members, share, rng))

        return act

    def _values(self, critics: Weights, observation: np.ndarray, actions: np.ndarray) -> np.ndarray:
        pairs = np.hstack([np.tile(observation, (len(actions), 1)), actions])
        if self.settings.doubts_together:
            return forward(critics, pairs).reshape(-1, len(actions))
        return forward(critics, pairs[:, None, None])[:, :, 0, 0].T
