"""A reward model that judges a row by the state in which it arrives."""

from typing import NamedTuple

import jax

from acme_explore.labelers.reward_model import RewardModel, RewardModelState
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizing import Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.samplers import Sampler
from acme_explore.replay.scales import standardized_rows, unit_scales


class ArrivalState(NamedTuple):
    model: RewardModelState
    scales: Params


class ArrivalModel:
    """Shows `model` the standardized next observation, and trains it on what `sampler` draws."""

    name, table = RewardModel.name, RewardModel.table

    def __init__(self, model: RewardModel, sampler: Sampler, observation_size: int) -> None:
        self.sampler, self.start_step = sampler, model.start_step
        self._model, self._size = model, observation_size

    def init(self, key: jax.Array) -> ArrivalState:
        return ArrivalState(self._model.init(key), unit_scales(self._size))

    def adopt(self, state: ArrivalState, weights: Params) -> ArrivalState:
        return state._replace(scales=weights["scales"])

    def update(
        self, state: ArrivalState, batch: Batch, key: jax.Array
    ) -> tuple[ArrivalState, Metrics]:
        model, metrics = self._model.update(state.model, _arrivals(state.scales, batch), key)
        return state._replace(model=model), metrics

    def weights(self, state: ArrivalState) -> Params:
        return {"model": self._model.weights(state.model), "scales": state.scales}

    def label(self, weights: Params, batch: Batch) -> Batch:
        labeled = self._model.label(weights["model"], _arrivals(weights["scales"], batch))
        return batch._replace(reward=labeled.reward, mask=labeled.mask)


def _arrivals(scales: Params, batch: Batch) -> Batch:
    return batch._replace(observation=standardized_rows(scales, batch).next_observation)
