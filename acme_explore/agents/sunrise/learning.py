"""The SUNRISE update, vectorised over the ensemble of N members."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from acme_explore.agents.core.losses import td_target
from acme_explore.agents.sunrise import losses
from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.agents.sunrise.masks import MaskedBatch, MemberBatches, member_batch_size
from acme_explore.agents.sunrise.networks import EnsembleNetworks
from acme_explore.networks.distributions import TanhGaussian
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.buffer import TransitionLayout


class SunriseState(NamedTuple):
    """The arrays of every field but `updates` have a leading axis of members."""

    actors: TrainState
    critics: TrainState
    target_critics: Params
    log_alphas: TrainState
    updates: jax.Array


class Sunrise:
    """Trains N SAC agents, each with a policy, two critics and a temperature.

    Unlike `sac.learning.Sac`, each member trains only on the transitions in its bootstrap mask, and
    weights each Bellman error by the confidence of the target critics. Every one of the `utd_ratio`
    minibatches steps the temperatures, the actors and the critics. The actor maximises the minimum
    of its two critics, and the temperature's loss is linear in log alpha, as in rlkit.

    Members interact only through the standard deviation of their Q-values. Adam is elementwise, so
    one optimiser over the stacked parameters equals one for each member.
    """

    name = "policy"

    def __init__(
        self, settings: SunriseSettings, layout: TransitionLayout, prior_batch_size: int = 0
    ) -> None:
        # Every member trains on all the prior transitions, and on its share of the online ones.
        online_batch_size = settings.batch_size - prior_batch_size
        self._member_batch_size = prior_batch_size + member_batch_size(settings, online_batch_size)
        self._settings = settings
        self._networks = EnsembleNetworks(settings, layout)
        self._adam = Adam(settings.learning_rate)
        self._critics_adam = Adam(settings.qf_lr or settings.learning_rate)
        self._target_entropy = (
            -layout.action_size if settings.target_entropy is None else settings.target_entropy
        )

    def init(self, key: jax.Array) -> SunriseState:
        actor_key, critic_key = jax.random.split(key)
        critics, settings = self._networks.init_critics(critic_key), self._settings
        log_alphas = jnp.full(settings.num_ensemble, math.log(settings.init_temperature), "float32")
        return SunriseState(
            actors=self._adam.init(self._networks.init_policies(actor_key)),
            critics=self._critics_adam.init(critics),
            target_critics=critics,
            log_alphas=self._adam.init(log_alphas),
            updates=jnp.zeros((), jnp.uint32),
        )

    def update(
        self, state: SunriseState, batch: Any, key: jax.Array
    ) -> tuple[SunriseState, Metrics]:
        """Makes one step for each minibatch of a [utd_ratio, B] `MaskedBatch`."""
        keys = jax.random.split(key, len(batch.reward))
        state, metrics = jax.lax.scan(lambda s, pair: self._step(s, *pair), state, (batch, keys))
        return state, jax.tree.map(jnp.mean, metrics)

    def weights(self, state: SunriseState) -> Params:
        """Returns the policies' weights, with the critics' if UCB exploration needs them."""
        weights = self._networks.inference_params(state.actors.params)
        if self._settings.inference_type:
            weights["critics"] = self._networks.inference_params(state.critics.params)
        return weights

    def critic_updates(self, state: SunriseState) -> jax.Array:
        return state.updates

    def _step(
        self, state: SunriseState, batch: MaskedBatch, key: jax.Array
    ) -> tuple[SunriseState, Metrics]:
        """Actors and critics both take their gradients at the parameters from before the step."""
        settings, (actor_key, critic_key) = self._settings, jax.random.split(key)
        batches = MemberBatches(batch, self._member_batch_size)
        actors, log_alphas, metrics = self._step_actors(state, batches, actor_key)
        alpha = jnp.exp(log_alphas.params)
        critics, critic_metrics = self._step_critics(state, batches, alpha, critic_key)
        updates = state.updates + 1
        tau = settings.tau * (updates % settings.target_update_period == 0)
        targets = optax.incremental_update(critics.params, state.target_critics, tau)
        return SunriseState(actors, critics, targets, log_alphas, updates), metrics | critic_metrics

    def _step_actors(
        self, state: SunriseState, batches: MemberBatches, key: jax.Array
    ) -> tuple[TrainState, TrainState, Metrics]:
        """Steps the temperatures, and then the actors with the new temperatures."""
        networks, critics = self._networks, state.critics.params
        batch, masks = batches.per_member, batches.masks
        action_key, std_key = jax.random.split(key)
        policies = networks.policies(state.actors.params, batch.observation)
        weight: jax.Array | float = 1.0
        if temperature := self._settings.temperature_act:
            observation = batches.whole.observation
            on_whole = networks.policies(state.actors.params, observation)
            weights = self._bellman_weights(temperature, on_whole, critics, observation, std_key)
            weight = batches.gather(weights)

        def temperature_loss(log_alpha: jax.Array) -> tuple[jax.Array, Metrics]:
            per_member = losses.temperature_losses(
                log_alpha=log_alpha,
                log_prob=policies.sample(action_key)[1],
                target_entropy=self._target_entropy,
                masks=masks,
            )
            return per_member.sum(), {"temperature_loss": per_member.mean()}

        log_alphas, metrics = state.log_alphas, Metrics()
        if self._settings.use_automatic_entropy_tuning:
            log_alphas, metrics = self._adam.step(log_alphas, temperature_loss)
        alpha = jnp.exp(log_alphas.params)

        def actor_loss(params: Params) -> tuple[jax.Array, Metrics]:
            actions, log_prob = networks.policies(params, batch.observation).sample(action_key)
            q = networks.q(critics, batch.observation, actions)
            per_member = losses.actor_losses(
                q=q, log_prob=log_prob, alpha=alpha, weight=weight, masks=masks
            )
            return per_member.sum(), {"actor_loss": per_member.mean(), "entropy": -log_prob.mean()}

        actors, actor_metrics = self._adam.step(state.actors, actor_loss)
        stats = {"policy_mean": policies.mean.mean(), "policy_log_std": policies.log_std.mean()}
        return actors, log_alphas, metrics | actor_metrics | stats | {"temperature": alpha.mean()}

    def _step_critics(
        self, state: SunriseState, batches: MemberBatches, alpha: jax.Array, key: jax.Array
    ) -> tuple[TrainState, Metrics]:
        """Steps the critics on the weighted Bellman backup."""
        settings, networks, batch = self._settings, self._networks, batches.per_member
        (action_key, std_key), targets = jax.random.split(key), state.target_critics
        weight: jax.Array | float = 1.0
        if temperature := settings.temperature:
            observation = batches.whole.next_observation
            on_whole = networks.policies(state.actors.params, observation)
            weights = self._bellman_weights(temperature, on_whole, targets, observation, std_key)
            weight = batches.gather(weights)
            policies = jax.tree.map(batches.gather, on_whole)
        else:
            policies = networks.policies(state.actors.params, batch.next_observation)
        actions, log_probs = policies.sample(action_key)
        target = jax.vmap(functools.partial(td_target, discount=settings.discount))(
            reward=settings.reward_scale * batch.reward,
            mask=batch.mask,
            next_q=networks.q(targets, batch.next_observation, actions),
            next_log_prob=log_probs,
            entropy_weight=alpha * settings.backup_entropy,
        )

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            q = networks.q(params, batch.observation, batch.action)
            per_member = losses.critic_losses(
                q=q, target=target, weight=weight, masks=batches.masks
            )
            metrics = {"critic_loss": per_member.mean() / 2, "q": q.mean(), "q_std": q.std()}
            return per_member.sum(), metrics

        critics, metrics = self._critics_adam.step(state.critics, loss)
        return critics, metrics | {"target": target.mean(), "backup_weight": jnp.mean(weight)}

    def _bellman_weights(
        self,
        temperature: float,
        policies: TanhGaussian,
        critics: Params,
        observation: jax.Array,
        key: jax.Array,
    ) -> jax.Array:
        """Returns [N, B] weights for a whole batch.

        Each member's critics evaluate a new action from that member's own policy.
        """
        q = self._networks.q(critics, observation, policies.sample(key)[0])
        q_std = losses.q_std(q, pooled=self._settings.pools_critics)
        return losses.bellman_weight(
            q_std, temperature=temperature, feedback_type=self._settings.feedback_type
        )
