"""The update that one environment step earns: many critic steps, then one for the actor."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from acme_explore.agents.sac import losses
from acme_explore.agents.sac.config import SacSettings
from acme_explore.agents.sac.networks import make_networks
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.layouts import Layout

_AUGMENTATION, _DROPOUT = 2, 3  # Random streams beside the two that a split gives.


class SacState(NamedTuple):
    actor: TrainState
    critics: TrainState
    target_critics: Params
    log_temperature: TrainState
    critic_updates: jax.Array


class Sac:
    """Expects [utd_ratio, B] batches. The first `prior_rows` of each minibatch are prior data."""

    name = "policy"

    def __init__(self, settings: SacSettings, layout: Layout, prior_batch_size: int) -> None:
        self._settings = settings
        self._prior_batch_size = prior_batch_size
        self._networks = make_networks(settings, layout)
        self._adam = Adam(settings.learning_rate)
        self._critics_adam = Adam(settings.learning_rate, settings.critic_weight_decay)
        self._target_entropy = (
            -layout.action_size / 2 if settings.target_entropy is None else settings.target_entropy
        )

    def init(self, key: jax.Array) -> SacState:
        actor_key, critic_key = jax.random.split(key)
        critics = self._networks.init_critics(critic_key)
        return SacState(
            actor=self._adam.init(self._networks.init_actor(actor_key)),
            critics=self._critics_adam.init(critics),
            target_critics=critics,
            log_temperature=self._adam.init(jnp.float32(math.log(self._settings.init_temperature))),
            critic_updates=jnp.zeros((), jnp.uint32),
        )

    def update(self, state: SacState, batch: Batch, key: jax.Array) -> tuple[SacState, Metrics]:
        critic_key, actor_key = jax.random.split(key)
        batch = self._networks.augment(batch, jax.random.fold_in(key, _AUGMENTATION))
        state, critic_metrics = self._update_critics(state, batch, critic_key)
        last_minibatch = jax.tree.map(lambda column: column[-1], batch)
        state, actor_metrics = self._update_actor(state, last_minibatch, actor_key)
        log_temperature, temperature_metrics = self._adam.step(
            state.log_temperature,
            lambda log_temperature: losses.temperature_loss(
                log_temperature=log_temperature,
                entropy=actor_metrics["entropy"],
                target_entropy=self._target_entropy,
            ),
        )
        metrics = {**critic_metrics, **actor_metrics, **temperature_metrics}
        return state._replace(log_temperature=log_temperature), metrics

    def weights(self, state: SacState) -> Params:
        return self._networks.acting_weights(state.actor.params, state.critics.params)

    def critic_updates(self, state: SacState) -> jax.Array:
        return state.critic_updates

    def _update_critics(
        self, state: SacState, batch: Batch, key: jax.Array
    ) -> tuple[SacState, Metrics]:
        settings, networks = self._settings, self._networks
        action_key, members_key = jax.random.split(key)
        dropout_key = jax.random.fold_in(key, _DROPOUT)
        # The actor stands still while the critics move, so this leaves the scan as one product.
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
            rows, next_action, next_log_prob, drawn = inputs
            draws_all = settings.num_min_qs == settings.num_qs  # Then a copy would only reorder.
            drawn_targets = targets if draws_all else networks.members(targets, drawn)
            target_key, online_key = jax.random.split(jax.random.fold_in(dropout_key, updates))
            target = losses.td_target(
                reward=rows.reward,
                mask=rows.mask,
                next_q=networks.q(drawn_targets, rows.next_observation, next_action, target_key),
                next_log_prob=next_log_prob,
                discount=settings.discount,
                entropy_weight=entropy_weight,
            )
            critics, metrics = self._critics_adam.step(
                critics,
                lambda params: losses.critic_loss(
                    q=networks.q(params, rows.observation, rows.action, online_key), target=target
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
        self, state: SacState, rows: Batch, key: jax.Array
    ) -> tuple[SacState, Metrics]:
        critics, dropout_key = state.critics.params, jax.random.fold_in(key, _DROPOUT)

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            policy = self._networks.policy(params, critics, rows.observation)
            action, log_prob = policy.sample(key)
            value, metrics = losses.actor_loss(
                q=self._networks.q(critics, rows.observation, action, dropout_key),
                log_prob=log_prob,
                temperature=jnp.exp(state.log_temperature.params),
            )
            if self._settings.bc_coeff:
                metrics["bc_loss"] = -policy.log_prob(rows.action)[: self._prior_batch_size].mean()
                # As in ExPLORe, online rows count as zeros in a mean over the whole minibatch.
                prior_share = self._prior_batch_size / len(rows.action)
                value += self._settings.bc_coeff * prior_share * metrics["bc_loss"]
            return value, metrics

        actor, metrics = self._adam.step(state.actor, loss)
        return state._replace(actor=actor), metrics


def sample_members(key: jax.Array, minibatches: int, num_qs: int, num_min_qs: int) -> jax.Array:
    """Returns [minibatches, num_min_qs] indices: a fresh draw without replacement for each."""
    return jnp.argsort(jax.random.uniform(key, (minibatches, num_qs)))[:, :num_min_qs]
