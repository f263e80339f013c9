"""The update that all the goal-conditioned algorithms share."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from acme_explore.agents.core.losses import clipped_target, summed_critic_loss
from acme_explore.agents.goals.algorithms import ALGORITHMS, GoalDdpg, Networks
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.batch import Batch


class GoalState(NamedTuple):
    actor: TrainState
    critics: TrainState
    target: Networks
    actor_loss: jax.Array  # Kept for the metrics, since TD3's actor skips some updates.
    updates: jax.Array

    @property
    def online(self) -> Networks:
        return Networks(self.actor.params, self.critics.params)


class GoalLearner:
    """Trains one of `ALGORITHMS` on [1, B] batches whose observations include their goals.

    An update steps the critics, then the actor against the new critics, and then the target
    networks if they are due.
    """

    name = "policy"

    def __init__(
        self, settings: GoalSettings, input_size: int, action_size: int, episode_steps: int
    ) -> None:
        self._settings, clip = settings, settings.grad_value_clipping
        self._algorithm = ALGORITHMS[settings.alg](settings, input_size, action_size)
        self._actor_adam = Adam(settings.actor_lr, settings.actor_weight_decay, clip)
        self._critics_adam = Adam(settings.critic_lr, settings.critic_weight_decay, clip)
        self._bounds = target_range(settings, episode_steps)
        self._delay = settings.td3_delay if settings.alg == "td3" else 1

    def init(self, key: jax.Array) -> GoalState:
        networks = self._algorithm.init(key)
        return GoalState(
            actor=self._actor_adam.init(networks.actor),
            critics=self._critics_adam.init(networks.critics),
            target=networks,
            actor_loss=jnp.zeros(()),
            updates=jnp.zeros((), jnp.uint32),
        )

    def update(self, state: GoalState, batch: Batch, key: jax.Array) -> tuple[GoalState, Metrics]:
        settings, (critic_key, actor_key) = self._settings, jax.random.split(key)
        batch = Batch(*(column[0] for column in batch))
        state, metrics = self._step_critics(state, batch, critic_key)
        if isinstance(algorithm := self._algorithm, GoalDdpg):

            def step_actor() -> GoalState:
                return self._step_actor(algorithm, state, batch.observation, actor_key)

            if self._delay == 1:
                state = step_actor()
            else:
                state = jax.lax.cond(state.updates % self._delay == 0, step_actor, lambda: state)
            metrics["actor_loss"] = state.actor_loss
        is_due = state.updates % (self._delay * settings.target_network_update_freq) == 0
        tau = is_due * settings.target_network_update_frac
        target = optax.incremental_update(state.online, state.target, tau)
        return state._replace(target=target), metrics

    def weights(self, state: GoalState) -> Params:
        return self._algorithm.inference_params(state.online)

    def critic_updates(self, state: GoalState) -> jax.Array:
        return state.updates

    def _step_critics(
        self, state: GoalState, batch: Batch, key: jax.Array
    ) -> tuple[GoalState, Metrics]:
        algorithm = self._algorithm
        next_value = algorithm.next_value(state.online, state.target, batch.next_observation, key)
        target = clipped_target(
            reward=batch.reward,
            discount=self._settings.gamma * batch.mask,
            next_value=next_value,
            bounds=self._bounds,
        )

        def loss(critics: Params) -> tuple[jax.Array, Metrics]:
            q = algorithm.q(critics, batch.observation, batch.action)
            value = summed_critic_loss(q=q, target=target)
            return value, {"critic_loss": value, "q": q.mean(), "batch_reward": batch.reward.mean()}

        critics, metrics = self._critics_adam.step(state.critics, loss)
        return state._replace(critics=critics, updates=state.updates + 1), metrics

    def _step_actor(
        self, algorithm: GoalDdpg, state: GoalState, x: jax.Array, key: jax.Array
    ) -> GoalState:
        def loss(actor: Params) -> tuple[jax.Array, Metrics]:
            values, action = algorithm.objective(Networks(actor, state.critics.params), x, key)
            value = self._settings.action_l2_regularization * jnp.mean(action**2) - values.mean()
            return value, {"actor_loss": value}

        actor, metrics = self._actor_adam.step(state.actor, loss)
        return state._replace(actor=actor, actor_loss=metrics["actor_loss"])


def target_range(settings: GoalSettings, episode_steps: int) -> tuple[float, float]:
    """Returns the bounds of the critics' targets: the returns of rewards of -1 and 0.

    Shaping and SAC's entropy term add to the return, so with either there are no bounds.
    """
    if settings.sparse_reward_shaping or settings.alg == "sac":
        return -math.inf, math.inf
    if settings.gamma == 1:
        return -(episode_steps + 5), 0
    return round(-1 / (1 - settings.gamma), 2), 0
