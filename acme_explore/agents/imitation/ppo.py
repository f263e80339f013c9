"""PPO (Schulman et al., 2017), on rewards from the task or from a discriminator."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from acme_explore.agents.imitation import losses
from acme_explore.agents.imitation.config import PpoSettings
from acme_explore.agents.imitation.networks import (
    CustomNetwork,
    PolicyNetwork,
    Scales,
    clipped_adam,
    linear_decay,
    policy_torso,
    tanh_mlp,
)
from acme_explore.envs.task import Task
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.optimizers import Metrics, TrainState
from acme_explore.networks.torsos import RecurrentState
from acme_explore.replay.batch import Batch
from acme_explore.replay.extras import ROLLOUT_INFO, RolloutInfo
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import MAX_STEPS, Buffers


class RewardOutput(NamedTuple):
    """A rollout's [N] rewards, with the next state of `Rewards` and the next `action_std`."""

    state: Any
    reward: jax.Array
    action_std: jax.Array
    metrics: Metrics


class Rewards(Protocol):
    """Supplies the rewards that PPO maximises. Its state is part of PPO's."""

    def init(self, key: jax.Array) -> Any: ...

    def compute_rewards(
        self, state: Any, rollout: Batch, scales: Scales, buffers: Buffers, key: jax.Array
    ) -> RewardOutput:
        """Returns the rewards of a rollout, whose [N] transitions are not yet standardised."""


class TaskRewards:
    """The environment's own rewards, for plain PPO."""

    def init(self, key: jax.Array) -> Any:
        return {}

    def compute_rewards(
        self, state: Any, rollout: Batch, scales: Scales, buffers: Buffers, key: jax.Array
    ) -> RewardOutput:
        return RewardOutput(state, rollout.reward, scales.action_std, {})


class PpoState(NamedTuple):
    networks: TrainState
    scales: Scales
    rewards: Any
    steps: jax.Array


class _Examples(NamedTuple):
    """The inputs of the loss. They lead with [N], or with [environments, steps] for a GRU."""

    observation: jax.Array
    recurrent_state: RecurrentState | None
    action: jax.Array
    log_prob: jax.Array
    value: jax.Array
    advantage: jax.Array
    target: jax.Array


class Ppo:
    """The PPO update rule, which makes `num_epochs` passes over each rollout.

    The actors collect a rollout with exactly the learner's weights, so the learner computes the old
    values and log-probabilities itself, and the actors store neither.
    """

    name = "policy"

    def __init__(self, settings: PpoSettings, task: Task, rewards: Rewards) -> None:
        self._settings, self._spec, self._rewards = settings, task.spec, rewards
        torso = policy_torso(settings, task)
        self._actor = PolicyNetwork(settings, task.spec, torso, std="shared")
        self._value: Mlp | CustomNetwork = tanh_mlp(torso.size, self._actor.hidden_dims, 1)
        if settings.value_net:
            self._value = CustomNetwork("value_net", settings.value_net, torso.size)
        self._adam = clipped_adam(settings)
        self._rollout_size = settings.num_processes * settings.num_steps

    def init(self, key: jax.Array) -> PpoState:
        actor_key, value_key, rewards_key = jax.random.split(key, 3)
        params = self._actor.init(actor_key) | {"value": self._value.init(value_key)}
        return PpoState(
            networks=self._adam.init(params),
            scales=Scales.init(self._spec, self._settings.normalize_env),
            rewards=self._rewards.init(rewards_key),
            steps=jnp.zeros((), jnp.int32),
        )

    def update(self, state: PpoState, buffers: Buffers, key: jax.Array) -> tuple[PpoState, Metrics]:
        settings = self._settings
        rewards_key, epochs_key = jax.random.split(key)
        rollout = layout_of(self._spec).gather(buffers.online, jnp.arange(self._rollout_size))
        rewards = self._rewards.compute_rewards(
            state.rewards, rollout, state.scales, buffers, rewards_key
        )
        info = RolloutInfo(**buffers.weights[ROLLOUT_INFO])
        examples = self._examples(state, rollout._replace(reward=rewards.reward), info)

        count, per_epoch = len(examples.value), settings.num_mini_batch
        keys = jax.random.split(epochs_key, settings.num_epochs)
        shuffled = jax.vmap(lambda key: jax.random.permutation(key, count))(keys)
        decay = linear_decay(buffers.step + 1 - self._rollout_size, buffers.weights[MAX_STEPS])
        lr_factor = decay if settings.linear_lr_decay else None

        def step(networks: TrainState, indices: jax.Array) -> tuple[TrainState, Metrics]:
            batch = jax.tree.map(lambda column: column[indices], examples)
            return self._adam.step(networks, lambda params: self._loss(params, batch), lr_factor)

        minibatches = shuffled[:, : count - count % per_epoch].reshape(-1, count // per_epoch)
        networks, metrics = jax.lax.scan(step, state.networks, minibatches)
        moments = state.scales.moments and state.scales.moments.updated(rollout.observation)
        scales = Scales(moments, rewards.action_std)
        metrics = jax.tree.map(jnp.mean, metrics) | rewards.metrics
        return PpoState(networks, scales, rewards.state, state.steps + len(minibatches)), metrics

    def weights(self, state: PpoState) -> Params:
        factor = state.scales.policy_factor(self._settings)
        return self._actor.inference_params(state.networks.params, state.scales, factor)

    def critic_updates(self, state: PpoState) -> jax.Array:
        return state.steps

    def _examples(self, state: PpoState, rollout: Batch, info: RolloutInfo) -> _Examples:
        """Adds old values and log-probabilities, standardised advantages and value targets."""
        settings, params = self._settings, state.networks.params
        rollout = state.scales.standardised(rollout)
        features, next_features = self._rollout_features(params, rollout, info)
        value, next_value = (
            self._value(params["value"], x)[..., 0] for x in (features, next_features)
        )
        advantage = losses.advantages(
            reward=rollout.reward,
            value=value,
            next_value=next_value,
            bootstraps=rollout.mask == 1 if settings.use_proper_time_limits else ~info.ends_episode,
            continues=~jnp.roll(info.starts_chunk, -1),
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
        )
        action = rollout.action / state.scales.policy_factor(settings)
        examples = _Examples(
            observation=rollout.observation,
            recurrent_state=None,
            action=action,
            log_prob=self._actor(params, features).log_prob(action),
            value=value,
            advantage=(advantage - advantage.mean()) / (advantage.std(ddof=1) + 1e-5),
            target=advantage + value,
        )
        if not settings.recurrent_policy:
            return examples
        examples = examples._replace(recurrent_state=RecurrentState(info.starts_chunk, info.extras))
        return jax.tree.map(lambda x: x.reshape(-1, settings.num_steps, *x.shape[1:]), examples)

    def _rollout_features(
        self, params: Params, rollout: Batch, info: RolloutInfo
    ) -> tuple[jax.Array, jax.Array]:
        """Returns the [N, size] features of the observations and of the next observations."""
        encode = self._actor.features
        if not self._settings.recurrent_policy:
            return encode(params, rollout.observation), encode(params, rollout.next_observation)
        # Each transition is a sequence of one step, from the GRU state that the actor stored.
        restarts = jnp.ones((self._rollout_size, 1), bool)
        features = encode(
            params, rollout.observation[:, None], RecurrentState(restarts, info.extras[:, None])
        )
        next_state = RecurrentState(restarts, features[..., : self._settings.policy_hidden_dim])
        next_features = encode(params, rollout.next_observation[:, None], next_state)
        return features[:, 0], next_features[:, 0]

    def _loss(self, params: Params, batch: _Examples) -> tuple[jax.Array, Metrics]:
        """Returns the surrogate loss, plus the weighted value loss, less the weighted entropy."""
        settings = self._settings
        features = self._actor.features(params, batch.observation, batch.recurrent_state)
        policy = self._actor(params, features)
        log_ratio = policy.log_prob(batch.action) - batch.log_prob
        metrics = losses.clipped_losses(
            log_ratio=log_ratio,
            advantage=batch.advantage,
            value=self._value(params["value"], features)[..., 0],
            old_value=batch.value,
            target=batch.target,
            clip=settings.clip_param,
        )
        metrics |= {"entropy": policy.entropy().mean(), "divergence": (log_ratio**2).mean() / 2}
        loss = metrics["actor_loss"] + settings.value_loss_coef * metrics["value_loss"]
        return loss - settings.entropy_coef * metrics["entropy"], metrics
