"""The discriminator as the source of PPO's rewards, and as a labeler for SAC."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.agents.imitation import losses
from acme_explore.agents.imitation.config import GailSacSettings, GailSettings
from acme_explore.agents.imitation.demonstrations import Demonstrations
from acme_explore.agents.imitation.discriminator import Discriminator
from acme_explore.agents.imitation.networks import Scales
from acme_explore.agents.imitation.ppo import RewardOutput
from acme_explore.envs.spec import TaskSpec
from acme_explore.networks.mlp import Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.optimizers import Metrics, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.extras import ROLLOUT_INFO, RolloutInfo
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import Buffers, Sampler, all_buffers


class Returns(NamedTuple):
    """The discounted sums so far of the episodes that go on, and the moments of all such sums."""

    episodes: jax.Array
    sums: jax.Array
    moments: RunningMeanStd

    @classmethod
    def of_none(cls, environments: int) -> "Returns":
        return cls(jnp.full(environments, -1), jnp.zeros(environments), RunningMeanStd.init())

    def updated(self, reward: jax.Array, rollout_info: RolloutInfo, gamma: float) -> "Returns":
        earlier = (rollout_info.episode[:, None] == self.episodes) @ self.sums
        terms = reward + gamma * rollout_info.starts_chunk * earlier
        sums = losses.discounted(terms, gamma * ~rollout_info.starts_chunk)
        goes_on = jnp.roll(rollout_info.starts_chunk, -1) & ~rollout_info.ends_episode
        lasts = jnp.argsort(~goes_on)[: len(self.sums)]
        episodes = jnp.where(goes_on[lasts], rollout_info.episode[lasts], -1)
        return Returns(episodes, sums[lasts], self.moments.updated(sums))


class GailState(NamedTuple):
    discriminator: TrainState
    returns: Returns


class GailRewards:
    """Trains the discriminator on a round, and then has it pay that round."""

    def __init__(self, settings: GailSettings, spec: TaskSpec, judge: Discriminator) -> None:
        self._settings, self._spec, self._judge = settings, spec, judge

    def init(self, key: jax.Array) -> GailState:
        return GailState(self._judge.init(key), Returns.of_none(self._settings.num_processes))

    def pay(
        self, state: Any, rows: Batch, scales: Scales, sources: Buffers, key: Any
    ) -> RewardOutput:
        settings = self._settings
        data = Demonstrations(sources.prior, self._spec, settings.traj_val_ratio)
        rows = rows._replace(action=rows.action.clip(-1, 1) / scales.policy_factor(settings))
        if settings.il_in_action_norm or settings.il_out_action_norm:
            action_std = data.at(data.some(data.training)).action.std(axis=0, ddof=1)
            scales = scales._replace(action_std=action_std)
        if not settings.gail_state_norm:
            scales = scales._replace(moments=())
        rows = scales.standardised(rows)

        def expert_at(slots: Any) -> Batch:
            own = scales.standardised(data.at(slots))
            return own._replace(action=own.action / scales.expert_divisor(settings))

        def step(judge: TrainState, inputs: tuple) -> tuple[TrainState, Metrics]:
            expert_slots, agent_slots, key = inputs
            agent = jax.tree.map(lambda column: column[agent_slots], rows)
            return self._judge.step(judge, expert_at(expert_slots), agent, key)

        keys = jax.random.split(key, settings.n_gail_epochs)
        epochs = jax.vmap(lambda key: self._epoch(data, len(rows.reward), key))(keys)
        batches = jax.tree.map(lambda each: each.reshape(-1, *each.shape[2:]), epochs)
        judge, metrics = jax.lax.scan(step, state.discriminator, batches)
        reward, returns = self._judge.reward(judge.params, rows), state.returns
        metrics = jax.tree.map(jnp.mean, metrics | {"imitation_reward": reward})
        if len(data.validation):
            held_out = self._judge.loss(
                judge.params, expert_at(data.some(data.validation)), rows, key
            )
            metrics["validation_loss"] = held_out[1]["discriminator_loss"]
        if settings.gail_reward_norm:
            returns = returns.updated(
                reward, RolloutInfo(**sources.weights[ROLLOUT_INFO]), settings.gamma
            )
            reward /= returns.moments.std
        return RewardOutput(GailState(judge, returns), reward, scales.action_std, metrics)

    def _epoch(self, data: Demonstrations, agent_rows: int, key: jax.Array) -> tuple:
        """Returns pairs of batches, each with a key, until either side runs out."""
        size = self._settings.traj_batch_size
        agent_size, count = min(size, agent_rows), len(data.training) // size
        if self._settings.gail_max_agent_batch_size:
            agent_size = max(1, agent_rows // count)
        count = min(count, agent_rows // agent_size)
        expert_key, agent_key, steps_key = jax.random.split(key, 3)
        expert = data.shuffled(expert_key)[: count * size]
        agent = jax.random.permutation(agent_key, agent_rows)[: count * agent_size]
        return (
            expert.reshape(count, -1),
            agent.reshape(count, -1),
            jax.random.split(steps_key, count),
        )


class LabelerState(NamedTuple):
    discriminator: TrainState
    scales: Scales


class GailLabeler:
    """Takes one step for each online row, and replaces the reward of each row that is drawn."""

    name = "discriminator"
    table = "judged"

    def __init__(self, settings: GailSacSettings, spec: TaskSpec, judge: Discriminator) -> None:
        self.sampler: Sampler = all_buffers
        self.start_step = settings.start_training
        self._settings, self._spec, self._judge = settings, spec, judge

    def init(self, key: jax.Array) -> LabelerState:
        scales = Scales.neutral(self._spec, self._settings.gail_state_norm)
        return LabelerState(self._judge.init(key), scales)

    def update(
        self, state: LabelerState, sources: Buffers, key: jax.Array
    ) -> tuple[LabelerState, Metrics]:
        settings, online, scales = self._settings, sources.online, state.scales
        expert_key, agent_key, step_key = jax.random.split(key, 3)
        data = Demonstrations(sources.prior, self._spec, settings.traj_val_ratio)
        shape = (settings.traj_batch_size,)
        expert = data.at(jax.random.choice(expert_key, data.training, shape))
        span = jnp.minimum(jnp.minimum(online.size, sources.step + 1), settings.off_policy_count)
        slots = (sources.step - jax.random.randint(agent_key, shape, 0, span)) % len(online.packed)
        agent = layout_of(self._spec).gather(online, slots)
        if scales.moments:
            scales = scales._replace(moments=scales.moments.updated(agent.observation))
        expert, agent = map(scales.standardised, (expert, agent))
        judge, metrics = self._judge.step(state.discriminator, expert, agent, step_key)
        if len(data.validation):
            held_out = data.at(jax.random.choice(expert_key, data.validation, shape))
            judged = self._judge.loss(judge.params, scales.standardised(held_out), agent, step_key)
            metrics["validation_loss"] = judged[1]["discriminator_loss"]
        return LabelerState(judge, scales), metrics

    def weights(self, state: LabelerState) -> Params:
        return state._replace(discriminator=state.discriminator.params)

    def label(self, weights: Params, batch: Batch) -> Batch:
        seen = weights.scales.standardised(batch)
        return batch._replace(reward=self._judge.reward(weights.discriminator, seen))
