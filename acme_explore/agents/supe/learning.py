"""Learns skills: a variational auto-encoder of short windows of prior data.

SAC as the chooser of skills, which it carries to the actors unchanged.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.interfaces import Model
from acme_explore.agents.sac.learning import Sac, SacState
from acme_explore.agents.supe.config import AutoencoderSettings
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView, TransitionLayout
from acme_explore.replay.scales import standardized_batch

_LOG_STD_RANGE = (-5.0, 2.0)  # Actions that a controller saturates would drive it down for ever.


class Windows(NamedTuple):
    """[B, H] steps, and for each window whether it lies within one episode."""

    steps: Batch
    is_whole: jax.Array


@dataclasses.dataclass(frozen=True)
class WindowSampler:
    layout: TransitionLayout
    size: int
    horizon: int

    def __call__(self, rows: BufferView, step: jax.Array, key: jax.Array) -> Windows:
        assert rows.remaining is not None
        starts = jax.random.randint(key, (self.size,), 0, rows.size)
        slots = jnp.minimum(starts[:, None] + jnp.arange(self.horizon), rows.size - 1)
        return Windows(self.layout.gather(rows, slots), rows.remaining[starts] >= self.horizon - 1)


class Gaussian(NamedTuple):
    mean: jax.Array
    log_std: jax.Array

    @classmethod
    def of(cls, outputs: jax.Array) -> "Gaussian":
        mean, log_std = jnp.split(outputs, 2, axis=-1)
        return cls(mean, jnp.clip(log_std, *_LOG_STD_RANGE))

    def log_prob(self, x: jax.Array) -> jax.Array:
        noise = (x - self.mean) * jnp.exp(-self.log_std)
        return (-0.5 * noise**2 - self.log_std - 0.5 * math.log(2 * math.pi)).sum(axis=-1)

    def divergence_from(self, other: "Gaussian") -> jax.Array:
        spread = jnp.exp(2 * self.log_std) + (self.mean - other.mean) ** 2
        each = other.log_std - self.log_std + 0.5 * (spread * jnp.exp(-2 * other.log_std) - 1)
        return each.sum(axis=-1)


def skill_loss(
    *, decoded: Gaussian, posterior: Gaussian, prior: Gaussian, windows: Windows, kl_coef: float
) -> tuple[jax.Array, Metrics]:
    """`decoded` is of [B, H] actions, and the others of [B] skills."""
    share = windows.is_whole / jnp.maximum(windows.is_whole.sum(), 1)
    action_loss = -share @ decoded.log_prob(windows.steps.action).mean(axis=1)
    divergence = share @ posterior.divergence_from(prior)
    return action_loss + kl_coef * divergence, {"action_loss": action_loss, "kl": divergence}


def _encoder(sizes: Sequence[int], outputs: int) -> hk.Transformed:
    def encode(x: jax.Array) -> jax.Array:
        for size in sizes:
            passes = []
            for backwards in False, True:
                core = hk.GRU(size)
                start = core.initial_state(len(x))
                passes.append(hk.dynamic_unroll(core, x, start, False, reverse=backwards))
            x = jnp.concatenate([every_state for every_state, _ in passes], axis=-1)
        return hk.Linear(outputs)(jnp.concatenate([last for _, last in passes], axis=-1))

    return hk.transform(encode)


class Autoencoder:
    """The encoder q(z | window), the prior p(z | first state) and the decoder pi(a | s, z)."""

    name = "skills"

    def __init__(
        self, settings: AutoencoderSettings, layout: TransitionLayout, horizon: int
    ) -> None:
        sizes, self.size = settings.vae_hidden_dims, settings.skill_dim
        self._encoder = _encoder(sizes, 2 * self.size)
        self._prior = Mlp(layout.observation_size, sizes, 2 * self.size)
        self._decoder = Mlp(layout.observation_size + self.size, sizes, 2 * layout.action_size)
        self._adam = Adam(settings.vae_learning_rate)
        self._kl_coef, self._horizon, self._layout = settings.kl_coef, horizon, layout

    def init(self, key: jax.Array) -> TrainState:
        keys = jax.random.split(key, 3)
        params = {
            "encoder": self._encoder.init(keys[0], jnp.zeros((1, 1, sum(self._layout)))),
            "skill_prior": self._prior.init(keys[1]),
            "decoder": self._decoder.init(keys[2]),
        }
        return self._adam.init(params)

    def update(
        self, state: TrainState, windows: Windows, key: jax.Array
    ) -> tuple[TrainState, Metrics]:
        observation = windows.steps.observation

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            posterior = self._posterior(params, observation, windows.steps.action)
            noise = jax.random.normal(key, posterior.mean.shape)
            skill = posterior.mean + jnp.exp(posterior.log_std) * noise
            each_step = jnp.repeat(skill[:, None], self._horizon, axis=1)
            return skill_loss(
                decoded=Gaussian.of(self._decoder(params["decoder"], observation, each_step)),
                posterior=posterior,
                prior=Gaussian.of(self._prior(params["skill_prior"], observation[:, 0])),
                windows=windows,
                kl_coef=self._kl_coef,
            )

        return self._adam.step(state, loss)

    def weights(self, state: TrainState) -> Params:
        return {**state.params, "horizon": np.int32(self._horizon)}

    def encode(self, weights: Params, observation: jax.Array, action: jax.Array) -> jax.Array:
        """Returns the [B] choices that stand for [B, H] windows."""
        return jnp.tanh(self._posterior(weights, observation, action).mean)

    def _posterior(self, params: Params, observation: jax.Array, action: jax.Array) -> Gaussian:
        steps = jnp.concatenate([observation, action], axis=-1)
        return Gaussian.of(self._encoder.apply(params["encoder"], None, steps))


class HighLevelState(NamedTuple):
    sac: SacState
    skills: Params


class HighLevelSac:
    """It reads observations as the skills do, through their `scales` if they have any."""

    name = Sac.name

    def __init__(self, sac: Sac, skills: Model) -> None:
        self._sac, self._skills = sac, skills

    def init(self, key: jax.Array) -> HighLevelState:
        untrained = self._skills.weights(self._skills.init(key))
        return self.load_pretrained(HighLevelState(self._sac.init(key), {}), untrained)

    def load_pretrained(self, state: HighLevelState, weights: Params) -> HighLevelState:
        return state._replace(skills={k: part for k, part in weights.items() if k != "encoder"})

    def update(
        self, state: HighLevelState, batch: Batch, key: jax.Array
    ) -> tuple[HighLevelState, Metrics]:
        if "scales" in state.skills:
            batch = standardized_batch(state.skills["scales"], batch)
        sac, metrics = self._sac.update(state.sac, batch, key)
        return state._replace(sac=sac), metrics

    def weights(self, state: HighLevelState) -> Params:
        return {**self._sac.weights(state.sac), **state.skills}

    def critic_updates(self, state: HighLevelState) -> jax.Array:
        return self._sac.critic_updates(state.sac)
