"""SAC's actor and critics, for states and for pixels."""

from collections.abc import Callable

import jax

from acme_explore.agents.sac.config import SacSettings
from acme_explore.errors import InputError
from acme_explore.networks.critics import CriticEnsemble
from acme_explore.networks.distributions import TanhGaussian
from acme_explore.networks.encoder import Encoder
from acme_explore.networks.haiku_functions import HaikuCritics
from acme_explore.networks.mlp import Params
from acme_explore.networks.policy import PixelPolicy, Policy
from acme_explore.replay.batch import Batch
from acme_explore.replay.frame_buffer import FrameLayout
from acme_explore.replay.layouts import Layout

CriticFunction = Callable[[jax.Array, jax.Array], jax.Array]


def make_encoder(settings: SacSettings, layout: FrameLayout) -> Encoder:
    return Encoder(
        layout.pixels, settings.encoder_channels, settings.encoder_features, settings.crop_padding
    )


def _ensemble(
    settings: SacSettings, observation_size: int, action_size: int, critic: CriticFunction | None
) -> CriticEnsemble | HaikuCritics:
    if critic:
        for key in "critic_residual", "critic_dropout":
            if getattr(settings, key):
                raise InputError(f"{key} shapes the built-in critic, and not your own. Remove it.")
        return HaikuCritics(critic, observation_size, action_size, settings.num_qs)
    return CriticEnsemble(
        observation_size + action_size,
        settings.hidden_dims,
        settings.num_qs,
        settings.compute_dtype,
        residual=settings.critic_residual,
        dropout=settings.critic_dropout,
    )


class StateNetworks:
    """An MLP policy and an ensemble of MLP critics."""

    def __init__(
        self,
        settings: SacSettings,
        observation_size: int,
        action_size: int,
        critic: CriticFunction | None = None,
    ) -> None:
        self._policy = Policy(observation_size, settings.hidden_dims, action_size)
        self.init_actor = self._policy.init
        self.q = _ensemble(settings, observation_size, action_size, critic)
        self.init_critics = self.q.init

    def augment(self, batch: Batch, key: jax.Array) -> Batch:
        return batch

    def policy(self, actor: Params, critics: Params, observation: jax.Array) -> TanhGaussian:
        return self._policy(actor, observation)

    def members(self, critics: Params, indices: jax.Array) -> Params:
        return jax.tree.map(lambda array: array[indices], critics)

    def acting_weights(self, actor: Params, critics: Params) -> Params:
        return actor


class PixelNetworks:
    """DrQ's networks, in which the critics share one encoder.

    The actor reads the critics' convolutions, and sends no gradient into them.
    """

    def __init__(
        self, settings: SacSettings, layout: FrameLayout, critic: CriticFunction | None = None
    ) -> None:
        self._encoder = make_encoder(settings, layout)
        self._policy = PixelPolicy(self._encoder, settings.hidden_dims, layout.action_size)
        self._ensemble = _ensemble(settings, self._encoder.output_size, layout.action_size, critic)
        self.init_actor = self._policy.init_head

    def init_critics(self, key: jax.Array) -> Params:
        keys = jax.random.split(key, 3)
        return {
            "convolutions": self._encoder.init_convolutions(keys[0]),
            "projection": self._encoder.init_projection(keys[1]),
            "members": self._ensemble.init(keys[2]),
        }

    def augment(self, batch: Batch, key: jax.Array) -> Batch:
        pairs = zip((batch.observation, batch.next_observation), jax.random.split(key), strict=True)
        observation, successor = (self._encoder.cropped(*pair) for pair in pairs)
        return batch._replace(observation=observation, next_observation=successor)

    def policy(self, actor: Params, critics: Params, observation: jax.Array) -> TanhGaussian:
        return self._policy({**actor, "convolutions": critics["convolutions"]}, observation)

    def q(
        self, critics: Params, observation: jax.Array, action: jax.Array, key: jax.Array
    ) -> jax.Array:
        features = self._encoder.convolve(critics["convolutions"], observation)
        encoded = self._encoder.project(critics["projection"], features)
        return self._ensemble(critics["members"], encoded, action, key)

    def members(self, critics: Params, indices: jax.Array) -> Params:
        return {
            **critics,
            "members": jax.tree.map(lambda array: array[indices], critics["members"]),
        }

    def acting_weights(self, actor: Params, critics: Params) -> Params:
        return self._policy.inference_params({**actor, "convolutions": critics["convolutions"]})


def make_networks(
    settings: SacSettings, layout: Layout, critic: CriticFunction | None = None
) -> StateNetworks | PixelNetworks:
    if isinstance(layout, FrameLayout):
        return PixelNetworks(settings, layout, critic)
    return StateNetworks(settings, *layout, critic)
