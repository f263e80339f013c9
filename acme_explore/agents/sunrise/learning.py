"""One update of every member. They meet only in their doubt, so all move as one array."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from acme_explore.agents.sac.losses import td_target
from acme_explore.agents.sunrise import losses
from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.agents.sunrise.masks import MaskedBatch, MemberBatches, member_batch_size
from acme_explore.agents.sunrise.networks import EnsembleNetworks
from acme_explore.networks.distributions import TanhGaussian
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.buffer import TransitionLayout


class SunriseState(NamedTuple):
    actors: TrainState
    critics: TrainState
    target_critics: Params
    log_alphas: TrainState
    updates: jax.Array


class Sunrise:
    """Expects [utd_ratio, B] batches. Adam works value by value, so each member has its own."""

    name = "policy"

    def __init__(
        self, settings: SunriseSettings, layout: TransitionLayout, prior_batch_size: int = 0
    ) -> None:
        self._rows_each = prior_batch_size + member_batch_size(
            settings, settings.batch_size - prior_batch_size
        )
        self._settings = settings
        self._members = EnsembleNetworks(settings, layout)
        self._adam = Adam(settings.learning_rate)
        self._critics_adam = Adam(settings.qf_lr or settings.learning_rate)
        self._target_entropy = (
            -layout.action_size if settings.target_entropy is None else settings.target_entropy
        )

    def init(self, key: jax.Array) -> SunriseState:
        actor_key, critic_key = jax.random.split(key)
        critics, settings = self._members.init_critics(critic_key), self._settings
        log_alphas = jnp.full(settings.num_ensemble, math.log(settings.init_temperature), "float32")
        return SunriseState(
            actors=self._adam.init(self._members.init_policies(actor_key)),
            critics=self._critics_adam.init(critics),
            target_critics=critics,
            log_alphas=self._adam.init(log_alphas),
            updates=jnp.zeros((), jnp.uint32),
        )

    def update(
        self, state: SunriseState, batch: Any, key: jax.Array
    ) -> tuple[SunriseState, Metrics]:
        keys = jax.random.split(key, len(batch.reward))
        state, metrics = jax.lax.scan(lambda s, pair: self._step(s, *pair), state, (batch, keys))
        return state, jax.tree.map(jnp.mean, metrics)

    def weights(self, state: SunriseState) -> Params:
        weights = self._members.inference_params(state.actors.params)
        if self._settings.inference_type:
            weights["critics"] = self._members.inference_params(state.critics.params)
        return weights

    def critic_updates(self, state: SunriseState) -> jax.Array:
        return state.updates

    def _step(
        self, state: SunriseState, rows: MaskedBatch, key: jax.Array
    ) -> tuple[SunriseState, Metrics]:
        """Actors and critics both take their gradients at the parameters from before the step."""
        settings, (actor_key, critic_key) = self._settings, jax.random.split(key)
        shares = MemberBatches(rows, self._rows_each)
        actors, log_alphas, metrics = self._step_actors(state, shares, actor_key)
        critics, critic_metrics = self._step_critics(
            state, shares, jnp.exp(log_alphas.params), critic_key
        )
        updates = state.updates + 1
        tau = settings.tau * (updates % settings.target_update_period == 0)
        targets = optax.incremental_update(critics.params, state.target_critics, tau)
        return SunriseState(actors, critics, targets, log_alphas, updates), metrics | critic_metrics

    def _step_actors(
        self, state: SunriseState, shares: MemberBatches, key: jax.Array
    ) -> tuple[TrainState, TrainState, Metrics]:
        members, rows, masks, critics = (
            self._members,
            shares.rows,
            shares.masks,
            state.critics.params,
        )
        action_key, doubt_key = jax.random.split(key)
        policies = members.policies(state.actors.params, rows.observation)
        weight: jax.Array | float = 1.0
        if temperature := self._settings.temperature_act:
            everywhere = members.policies(state.actors.params, now := shares.whole.observation)
            weight = shares.of(self._confidence(temperature, everywhere, critics, now, doubt_key))

        def temperature_loss(log_alpha: jax.Array) -> tuple[jax.Array, Metrics]:
            each = losses.temperature_losses(
                log_alpha=log_alpha,
                log_prob=policies.sample(action_key)[1],
                target_entropy=self._target_entropy,
                masks=masks,
            )
            return each.sum(), {"temperature_loss": each.mean()}

        log_alphas, metrics = state.log_alphas, Metrics()
        if self._settings.use_automatic_entropy_tuning:
            log_alphas, metrics = self._adam.step(log_alphas, temperature_loss)
        alpha = jnp.exp(log_alphas.params)

        def actor_loss(params: Params) -> tuple[jax.Array, Metrics]:
            actions, log_prob = members.policies(params, rows.observation).sample(action_key)
            q = members.q(critics, rows.observation, actions)
            each = losses.actor_losses(
                q=q, log_prob=log_prob, alpha=alpha, weight=weight, masks=masks
            )
            return each.sum(), {"actor_loss": each.mean(), "entropy": -log_prob.mean()}

        actors, actor_metrics = self._adam.step(state.actors, actor_loss)
        shape = {"policy_mean": policies.mean.mean(), "policy_log_std": policies.log_std.mean()}
        return actors, log_alphas, metrics | actor_metrics | shape | {"temperature": alpha.mean()}

    def _step_critics(
        self, state: SunriseState, shares: MemberBatches, alpha: jax.Array, key: jax.Array
    ) -> tuple[TrainState, Metrics]:
        settings, members, rows = self._settings, self._members, shares.rows
        (action_key, doubt_key), targets = jax.random.split(key), state.target_critics
        weight: jax.Array | float = 1.0
        if temperature := settings.temperature:
            everywhere = members.policies(
                state.actors.params, later := shares.whole.next_observation
            )
            weight = shares.of(self._confidence(temperature, everywhere, targets, later, doubt_key))
            policies = jax.tree.map(shares.of, everywhere)
        else:
            policies = members.policies(state.actors.params, rows.next_observation)
        actions, log_probs = policies.sample(action_key)
        target = jax.vmap(functools.partial(td_target, discount=settings.discount))(
            reward=settings.reward_scale * rows.reward,
            mask=rows.mask,
            next_q=members.q(targets, rows.next_observation, actions),
            next_log_prob=log_probs,
            entropy_weight=alpha * settings.backup_entropy,
        )

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            q = members.q(params, rows.observation, rows.action)
            each = losses.critic_losses(q=q, target=target, weight=weight, masks=shares.masks)
            return each.sum(), {"critic_loss": each.mean() / 2, "q": q.mean(), "q_std": q.std()}

        critics, metrics = self._critics_adam.step(state.critics, loss)
        return critics, metrics | {"target": target.mean(), "backup_weight": jnp.mean(weight)}

    def _confidence(
        self,
        temperature: float,
        policies: TanhGaussian,
        critics: Params,
        observation: jax.Array,
        key: jax.Array,
    ) -> jax.Array:
        """Returns [N, B] weights for a whole batch. Each member judges a fresh own action."""
        q = self._members.q(critics, observation, policies.sample(key)[0])
        q_std = losses.q_std(q, together=self._settings.doubts_together)
        return losses.bellman_weight(
            q_std, temperature=temperature, feedback_type=self._settings.feedback_type
        )
