"""Skill learning: one goal-conditioned policy for each subtask, by DDPG, DDPGBC or DEX.

ViSkill's second stage, which chains the skills, is in `chaining.py` and `subgoals.py`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from acme_explore.agents.core.losses import clipped_target
from acme_explore.agents.core.spec import matching_params
from acme_explore.agents.skills import losses
from acme_explore.agents.skills.config import SkillSettings
from acme_explore.agents.skills.her import Episodes, SkillBatch, sample_where
from acme_explore.agents.skills.networks import (
    SkillNetworks,
    member,
    normalizer_params,
    stacked,
    updated_moments,
    with_member,
)
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.errors import InputError
from acme_explore.networks.mlp import Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.numpy_policy import normalized
from acme_explore.networks.optimizers import Adam, Metrics, TrainState, update_if
from acme_explore.networks.policy_description import Head
from acme_explore.replay.samplers import Buffers

_DEX_MAX_COST = 5.0  # DEX's penalty adds to each step's cost, so its targets are clipped lower.


class SkillState(NamedTuple):
    """The state of one skill."""

    actor: TrainState
    critic: TrainState
    target_actor: Params
    target_critic: Params
    moments: RunningMeanStd


class SkillsState(NamedTuple):
    """The states of all skills, stacked by subtask, and their total number of updates."""

    skills: SkillState
    updates: jax.Array


class Skills:
    """The update rule that trains one skill for each subtask.

    An update is one cycle of `update_epoch` iterations on one skill, and the skills take turns. A
    cycle comes every `cycle_steps` environment steps, the length of `workers` average subtasks.
    """

    name = "policy"

    def __init__(self, settings: SkillSettings, space: SkillSpace) -> None:
        self.agent = SKILL_LEARNERS[settings.sl_agent](settings, space)
        self.cycle_steps = round(settings.workers * sum(space.lengths) / space.count)
        self._settings, self._space = settings, space

    def init(self, key: jax.Array) -> SkillsState:
        skills = stacked(self.agent.init, key, self._space.count)
        return SkillsState(skills, jnp.zeros((), jnp.int32))

    def update(
        self, state: SkillsState, buffers: Buffers, key: jax.Array, in_chains: Any = False
    ) -> tuple[SkillsState, Metrics]:
        """Trains the skill whose turn it is, if replay holds an episode of its subtask.

        With `in_chains`, the skill also learns from its part of episodes of the whole task.
        """
        index = buffers.step // self.cycle_steps % self._space.count
        online = Episodes(buffers.online, self._space.online, self._space)
        allowed = online.skill_mask(self._settings, index, in_chains)

        def train(state: SkillsState) -> tuple[SkillsState, Metrics]:
            online_key, demo_key = jax.random.split(key)
            skill, demo = member(state.skills, index), None
            batch = self._sample(online, allowed, index, online_key)
            moments = skill.moments
            if self.agent.reads_demonstrations:
                prior = Episodes(buffers.prior, self._space.prior, self._space)
                is_demo = prior.skill_mask(self._settings, index, in_chains=True)
                demo = self._sample(prior, is_demo, index, demo_key)
                # The demonstrations enter the moments in the first cycle, weighted by their number.
                initial = updated_moments(moments, demo.x)
                initial = initial._replace(rows=is_demo.sum(dtype=jnp.float32))
                moments = jax.tree.map(
                    lambda *both: jnp.where(skill.moments.rows < 1, *both), initial, moments
                )
            new_inputs = batch.x.reshape(-1, batch.x.shape[-1])[: self.cycle_steps]
            skill, metrics = jax.lax.scan(
                lambda skill, batches: self.agent.iterate(skill, *batches),
                skill._replace(moments=updated_moments(moments, new_inputs)),
                (batch, demo),
            )
            updates = state.updates + self._settings.update_epoch
            state = SkillsState(with_member(state.skills, index, skill), updates)
            return state, jax.tree.map(jnp.mean, metrics)

        return update_if(allowed.any(), train, state)

    def weights(self, state: SkillsState) -> Params:
        """Returns the weights that `Hierarchy` runs, in which the subgoals are the task's own."""
        space, skills = self._space, jax.tree.map(np.asarray, state.skills)
        policies = {
            str(i): self.agent.inference_params(member(skills, i), i) for i in range(space.count)
        }
        if not space.chain or space.count == 1:
            return {"skills": policies}
        positions = np.arange(space.subgoal_size)
        chain = {
            **{name: getattr(space, name) for name in ("progress", "state", "desired")},
            "starts": np.array(space.chain.starts),
            "is_free": np.array([~np.isin(positions, each.fixed) for each in space.chain.subtasks]),
            "bound": np.float32(space.chain.bound),
            "is_on": np.False_,
        }
        return {"skills": policies, "chain": chain}

    def critic_updates(self, state: SkillsState) -> jax.Array:
        return state.updates

    def _sample(self, episodes: Episodes, allowed: jax.Array, index: Any, key: Any) -> SkillBatch:
        """Returns the [update_epoch, B] transitions of one cycle."""
        slots_key, goals_key = jax.random.split(key)
        shape = self._settings.update_epoch, self._settings.batch_size
        slots = sample_where(allowed, shape, slots_key)
        return episodes.skill_batch(self._settings, index, slots, goals_key)


class Ddpg:
    """DDPG for one goal-conditioned skill, and the base of DDPGBC and DEX.

    Unlike standard DDPG, it normalises its inputs, clips its targets to the possible returns, and
    adds the mean squared action to the actor's loss. Its targets have no terminal mask, since
    subtasks end only on the clock.
    """

    reads_demonstrations = False

    def __init__(self, settings: SkillSettings, space: SkillSpace) -> None:
        self._settings, self._space = settings, space
        self._networks = SkillNetworks(space, settings.hidden_dims)
        self._actor_adam, self._critic_adam = Adam(settings.actor_lr), Adam(settings.critic_lr)

    def init(self, key: jax.Array) -> SkillState:
        actor_key, critic_key = jax.random.split(key)
        actor, critic = self._networks.actor.init(actor_key), self._networks.critic.init(critic_key)
        return self._new_state(actor, critic, RunningMeanStd.init(self._space.input_size))

    def load_pretrained(self, state: SkillState, weights: Params, refusal: str) -> SkillState:
        """Returns a state with an earlier run's `inference_params`, and with new optimisers.

        Raises `InputError` with the message `refusal` if the networks have other sizes.
        """
        learning = {"critic": state.critic.params, "moments": state.moments._asdict()}
        actor = matching_params(state.actor.params | {"learning": learning}, weights, refusal)
        learning = actor.pop("learning")
        if f"layer_{len(actor)}" in weights:  # The earlier actor is deeper.
            raise InputError(refusal)
        return self._new_state(actor, learning["critic"], RunningMeanStd(**learning["moments"]))

    def inference_params(self, state: SkillState, index: int) -> Params:
        """Returns the NumPy policy of subtask `index`. Only `load_pretrained` reads `learning`."""
        columns = np.concatenate([self._space.state, self._space.desired[index]])
        return state.actor.params | {
            "head": np.int32(Head.DETERMINISTIC),
            "inputs": self._normalizer(state) | {"columns": columns},
            "learning": {"critic": state.critic.params, "moments": state.moments._asdict()},
        }

    def value(self, state: SkillState, raw_x: jax.Array) -> jax.Array:
        """Returns [B] values Q(x, pi(x)) for inputs that are not yet normalised."""
        networks, x = self._networks, normalized(self._normalizer(state), raw_x)
        return networks.q(state.critic.params, x, networks.action(state.actor.params, x))

    def iterate(
        self, state: SkillState, batch: SkillBatch, demo: SkillBatch | None
    ) -> tuple[SkillState, Metrics]:
        """Learns from a raw batch of the agent and one of the expert, then moves the targets."""
        normalizer = self._normalizer(state)

        def scaled(raw: SkillBatch) -> SkillBatch:
            x, next_x = normalized(normalizer, raw.x), normalized(normalizer, raw.next_x)
            return raw._replace(x=x, next_x=next_x, reward=self._settings.reward_scale * raw.reward)

        state, metrics = self._learn(state, scaled(batch), demo and scaled(demo))
        actor, critic = optax.incremental_update(
            (state.actor.params, state.critic.params),
            (state.target_actor, state.target_critic),
            self._settings.tau,
        )
        return state._replace(target_actor=actor, target_critic=critic), metrics

    def _learn(self, state: SkillState, batch: SkillBatch, demo: Any) -> tuple[SkillState, Metrics]:
        return self._step(state, batch)

    def _step(
        self,
        state: SkillState,
        batch: SkillBatch,
        imitation: Callable[[jax.Array], Any] = lambda action: 0.0,
        penalty: Callable[[jax.Array], Any] = lambda next_action: 0.0,
        max_cost: float = 1.0,
        num_batches: int = 1,
    ) -> tuple[SkillState, Metrics]:
        """Takes one step on the critic, and then one on the actor.

        Args:
          imitation: Maps the actor's actions to [B] terms that are added to its loss.
          penalty: Maps the target actor's next actions to [B] terms that the targets lose.
          max_cost: The targets are clipped to the return of this cost at every step.
          num_batches: The batches that `batch` joins. Each loss is the sum of their means.
        """
        networks, discount = self._networks, self._settings.discount
        next_action = networks.action(state.target_actor, batch.next_x)
        target = clipped_target(
            reward=batch.reward,
            discount=discount,
            next_value=networks.q(state.target_critic, batch.next_x, next_action),
            bounds=losses.return_bounds(discount, max_cost),
            penalty=penalty(next_action),
        )

        def critic_loss(params: Params) -> tuple[jax.Array, Metrics]:
            q = networks.q(params, batch.x, batch.action)
            loss = num_batches * ((q - target) ** 2).mean()
            return loss, {"critic_loss": loss, "q": q.mean(), "target": target.mean()}

        critic, critic_metrics = self._critic_adam.step(state.critic, critic_loss)

        def actor_loss(params: Params) -> tuple[jax.Array, Metrics]:
            action = networks.action(params, batch.x)
            q = networks.q(critic.params, batch.x, action)
            mean_loss = losses.skill_actor_loss(q=q, action=action, imitation=imitation(action))
            loss = num_batches * mean_loss
            return loss, {"actor_loss": loss}

        actor, actor_metrics = self._actor_adam.step(state.actor, actor_loss)
        return state._replace(actor=actor, critic=critic), critic_metrics | actor_metrics

    def _new_state(self, actor: Params, critic: Params, moments: RunningMeanStd) -> SkillState:
        train_states = self._actor_adam.init(actor), self._critic_adam.init(critic)
        return SkillState(*train_states, actor, critic, moments)

    def _normalizer(self, state: SkillState) -> Params:
        return normalizer_params(state.moments, self._settings.norm_eps)

    def _weighted_distance(self, action: jax.Array, expert: jax.Array) -> jax.Array:
        settings = self._settings
        return settings.aux_weight * losses.action_distance(action, expert, settings.p_dist)


class DdpgBc(Ddpg):
    """DDPGBC (Nair et al., 2018): a DDPG step on the agent's batch, then one on the expert's.

    The second step adds a cloning loss behind the Q-filter: the actor imitates an expert's action
    only where the target critic values that action at least as highly as the actor's.
    """

    reads_demonstrations = True

    def _learn(self, state: SkillState, batch: SkillBatch, demo: Any) -> tuple[SkillState, Metrics]:
        state, metrics = self._step(state, batch)
        expert_q = self._networks.q(state.target_critic, demo.x, demo.action)

        def imitation(action: jax.Array) -> jax.Array:
            actor_q = self._networks.q(state.target_critic, demo.x, jax.lax.stop_gradient(action))
            return (expert_q >= actor_q) * self._weighted_distance(action, demo.action)

        return self._step(state, demo, imitation)[0], metrics


class Dex(Ddpg):
    """DEX (Huang et al., 2023): DDPG that stays near the expert's action in every state.

    The distance to the expert's action is added to the actor's loss and subtracted from the
    critic's target. In the agent's own states, that action is estimated from the nearest
    transitions of the expert's batch. One step covers both batches.
    """

    reads_demonstrations = True

    def _learn(self, state: SkillState, batch: SkillBatch, demo: Any) -> tuple[SkillState, Metrics]:
        def expert_actions(x: jax.Array, demo_x: jax.Array, demo_action: jax.Array) -> jax.Array:
            estimated = losses.estimate_expert_action(
                x, demo_x=demo_x, demo_action=demo_action, k=self._settings.k
            )
            return jnp.concatenate([estimated, demo_action])

        expert = expert_actions(batch.x, demo.x, demo.action)
        next_expert = expert_actions(batch.next_x, demo.next_x, demo.next_action)
        return self._step(
            state,
            jax.tree.map(lambda *both: jnp.concatenate(both), batch, demo),
            imitation=lambda action: self._weighted_distance(action, expert),
            penalty=lambda next_action: self._weighted_distance(next_action, next_expert),
            max_cost=_DEX_MAX_COST,
            num_batches=2,
        )


SKILL_LEARNERS = {"ddpg": Ddpg, "ddpgbc": DdpgBc, "dex": Dex}
