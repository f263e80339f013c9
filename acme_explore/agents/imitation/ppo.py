"""PPO on one round of fresh rows, whose rewards are the task's or a discriminator's."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from acme_explore.agents.imitation import losses
from acme_explore.agents.imitation.config import PpoSettings
from acme_explore.agents.imitation.learning import remaining_share
from acme_explore.agents.imitation.networks import (
    CustomNetwork,
    PolicyNetwork,
    Scales,
    clipped_adam,
    tanh_mlp,
)
from acme_explore.agents.imitation.torsos import policy_torso
from acme_explore.envs.task import Task
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.optimizers import Metrics, TrainState
from acme_explore.networks.torsos import RecurrentState
from acme_explore.replay.batch import Batch
from acme_explore.replay.extras import ROLLOUT_INFO, RolloutInfo
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import MAX_STEPS, Buffers


class RewardOutput(NamedTuple):
    state: Any
    reward: jax.Array
    action_std: jax.Array
    metrics: Metrics


class Rewards(Protocol):
    def init(self, key: jax.Array) -> Any: ...

    def pay(
        self, state: Any, rows: Batch, scales: Scales, sources: Buffers, key: Any
    ) -> RewardOutput:
        """Takes a round's rows as they are stored."""


class TaskRewards:
    def init(self, key: jax.Array) -> Any:
        return {}

    def pay(
        self, state: Any, rows: Batch, scales: Scales, sources: Buffers, key: Any
    ) -> RewardOutput:
        return RewardOutput(state, rows.reward, scales.action_std, {})


class PpoState(NamedTuple):
    networks: TrainState
    scales: Scales
    rewards: Any
    steps: jax.Array


class _Examples(NamedTuple):
    """[N] rows, or for a recurrent policy [environments, steps]."""

    observation: jax.Array
    recurrent_state: RecurrentState | None
    action: jax.Array
    log_prob: jax.Array
    value: jax.Array
    advantage: jax.Array
    target: jax.Array


class Ppo:
    """The rows come from exactly these weights, so it works out their values and probabilities."""

    name = "policy"

    def __init__(self, settings: PpoSettings, task: Task, rewards: Rewards) -> None:
        self._settings, self._spec, self._rewards = settings, task.spec, rewards
        self._actor = actor = PolicyNetwork(
            settings, task.spec, policy_torso(settings, task), "shared"
        )
        self._value: Mlp | CustomNetwork = tanh_mlp(actor.body.size, actor.hidden_dims, 1)
        if settings.value_net:
            self._value = CustomNetwork("value_net", settings.value_net, actor.body.size)
        self._adam, self._rows = clipped_adam(settings), settings.num_processes * settings.num_steps

    def init(self, key: jax.Array) -> PpoState:
        actor_key, value_key, rewards_key = jax.random.split(key, 3)
        params = self._actor.init(actor_key) | {"value": self._value.init(value_key)}
        return PpoState(
            networks=self._adam.init(params),
            scales=Scales.neutral(self._spec, self._settings.normalize_env),
            rewards=self._rewards.init(rewards_key),
            steps=jnp.zeros((), jnp.int32),
        )

    def update(self, state: PpoState, sources: Buffers, key: jax.Array) -> tuple[PpoState, Metrics]:
        settings, (rewards_key, epochs_key) = self._settings, jax.random.split(key)
        rows = layout_of(self._spec).gather(sources.online, jnp.arange(self._rows))
        paid = self._rewards.pay(state.rewards, rows, state.scales, sources, rewards_key)
        rollout_info = RolloutInfo(**sources.weights[ROLLOUT_INFO])
        examples = self._examples(state, rows._replace(reward=paid.reward), rollout_info)

        count, batches = len(examples.value), settings.num_mini_batch
        keys = jax.random.split(epochs_key, settings.num_epochs)
        orders = jax.vmap(lambda key: jax.random.permutation(key, count))(keys)
        share = remaining_share(sources.step + 1 - self._rows, sources.weights[MAX_STEPS])

        def step(networks: TrainState, places: jax.Array) -> tuple[TrainState, Metrics]:
            batch = jax.tree.map(lambda column: column[places], examples)
            own_share = share if settings.linear_lr_decay else None
            return self._adam.step(networks, lambda params: self._loss(params, batch), own_share)

        places = orders[:, : count - count % batches].reshape(-1, count // batches)
        networks, metrics = jax.lax.scan(step, state.networks, places)
        moments = state.scales.moments and state.scales.moments.updated(rows.observation)
        scales = Scales(moments, paid.action_std)
        metrics = jax.tree.map(jnp.mean, metrics) | paid.metrics
        return PpoState(networks, scales, paid.state, state.steps + len(places)), metrics

    def weights(self, state: PpoState) -> Params:
        factor = state.scales.policy_factor(self._settings)
        return self._actor.inference_params(state.networks.params, state.scales, factor)

    def critic_updates(self, state: PpoState) -> jax.Array:
        return state.steps

    def _examples(self, state: PpoState, rows: Batch, rollout_info: RolloutInfo) -> _Examples:
        settings, params, body = self._settings, state.networks.params, self._actor.body
        rows, recurrent_state = state.scales.standardised(rows), None
        if settings.recurrent_policy:  # Each row is a sequence of one step, from its noted state.
            every = jnp.ones((self._rows, 1), bool)
            now = body(
                params["body"],
                rows.observation[:, None],
                recurrent_state=RecurrentState(every, rollout_info.extras[:, None]),
            )
            then = RecurrentState(every, now[..., : settings.policy_hidden_dim])
            following = body(params["body"], rows.next_observation[:, None], recurrent_state=then)
            now, following, recurrent_state = (
                now[:, 0],
                following[:, 0],
                RecurrentState(rollout_info.starts_chunk, rollout_info.extras),
            )
        else:
            now, following = (
                body(params["body"], o) for o in (rows.observation, rows.next_observation)
            )
        value, next_value = (self._value(params["value"], x)[..., 0] for x in (now, following))
        advantage = losses.advantages(
            reward=rows.reward,
            value=value,
            next_value=next_value,
            ends_episode=rollout_info.ends_episode,
            is_followed=~jnp.roll(rollout_info.starts_chunk, -1),
            is_void=settings.use_proper_time_limits & rollout_info.ends_episode & (rows.mask == 1),
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
        )
        action = rows.action / state.scales.policy_factor(settings)
        examples = _Examples(
            observation=rows.observation,
            recurrent_state=recurrent_state,
            action=action,
            log_prob=self._actor(params, now).log_prob(action),
            value=value,
            advantage=(advantage - advantage.mean()) / (advantage.std(ddof=1) + 1e-5),
            target=advantage + value,
        )
        if not recurrent_state:
            return examples
        return jax.tree.map(lambda x: x.reshape(-1, settings.num_steps, *x.shape[1:]), examples)

    def _loss(self, params: Params, batch: _Examples) -> tuple[jax.Array, Metrics]:
        features = self._actor.body(
            params["body"], batch.observation, recurrent_state=batch.recurrent_state
        )
        policy, settings = self._actor(params, features), self._settings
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
