"""SUPE's two models: the auto-encoder that learns skills, and the SAC that chooses them."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.core.spec import Model
from acme_explore.agents.core.standardizing import (
    Standardizing,
    StandardizingState,
    scales_of,
    standardized_batch,
)
from acme_explore.agents.sac.learning import Sac, SacState
from acme_explore.agents.supe.config import AutoencoderSettings
from acme_explore.agents.supe.losses import skill_loss
from acme_explore.agents.supe.networks import SkillNetworks
from acme_explore.networks.mlp import Params
from acme_explore.networks.numpy_policy import standardized
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView, TransitionLayout
from acme_explore.replay.samplers import Inputs


class Windows(NamedTuple):
    """[B, H] consecutive transitions, and [B] flags for the windows that lie within one episode."""

    steps: Batch
    is_whole: jax.Array


@dataclasses.dataclass(frozen=True)
class WindowSampler:
    """Samples `size` windows of `horizon` steps, which start at uniformly random transitions."""

    layout: TransitionLayout
    size: int
    horizon: int

    def __call__(
        self, buffer: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs
    ) -> Windows:
        assert buffer.remaining is not None
        starts = jax.random.randint(key, (self.size,), 0, buffer.size)
        slots = jnp.minimum(starts[:, None] + jnp.arange(self.horizon), buffer.size - 1)
        steps = self.layout.gather(buffer, slots)
        return Windows(steps, buffer.remaining[starts] >= self.horizon - 1)


class Autoencoder:
    """Learns skills from windows of prior data, as a variational auto-encoder of their actions."""

    name = "skills"

    def __init__(
        self, settings: AutoencoderSettings, layout: TransitionLayout, horizon: int
    ) -> None:
        self.size = settings.skill_dim
        encoder_dims = settings.vae_encoder_dims or settings.vae_hidden_dims
        self._networks = SkillNetworks(layout, settings.vae_hidden_dims, encoder_dims, self.size)
        self._adam = Adam(settings.vae_learning_rate)
        self._kl_coef, self._horizon = settings.kl_coef, horizon

    def init(self, key: jax.Array) -> TrainState:
        return self._adam.init(self._networks.init(key))

    def update(
        self, state: TrainState, windows: Windows, key: jax.Array
    ) -> tuple[TrainState, Metrics]:
        observation, action = windows.steps.observation, windows.steps.action

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            posterior = self._networks.encoder(params, observation, action)
            noise = jax.random.normal(key, posterior.mean.shape)
            skill = posterior.mean + jnp.exp(posterior.log_std) * noise
            return skill_loss(
                decoded=self._networks.decoder(params, observation, skill),
                posterior=posterior,
                prior=self._networks.prior(params, observation[:, 0]),
                action=action,
                is_whole=windows.is_whole,
                kl_coef=self._kl_coef,
            )

        return self._adam.step(state, loss)

    def weights(self, state: TrainState) -> Params:
        return {**state.params, "horizon": np.int32(self._horizon)}

    def encode(self, weights: Params, observation: jax.Array, action: jax.Array) -> jax.Array:
        """Returns the [B, size] high-level actions, tanh(posterior mean), of [B, H] windows."""
        return jnp.tanh(self._networks.encoder(weights, observation, action).mean)


class StandardizingAutoencoder(Standardizing):
    """The auto-encoder on standardized observations. `HighLevelSac` then uses the same scales."""

    def update(
        self, state: StandardizingState, windows: Windows, key: jax.Array
    ) -> tuple[StandardizingState, Metrics]:
        moments = state.moments.updated(windows.steps.observation[:, 0])
        steps = standardized_batch(scales_of(moments), windows.steps)
        model, metrics = self._model.update(state.model, windows._replace(steps=steps), key)
        return StandardizingState(model, moments), metrics

    def encode(self, weights: Params, observation: jax.Array, action: jax.Array) -> jax.Array:
        observation = standardized(jnp, weights["scales"], observation)
        return self._model.encode(weights, observation, action)


class HighLevelState(NamedTuple):
    sac: SacState
    skills: Params


class HighLevelSac:
    """SAC over skills. Its weights include the frozen skills, which the actors need.

    If the skills' weights hold `scales`, SAC sees observations that are standardized by them.
    """

    name = Sac.name

    def __init__(self, sac: Sac, skills: Model) -> None:
        self._sac, self._skills = sac, skills

    def init(self, key: jax.Array) -> HighLevelState:
        untrained = self._skills.weights(self._skills.init(key))
        return self.load_pretrained(HighLevelState(self._sac.init(key), {}), untrained)

    def load_pretrained(self, state: HighLevelState, weights: Params) -> HighLevelState:
        skills = {name: value for name, value in weights.items() if name != "encoder"}
        return state._replace(skills=skills)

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
