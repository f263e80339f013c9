"""Tells the expert's rows from the agent's, and pays the agent for being mistaken."""

import jax
import jax.numpy as jnp

from acme_explore.agents.imitation import losses
from acme_explore.agents.imitation.config import DiscriminatorSettings
from acme_explore.agents.imitation.networks import CustomNetwork, tanh_mlp
from acme_explore.errors import InputError
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.networks.torsos import Torso
from acme_explore.replay.batch import Batch


class Discriminator:
    """Never reads a row's reward or mask, and its action only with `action_input`."""

    def __init__(self, settings: DiscriminatorSettings, body: Torso, action_size: int) -> None:
        self._settings, self._body, self._adam = settings, body, Adam(settings.disc_lr)
        self._features = settings.cost_take_dim or body.size
        if self._features > body.size:
            raise InputError(
                f"cost_take_dim={self._features} is more than the {body.size} features. Lower it."
            )
        inputs = self._features + settings.action_input * action_size
        self._head: Mlp | CustomNetwork = tanh_mlp(inputs, (settings.gail_disc_hidden_dim,) * 2, 1)
        if settings.disc_net:
            self._head = CustomNetwork("disc_net", settings.disc_net, inputs)

    def init(self, key: jax.Array) -> TrainState:
        body_key, head_key = jax.random.split(key)
        return self._adam.init(
            {"body": self._body.init(body_key), "head": self._head.init(head_key)}
        )

    def step(
        self, state: TrainState, expert: Batch, agent: Batch, key: jax.Array
    ) -> tuple[TrainState, Metrics]:
        if self._settings.freeze_reward:
            return state, self.loss(state.params, expert, agent, key)[1]
        return self._adam.step(state, lambda params: self.loss(params, expert, agent, key))

    def loss(
        self, params: Params, expert: Batch, agent: Batch, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        head, inputs = self._head_params(params), [self._inputs(params, r) for r in (expert, agent)]
        of_expert, of_agent = (self._head(head, x)[..., 0] for x in inputs)
        value = losses.discriminator_loss(expert_logit=of_expert, agent_logit=of_agent)
        accuracy = ((of_expert > 0).mean() + (of_agent < 0).mean()) / 2
        metrics = {"discriminator_loss": value, "discriminator_accuracy": accuracy}
        if weight := self._settings.disc_grad_pen:
            count = min(map(len, inputs))
            share = jax.random.uniform(key, (count, 1))
            between = share * inputs[0][:count] + (1 - share) * inputs[1][:count]
            value += weight * losses.gradient_penalty(lambda x: self._head(head, x), between)
        return value, metrics

    def reward(self, params: Params, rows: Batch) -> jax.Array:
        logit = self._head(self._head_params(params), self._inputs(params, rows))[..., 0]
        return losses.imitation_reward(logit, self._settings.reward_type)

    def _head_params(self, params: Params) -> Params:
        head = params["head"]
        return losses.spectrally_normalized(head) if self._settings.use_spectral_norm else head

    def _inputs(self, params: Params, rows: Batch) -> jax.Array:
        seen = (rows.observation, rows.next_observation)[: 1 + self._settings.disc_pairs]
        features = self._body(params["body"], *seen)[..., -self._features :]
        if not self._settings.action_input:
            return features
        return jnp.concatenate([features, rows.action], axis=-1)
