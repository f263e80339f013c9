"""Learned density models of achieved goals. They train in JAX, and actors run them in NumPy."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.numpy_mlp import Weights, forward
from acme_explore.networks.optimizers import Adam, Metrics, Optimizer, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.samplers import Sampler, UniformSampler

_WIDTH, _COUPLINGS = 256, 6

Network = Callable[[Any, Any], Any]  # From weights and inputs to outputs.


def rnd_log_density(weights: Weights, goals: Any, network: Network = forward) -> Any:
    """Returns minus the predictor's error on [..., size] goals, as a proxy for a log-density."""
    error = network(weights["predictor"], goals) - network(weights["frozen"], goals)
    return -(error**2).mean(axis=-1)


def flow_log_density(weights: Weights, goals: Any, network: Network = forward, xp: Any = np) -> Any:
    """Returns RealNVP's [...] log-densities of [..., size] goals, in the standardised space."""
    x, size, log_det = (goals - weights["mean"]) / weights["scale"], goals.shape[-1], 0.0
    for index in range(_COUPLINGS):
        coupling_mask = ((np.arange(size) < size // 2) == index % 2).astype(np.float32)
        outputs = network(weights["couplings"][str(index)], x * (1 - coupling_mask))
        log_scale = coupling_mask * xp.tanh(outputs[..., :size])
        x = x * xp.exp(log_scale) + coupling_mask * outputs[..., size:]
        log_det += log_scale.sum(axis=-1)
    return log_det - 0.5 * (x**2).sum(axis=-1) - size / 2 * math.log(2 * math.pi)


class DensityState(NamedTuple):
    """`rest` holds what is not trained: RND's frozen network, or the flow's input moments."""

    trained: TrainState
    rest: Params


class RndDensity:
    """Random network distillation (Burda et al., 2019) as a density model of achieved goals.

    Unlike ExPLORe's `Rnd`, it reads raw goals and not states and actions, trains by SGD on uniform
    batches from replay, and adds nothing to the reward. Its error only ranks goal candidates.
    """

    name = "rnd"

    def __init__(self, settings: GoalSettings, space: GoalSpace, layout: TransitionLayout) -> None:
        self.sampler: Sampler = UniformSampler(layout, 1, 256)
        self.every = settings.optimize_every
        self._columns, self._mlp = space.achieved, Mlp(space.size, (_WIDTH,), _WIDTH)
        self._sgd = Optimizer(optax.chain(optax.add_decayed_weights(1e-5), optax.sgd(0.1)))

    def init(self, key: jax.Array) -> DensityState:
        predictor, frozen = map(self._mlp.init, jax.random.split(key))
        return DensityState(self._sgd.init(predictor), {"frozen": frozen})

    def update(
        self, state: DensityState, batch: Batch, key: jax.Array
    ) -> tuple[DensityState, Metrics]:
        def loss(predictor: Params) -> tuple[jax.Array, Metrics]:
            goals = batch.next_observation[0][:, self._columns]
            weights = {"predictor": predictor, **state.rest}
            value = -rnd_log_density(weights, goals, self._mlp).mean()
            return value, {"rnd_loss": value}

        predictor, metrics = self._sgd.step(state.trained, loss)
        return DensityState(predictor, state.rest), metrics

    def weights(self, state: DensityState) -> Params:
        return {"predictor": state.trained.params, **state.rest}


class FlowDensity:
    """RealNVP (Dinh, Sohl-Dickstein and Bengio, 2017), fitted to achieved goals.

    Each update standardises the goals by the moments of its own batch.
    """

    name = "flow"

    def __init__(self, settings: GoalSettings, space: GoalSpace, layout: TransitionLayout) -> None:
        self.sampler: Sampler = UniformSampler(layout, 1, 1000)
        self.every = 2 * settings.optimize_every
        self._columns, self._adam = space.achieved, Adam(1e-3)
        self._mlp = Mlp(space.size, (_WIDTH, _WIDTH), 2 * space.size, activation="leaky_relu")

    def init(self, key: jax.Array) -> DensityState:
        keys, ones = jax.random.split(key, _COUPLINGS), jnp.ones(len(self._columns))
        couplings = {str(index): self._mlp.init(key) for index, key in enumerate(keys)}
        return DensityState(self._adam.init(couplings), {"mean": 0 * ones, "scale": ones})

    def update(
        self, state: DensityState, batch: Batch, key: jax.Array
    ) -> tuple[DensityState, Metrics]:
        goals = batch.next_observation[0][:, self._columns]
        moments = {"mean": goals.mean(axis=0), "scale": goals.std(axis=0) + 1e-4}

        def loss(couplings: Params) -> tuple[jax.Array, Metrics]:
            weights = {"couplings": couplings, **moments}
            value = -flow_log_density(weights, goals, self._mlp, jnp).mean()
            return value, {"flow_loss": value}

        couplings, metrics = self._adam.step(state.trained, loss)
        return DensityState(couplings, moments), metrics

    def weights(self, state: DensityState) -> Params:
        params = state.trained.params
        couplings = {name: self._mlp.inference_params(each) for name, each in params.items()}
        return {"couplings": couplings, **state.rest}
