"""GAIL and GAIfO: the discriminator, its training, and the rewards that it gives PPO or SAC."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.agents.imitation import losses
from acme_explore.agents.imitation.config import (
    DiscriminatorSettings,
    GailSacSettings,
    GailSettings,
)
from acme_explore.agents.imitation.demonstrations import Demonstrations
from acme_explore.agents.imitation.networks import CustomNetwork, Scales, tanh_mlp
from acme_explore.agents.imitation.ppo import RewardOutput
from acme_explore.errors import InputError
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.networks.torsos import Torso
from acme_explore.replay.batch import Batch
from acme_explore.replay.extras import ROLLOUT_INFO, RolloutInfo
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import Buffers, Sampler, all_buffers
from acme_explore.specs.task_spec import TaskSpec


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


class RunningReturns(NamedTuple):
    """The running returns G <- gamma G + r, by whose deviation `gail_reward_norm` divides rewards.

    Attributes:
      episodes: The [environments] numbers of the episodes that continue in the next rollout, padded
        with -1.
      sums: The latest G of each of those episodes.
      moments: The moments of G over all steps so far.
    """

    episodes: jax.Array
    sums: jax.Array
    moments: RunningMeanStd

    @classmethod
    def init(cls, environments: int) -> "RunningReturns":
        return cls(jnp.full(environments, -1), jnp.zeros(environments), RunningMeanStd.init())

    def updated(self, reward: jax.Array, info: RolloutInfo, gamma: float) -> "RunningReturns":
        """Returns the statistics after a rollout with the given [N] rewards."""
        carried = (info.episode[:, None] == self.episodes) @ self.sums
        terms = reward + gamma * info.starts_chunk * carried
        sums = losses.discounted_sums(terms, gamma * ~info.starts_chunk)
        continues = jnp.roll(info.starts_chunk, -1) & ~info.ends_episode
        last_steps = jnp.argsort(~continues)[: len(self.sums)]
        episodes = jnp.where(continues[last_steps], info.episode[last_steps], -1)
        return RunningReturns(episodes, sums[last_steps], self.moments.updated(sums))


class GailState(NamedTuple):
    discriminator: TrainState
    returns: RunningReturns


class GailRewards:
    """The `Rewards` of PPO under GAIL and GAIfO.

    It trains the discriminator on a rollout, and then computes the rewards of the same rollout with
    the updated discriminator.
    """

    def __init__(
        self, settings: GailSettings, spec: TaskSpec, discriminator: Discriminator
    ) -> None:
        self._settings, self._spec, self._discriminator = settings, spec, discriminator

    def init(self, key: jax.Array) -> GailState:
        environments = self._settings.num_processes
        return GailState(self._discriminator.init(key), RunningReturns.init(environments))

    def compute_rewards(
        self, state: GailState, rollout: Batch, scales: Scales, buffers: Buffers, key: jax.Array
    ) -> RewardOutput:
        settings, discriminator = self._settings, self._discriminator
        demos = Demonstrations(buffers.prior, self._spec, settings.traj_val_ratio)
        action = rollout.action.clip(-1, 1) / scales.policy_factor(settings)
        if settings.il_in_action_norm or settings.il_out_action_norm:
            action_std = demos.gather(demos.subsample(demos.training)).action.std(axis=0, ddof=1)
            scales = scales._replace(action_std=action_std)
        if not settings.gail_state_norm:
            scales = scales._replace(moments=())
        rollout = scales.standardised(rollout._replace(action=action))

        def expert_at(slots: Any) -> Batch:
            expert = scales.standardised(demos.gather(slots))
            return expert._replace(action=expert.action / scales.expert_divisor(settings))

        def step(train_state: TrainState, inputs: tuple) -> tuple[TrainState, Metrics]:
            expert_slots, agent_slots, key = inputs
            agent = jax.tree.map(lambda column: column[agent_slots], rollout)
            return discriminator.step(train_state, expert_at(expert_slots), agent, key)

        keys = jax.random.split(key, settings.n_gail_epochs)
        epochs = jax.vmap(lambda key: self._epoch(demos, len(rollout.reward), key))(keys)
        minibatches = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), epochs)
        trained, metrics = jax.lax.scan(step, state.discriminator, minibatches)
        reward, returns = discriminator.reward(trained.params, rollout), state.returns
        metrics = jax.tree.map(jnp.mean, metrics | {"imitation_reward": reward})
        if len(demos.validation):
            held_out = expert_at(demos.subsample(demos.validation))
            _, validation = discriminator.loss(trained.params, held_out, rollout, key)
            metrics["validation_loss"] = validation["discriminator_loss"]
        if settings.gail_reward_norm:
            info = RolloutInfo(**buffers.weights[ROLLOUT_INFO])
            returns = returns.updated(reward, info, settings.gamma)
            reward /= returns.moments.std
        return RewardOutput(GailState(trained, returns), reward, scales.action_std, metrics)

    def _epoch(self, demos: Demonstrations, rollout_size: int, key: jax.Array) -> tuple:
        """Returns the expert's slots, the agent's slots and a key for each step of one epoch.

        The epoch ends when either the demonstrations or the rollout run out.
        """
        size = self._settings.traj_batch_size
        agent_size, count = min(size, rollout_size), len(demos.training) // size
        if self._settings.gail_max_agent_batch_size:
            agent_size = max(1, rollout_size // count)
        count = min(count, rollout_size // agent_size)
        expert_key, agent_key, steps_key = jax.random.split(key, 3)
        expert = demos.shuffled(expert_key)[: count * size]
        agent = jax.random.permutation(agent_key, rollout_size)[: count * agent_size]
        expert, agent = expert.reshape(count, -1), agent.reshape(count, -1)
        return expert, agent, jax.random.split(steps_key, count)


class GailLabelerState(NamedTuple):
    discriminator: TrainState
    scales: Scales


class GailLabeler:
    """The labeler that gives SAC the discriminator's rewards, in place of the task's.

    It takes one gradient step for each environment step, on agent transitions from the newest
    `off_policy_count`. Rewards are computed when a batch is sampled, so they are never stale.
    """

    name = "discriminator"
    table = "discriminator_chunks"

    def __init__(
        self, settings: GailSacSettings, spec: TaskSpec, discriminator: Discriminator
    ) -> None:
        self.sampler: Sampler = all_buffers
        self.start_step = settings.start_training
        self._settings, self._spec, self._discriminator = settings, spec, discriminator

    def init(self, key: jax.Array) -> GailLabelerState:
        scales = Scales.init(self._spec, self._settings.gail_state_norm)
        return GailLabelerState(self._discriminator.init(key), scales)

    def update(
        self, state: GailLabelerState, buffers: Buffers, key: jax.Array
    ) -> tuple[GailLabelerState, Metrics]:
        settings, online, scales = self._settings, buffers.online, state.scales
        expert_key, agent_key, step_key = jax.random.split(key, 3)
        demos = Demonstrations(buffers.prior, self._spec, settings.traj_val_ratio)
        shape = (settings.traj_batch_size,)
        expert = demos.gather(jax.random.choice(expert_key, demos.training, shape))
        span = jnp.minimum(jnp.minimum(online.size, buffers.step + 1), settings.off_policy_count)
        slots = (buffers.step - jax.random.randint(agent_key, shape, 0, span)) % len(online.packed)
        agent = layout_of(self._spec).gather(online, slots)
        if scales.moments:
            scales = scales._replace(moments=scales.moments.updated(agent.observation))
        expert, agent = map(scales.standardised, (expert, agent))
        trained, metrics = self._discriminator.step(state.discriminator, expert, agent, step_key)
        if len(demos.validation):
            held_out_slots = jax.random.choice(expert_key, demos.validation, shape)
            held_out = scales.standardised(demos.gather(held_out_slots))
            _, validation = self._discriminator.loss(trained.params, held_out, agent, step_key)
            metrics["validation_loss"] = validation["discriminator_loss"]
        return GailLabelerState(trained, scales), metrics

    def weights(self, state: GailLabelerState) -> Params:
        return state._replace(discriminator=state.discriminator.params)

    def label(self, weights: Params, batch: Batch) -> Batch:
        inputs = weights.scales.standardised(batch)
        return batch._replace(reward=self._discriminator.reward(weights.discriminator, inputs))
