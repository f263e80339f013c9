"""The discriminator of GAIL and GAIfO, which tells the expert's transitions from the agent's."""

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
    """A classifier with one logit f, where D = sigmoid(f) is the probability of the expert.

    It reads the observation, the next observation with `disc_pairs`, and the action with
    `action_input`. It never reads a transition's reward or mask.
    """

    def __init__(self, settings: DiscriminatorSettings, torso: Torso, action_size: int) -> None:
        self._settings, self._torso, self._adam = settings, torso, Adam(settings.disc_lr)
        self._features = settings.cost_take_dim or torso.size
        if self._features > torso.size:
            raise InputError(
                f"cost_take_dim={self._features} is more than the {torso.size} features. Lower it."
            )
        inputs = self._features + settings.action_input * action_size
        self._head: Mlp | CustomNetwork = tanh_mlp(inputs, (settings.gail_disc_hidden_dim,) * 2, 1)
        if settings.disc_net:
            self._head = CustomNetwork("disc_net", settings.disc_net, inputs)

    def init(self, key: jax.Array) -> TrainState:
        torso_key, head_key = jax.random.split(key)
        params = {"body": self._torso.init(torso_key), "head": self._head.init(head_key)}
        return self._adam.init(params)

    def step(
        self, state: TrainState, expert: Batch, agent: Batch, key: jax.Array
    ) -> tuple[TrainState, Metrics]:
        """Takes one Adam step. With `freeze_reward`, it only computes the metrics."""
        if self._settings.freeze_reward:
            return state, self.loss(state.params, expert, agent, key)[1]
        return self._adam.step(state, lambda params: self.loss(params, expert, agent, key))

    def loss(
        self, params: Params, expert: Batch, agent: Batch, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        """Returns the cross-entropy plus the gradient penalty. The metrics omit the penalty."""
        head = self._head_params(params)
        inputs = [self._inputs(params, batch) for batch in (expert, agent)]
        expert_logit, agent_logit = (self._head(head, x)[..., 0] for x in inputs)
        loss = losses.discriminator_loss(expert_logit=expert_logit, agent_logit=agent_logit)
        accuracy = ((expert_logit > 0).mean() + (agent_logit < 0).mean()) / 2
        metrics = {"discriminator_loss": loss, "discriminator_accuracy": accuracy}
        if weight := self._settings.disc_grad_pen:
            count = min(map(len, inputs))
            mix = jax.random.uniform(key, (count, 1))
            interpolated = mix * inputs[0][:count] + (1 - mix) * inputs[1][:count]
            loss += weight * losses.gradient_penalty(lambda x: self._head(head, x), interpolated)
        return loss, metrics

    def reward(self, params: Params, batch: Batch) -> jax.Array:
        """Returns a reward for each transition, which is higher the more it is like the expert."""
        logit = self._head(self._head_params(params), self._inputs(params, batch))[..., 0]
        return losses.imitation_reward(logit, self._settings.reward_type)

    def _head_params(self, params: Params) -> Params:
        head = params["head"]
        return losses.spectrally_normalized(head) if self._settings.use_spectral_norm else head

    def _inputs(self, params: Params, batch: Batch) -> jax.Array:
        observations = (batch.observation, batch.next_observation)[: 1 + self._settings.disc_pairs]
        features = self._torso(params["body"], *observations)[..., -self._features :]
        if not self._settings.action_input:
            return features
        return jnp.concatenate([features, batch.action], axis=-1)
