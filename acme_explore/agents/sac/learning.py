"""The SAC update as RLPD runs it: many critic steps, then one for the actor and the temperature.

It differs from the original SAC in its ensemble of critics with LayerNorm, of which a random subset
gives each target, and in its high ratio of critic updates to environment steps.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from acme_explore.agents.core.losses import td_target, temperature_loss
from acme_explore.agents.sac import losses
from acme_explore.agents.sac.config import SacSettings
from acme_explore.agents.sac.networks import CriticFunction, make_networks
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import (
    Adam,
    Metrics,
    OptimizerChoice,
    TrainState,
    make_optimizer,
)
from acme_explore.replay.batch import Batch
from acme_explore.replay.layouts import Layout

_AUGMENTATION, _DROPOUT = 2, 3  # Folded into a key. The two keys of a split are 0 and 1.


class SacState(NamedTuple):
    actor: TrainState
    critics: TrainState
    target_critics: Params
    log_temperature: TrainState
    critic_updates: jax.Array
    average_actor: Params = {}  # Kept only if `policy_tau` is below 1.


class Sac:
    """The update rule of ExPLORe, which takes [utd_ratio, B] batches.

    Args:
      prior_batch_size: How many transitions at the start of each minibatch are prior data. Only
        the cloning loss, `bc_coeff`, needs to know.
      critic: A Haiku function from [B, size] observations and actions to [B] values, in place of
        RLPD's MLP. The ensemble has `num_qs` copies of it.
      optimizer: Replaces Adam for the actor and the critics. The temperature keeps Adam.
    """

    name = "policy"

    def __init__(
        self,
        settings: SacSettings,
        layout: Layout,
        prior_batch_size: int = 0,
        *,
        critic: CriticFunction | None = None,
        optimizer: OptimizerChoice = None,
    ) -> None:
        self._settings = settings
        self._prior_batch_size = prior_batch_size
        self._networks = make_networks(settings, layout, critic)
        rate = settings.learning_rate
        self._actor_optimizer = make_optimizer(optimizer, rate)
        self._critic_optimizer = make_optimizer(optimizer, rate, settings.critic_weight_decay)
        self._temperature_optimizer = Adam(rate)
        self._target_entropy = (
            -layout.action_size / 2 if settings.target_entropy is None else settings.target_entropy
        )

    def init(self, key: jax.Array) -> SacState:
        actor_key, critic_key = jax.random.split(key)
        critics = self._networks.init_critics(critic_key)
        actor = self._networks.init_actor(actor_key)
        return SacState(
            actor=self._actor_optimizer.init(actor),
            critics=self._critic_optimizer.init(critics),
            target_critics=critics,
            log_temperature=self._temperature_optimizer.init(
                jnp.float32(math.log(self._settings.init_temperature))
            ),
            critic_updates=jnp.zeros((), jnp.uint32),
            average_actor=actor if self._settings.policy_tau < 1 else {},
        )

    def update(self, state: SacState, batch: Batch, key: jax.Array) -> tuple[SacState, Metrics]:
        critic_key, actor_key = jax.random.split(key)
        batch = self._networks.augment(batch, jax.random.fold_in(key, _AUGMENTATION))
        state, critic_metrics = self._update_critics(state, batch, critic_key)
        last_minibatch = jax.tree.map(lambda column: column[-1], batch)
        state, actor_metrics = self._update_actor(state, last_minibatch, actor_key)
        log_temperature, temperature_metrics = self._temperature_optimizer.step(
            state.log_temperature,
            lambda log_temperature: temperature_loss(
                log_temperature=log_temperature,
                entropy=actor_metrics["entropy"],
                target_entropy=self._target_entropy,
            ),
        )
        metrics = {**critic_metrics, **actor_metrics, **temperature_metrics}
        return state._replace(log_temperature=log_temperature), metrics

    def weights(self, state: SacState) -> Params:
        """Returns the weights that act: the actor's Polyak average, if one is kept.

        With a sparse reward, one action hardly changes the value of a state far from the goal. The
        actor's gradient there is mostly noise, which the average removes.
        """
        actor = state.average_actor or state.actor.params
        return self._networks.acting_weights(actor, state.critics.params)

    def critic_updates(self, state: SacState) -> jax.Array:
        return state.critic_updates

    def _update_critics(
        self, state: SacState, batch: Batch, key: jax.Array
    ) -> tuple[SacState, Metrics]:
        settings, networks = self._settings, self._networks
        action_key, members_key = jax.random.split(key)
        dropout_key = jax.random.fold_in(key, _DROPOUT)
        # The actor does not change during the critic steps, so all next actions are computed once.
        next_policy = networks.policy(
            state.actor.params, state.critics.params, batch.next_observation
        )
        next_actions, next_log_probs = next_policy.sample(action_key)
        members = sample_members(
            members_key, len(batch.reward), settings.num_qs, settings.num_min_qs
        )
        entropy_weight = jnp.exp(state.log_temperature.params) if settings.backup_entropy else 0.0

        def step(carry: tuple, inputs: tuple) -> tuple[tuple, Metrics]:
            critics, targets, updates = carry
            minibatch, next_action, next_log_prob, indices = inputs
            uses_all = settings.num_min_qs == settings.num_qs  # Selecting would only reorder them.
            subset = targets if uses_all else networks.members(targets, indices)
            target_key, online_key = jax.random.split(jax.random.fold_in(dropout_key, updates))
            target = td_target(
                reward=minibatch.reward,
                mask=minibatch.mask,
                next_q=networks.q(subset, minibatch.next_observation, next_action, target_key),
                next_log_prob=next_log_prob,
                discount=settings.discount,
                entropy_weight=entropy_weight,
            )
            critics, metrics = self._critic_optimizer.step(
                critics,
                lambda params: losses.critic_loss(
                    q=networks.q(params, minibatch.observation, minibatch.action, online_key),
                    target=target,
                ),
            )
            targets = optax.incremental_update(critics.params, targets, settings.tau)
            return (critics, targets, updates + 1), metrics

        (critics, targets, updates), metrics = jax.lax.scan(
            step,
            (state.critics, state.target_critics, state.critic_updates),
            (batch, next_actions, next_log_probs, members),
        )
        state = state._replace(critics=critics, target_critics=targets, critic_updates=updates)
        return state, jax.tree.map(jnp.mean, metrics)

    def _update_actor(
        self, state: SacState, minibatch: Batch, key: jax.Array
    ) -> tuple[SacState, Metrics]:
        critics, dropout_key = state.critics.params, jax.random.fold_in(key, _DROPOUT)

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            policy = self._networks.policy(params, critics, minibatch.observation)
            action, log_prob = policy.sample(key)
            value, metrics = losses.actor_loss(
                q=self._networks.q(critics, minibatch.observation, action, dropout_key),
                log_prob=log_prob,
                temperature=jnp.exp(state.log_temperature.params),
            )
            if self._settings.bc_coeff:
                metrics["bc_loss"] = -policy.log_prob(minibatch.action)[
                    : self._prior_batch_size
                ].mean()
                # As in ExPLORe, online transitions count as zeros in the minibatch's mean.
                prior_share = self._prior_batch_size / len(minibatch.action)
                value += self._settings.bc_coeff * prior_share * metrics["bc_loss"]
            return value, metrics

        actor, metrics = self._actor_optimizer.step(state.actor, loss)
        average = state.average_actor and optax.incremental_update(
            actor.params, state.average_actor, self._settings.policy_tau
        )
        return state._replace(actor=actor, average_actor=average), metrics


def sample_members(key: jax.Array, minibatches: int, num_qs: int, num_min_qs: int) -> jax.Array:
    """Returns [minibatches, num_min_qs] indices of critics, sampled without replacement."""
    return jnp.argsort(jax.random.uniform(key, (minibatches, num_qs)))[:, :num_min_qs]
