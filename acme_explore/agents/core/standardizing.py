"""Standardizes the observations of a batch, and wraps a model so that its networks see those.

In a maze the position is ten times as large as the joint angles. A small network then learns a gait
slowly, and worst of all far from the origin. The labelers are not wrapped, since it is the size of
the position that makes RND's bonus a bonus for new places.
"""

import types
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.agents.core.spec import Model, State
from acme_explore.errors import InputError
from acme_explore.networks.mlp import Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.numpy_policy import standardized
from acme_explore.networks.optimizers import Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.layouts import Layout

_LARGEST = 1e18  # Its square still fits in float32.
_MIN_STD = 1e-2  # A value that has not varied yet must not be magnified without bound once it does.


def unit_scales(size: int) -> Params:
    """Returns scales that change nothing, for use until the prior data has been measured.

    `travel` is the change of an observation over one transition.
    """
    return {"mean": jnp.zeros(size), "std": jnp.ones(size), "travel": jnp.ones(size)}


def standardized_batch(scales: Params, batch: Batch) -> Batch:
    return batch._replace(
        observation=standardized(MATH, scales, batch.observation),
        next_observation=standardized(MATH, scales, batch.next_observation),
    )


def _arcsinh(x: jax.Array) -> jax.Array:
    """XLA's own arcsinh calls log1p, which is not vectorised on a CPU and takes twice as long."""
    size = jnp.minimum(jnp.abs(x), _LARGEST)
    return jnp.copysign(jnp.log(size + jnp.sqrt(size * size + 1)), x)


MATH = types.SimpleNamespace(arcsinh=_arcsinh, concatenate=jnp.concatenate)


class StandardizingState(NamedTuple):
    model: State
    moments: RunningMeanStd


class Standardizing:
    """Keeps the running moments of a model's batches, and standardizes each batch for it.

    The moments travel with the model's weights, as `scales`, so that the actors do the same.
    """

    def __init__(self, model: Model, layout: Layout) -> None:
        if not isinstance(layout, TransitionLayout):
            raise InputError("standardize_observations is for vectors. Remove it with pixels=true.")
        self.name, self._size = model.name, layout.observation_size
        self._model: Any = model

    def init(self, key: jax.Array) -> StandardizingState:
        return StandardizingState(self._model.init(key), RunningMeanStd.init(self._size))

    def update(
        self, state: StandardizingState, batch: Any, key: jax.Array
    ) -> tuple[StandardizingState, Metrics]:
        """Takes a [minibatches, B] batch. The first minibatch updates the moments."""
        moments = state.moments.updated(batch.observation[0])
        model, metrics = self._model.update(
            state.model, standardized_batch(scales_of(moments), batch), key
        )
        return StandardizingState(model, moments), metrics

    def weights(self, state: StandardizingState) -> Params:
        return {**self._model.weights(state.model), "scales": scales_of(state.moments)}

    def critic_updates(self, state: StandardizingState) -> jax.Array:
        """Makes the wrapper of an update rule an update rule too."""
        return self._model.critic_updates(state.model)


def scales_of(moments: RunningMeanStd) -> Params:
    return {"mean": moments.mean, "std": jnp.maximum(jnp.sqrt(moments.variance), _MIN_STD)}
