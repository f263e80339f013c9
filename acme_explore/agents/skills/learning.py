"""One skill: DDPG with hindsight, which DDPGBC and DEX each guide by demonstrations.

The rule that trains a skill for each subtask. They take the rounds in turn.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from acme_explore.agents.skills import losses
from acme_explore.agents.skills.config import SkillSettings
from acme_explore.agents.skills.her import Episodes, SkillBatch, sample_where
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.agents.skills.stacks import member, stacked, with_member
from acme_explore.agents.spec import matching_params
from acme_explore.errors import InputError
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.numpy_policy import RAW_LIMIT, Head, normalized
from acme_explore.networks.optimizers import Adam, Metrics, TrainState, update_if
from acme_explore.replay.samplers import Buffers

_DEX_DEPTH = 5.0


class SkillState(NamedTuple):
    actor: TrainState
    critic: TrainState
    target_actor: Params
    target_critic: Params
    moments: RunningMeanStd


def scaling(moments: RunningMeanStd, least: float) -> Params:
    """Returns the entries that `normalized` takes."""
    return {"mean": moments.mean, "std": (moments.variance**0.5).clip(min=least)}


def having_seen(moments: RunningMeanStd, x: jax.Array) -> RunningMeanStd:
    return moments.updated(x.reshape(-1, x.shape[-1]).clip(-RAW_LIMIT, RAW_LIMIT))


class Ddpg:
    reads_demonstrations = False

    def __init__(self, settings: SkillSettings, space: SkillSpace) -> None:
        self._settings, self._space = settings, space
        self._actor = Mlp(space.input_size, settings.hidden_dims, space.action_size)
        self._critic = Mlp(space.input_size + space.action_size, settings.hidden_dims, 1)
        self._actor_adam, self._critic_adam = Adam(settings.actor_lr), Adam(settings.critic_lr)

    def init(self, key: jax.Array) -> SkillState:
        actor_key, critic_key = jax.random.split(key)
        moments = RunningMeanStd.init(self._space.input_size)
        return self._state(self._actor.init(actor_key), self._critic.init(critic_key), moments)

    def load_pretrained(self, state: SkillState, weights: Params, refusal: str) -> SkillState:
        learning = {"critic": state.critic.params, "moments": state.moments._asdict()}
        lent = matching_params(state.actor.params | {"learning": learning}, weights, refusal)
        learning = lent.pop("learning")
        if f"layer_{len(lent)}" in weights:
            raise InputError(refusal)
        return self._state(lent, learning["critic"], RunningMeanStd(**learning["moments"]))

    def inference_params(self, state: SkillState, index: int) -> Params:
        columns = np.concatenate([self._space.state, self._space.desired[index]])
        return state.actor.params | {
            "head": np.int32(Head.DETERMINISTIC),
            "inputs": scaling(state.moments, self._settings.norm_eps) | {"columns": columns},
            "learning": {"critic": state.critic.params, "moments": state.moments._asdict()},
        }

    def value(self, state: SkillState, raw_x: jax.Array) -> jax.Array:
        x = normalized(scaling(state.moments, self._settings.norm_eps), raw_x)
        return self._q(state.critic.params, x, self._act(state.actor.params, x))

    def iterate(
        self, state: SkillState, own: SkillBatch, shown: SkillBatch | None
    ) -> tuple[SkillState, Metrics]:
        """Takes a batch of the agent's rows and one of the expert's, as they are drawn."""
        inputs = scaling(state.moments, self._settings.norm_eps)

        def scaled(rows: SkillBatch) -> SkillBatch:
            x, next_x = normalized(inputs, rows.x), normalized(inputs, rows.next_x)
            reward = self._settings.reward_scale * rows.reward
            return rows._replace(x=x, next_x=next_x, reward=reward)

        state, metrics = self._learn(state, scaled(own), shown and scaled(shown))
        actor, critic = optax.incremental_update(
            (state.actor.params, state.critic.params),
            (state.target_actor, state.target_critic),
            self._settings.tau,
        )
        return state._replace(target_actor=actor, target_critic=critic), metrics

    def _learn(self, state: SkillState, own: Any, shown: Any) -> tuple[SkillState, Metrics]:
        return self._step(state, own)

    def _step(
        self,
        state: SkillState,
        rows: SkillBatch,
        imitation: Callable[[jax.Array], Any] = lambda action: 0.0,
        penalty: Callable[[jax.Array], Any] = lambda next_action: 0.0,
        depth: float = 1.0,
        batches: int = 1,
    ) -> tuple[SkillState, Metrics]:
        """Steps the critic, then the actor. Losses are the sums of the `batches`' means."""
        next_action = self._act(state.target_actor, rows.next_x)
        target = losses.skill_target(
            reward=rows.reward,
            next_q=self._q(state.target_critic, rows.next_x, next_action),
            discount=self._settings.discount,
            penalty=penalty(next_action),
            depth=depth,
        )

        def critic_loss(params: Params) -> tuple[jax.Array, Metrics]:
            q = self._q(params, rows.x, rows.action)
            value = batches * ((q - target) ** 2).mean()
            return value, {"critic_loss": value, "q": q.mean(), "target": target.mean()}

        critic, critic_metrics = self._critic_adam.step(state.critic, critic_loss)

        def actor_loss(params: Params) -> tuple[jax.Array, Metrics]:
            action = self._act(params, rows.x)
            q = self._q(critic.params, rows.x, action)
            value = batches * losses.skill_actor_loss(
                q=q, action=action, imitation=imitation(action)
            )
            return value, {"actor_loss": value}

        actor, actor_metrics = self._actor_adam.step(state.actor, actor_loss)
        return state._replace(actor=actor, critic=critic), critic_metrics | actor_metrics

    def _state(self, actor: Params, critic: Params, moments: RunningMeanStd) -> SkillState:
        trained = self._actor_adam.init(actor), self._critic_adam.init(critic)
        return SkillState(*trained, actor, critic, moments)

    def _act(self, params: Params, x: jax.Array) -> jax.Array:
        return jnp.tanh(self._actor(params, x))

    def _q(self, params: Params, x: jax.Array, action: jax.Array) -> jax.Array:
        return self._critic(params, x, action)[..., 0]

    def _distance(self, action: jax.Array, expert: jax.Array) -> jax.Array:
        settings = self._settings
        return settings.aux_weight * losses.action_distance(action, expert, settings.p_dist)


class DdpgBc(Ddpg):
    """Copies the expert's action wherever the target critic rates it no worse than its own."""

    reads_demonstrations = True

    def _learn(self, state: SkillState, own: Any, shown: Any) -> tuple[SkillState, Metrics]:
        state, metrics = self._step(state, own)
        of_expert = self._q(state.target_critic, shown.x, shown.action)

        def imitation(action: jax.Array) -> jax.Array:
            of_own = self._q(state.target_critic, shown.x, jax.lax.stop_gradient(action))
            return (of_expert >= of_own) * self._distance(action, shown.action)

        return self._step(state, shown, imitation)[0], metrics


class Dex(Ddpg):
    """Stays near the expert's action everywhere, as the nearest demonstrations suggest it."""

    reads_demonstrations = True

    def _learn(self, state: SkillState, own: Any, shown: Any) -> tuple[SkillState, Metrics]:
        def expert(x: jax.Array, known: jax.Array, actions: jax.Array) -> jax.Array:
            guessed = losses.neighbours_action(x, known=known, actions=actions, k=self._settings.k)
            return jnp.concatenate([guessed, actions])

        now = expert(own.x, shown.x, shown.action)
        following = expert(own.next_x, shown.next_x, shown.next_action)
        return self._step(
            state,
            jax.tree.map(lambda *parts: jnp.concatenate(parts), own, shown),
            imitation=lambda action: self._distance(action, now),
            penalty=lambda action: self._distance(action, following),
            depth=_DEX_DEPTH,
            batches=2,
        )


AGENTS = {"ddpg": Ddpg, "ddpgbc": DdpgBc, "dex": Dex}


class SkillsState(NamedTuple):
    skills: SkillState
    updates: jax.Array


class Skills:
    name = "policy"

    def __init__(self, settings: SkillSettings, space: SkillSpace) -> None:
        self.agent = AGENTS[settings.sl_agent](settings, space)
        self.round_steps = round(settings.workers * sum(space.lengths) / space.count)
        self._settings, self._space = settings, space

    def init(self, key: jax.Array) -> SkillsState:
        skills = stacked(self.agent.init, key, self._space.count)
        return SkillsState(skills, jnp.zeros((), jnp.int32))

    def update(
        self, state: SkillsState, sources: Buffers, key: jax.Array, in_chains: Any = False
    ) -> tuple[SkillsState, Metrics]:
        """Does nothing until the skill whose turn it is has an episode of its own."""
        index = sources.step // self.round_steps % self._space.count
        online = Episodes(sources.online, self._space.online, self._space)
        allowed = online.has_rows(self._settings, index, in_chains)

        def train(state: SkillsState) -> tuple[SkillsState, Metrics]:
            own_key, shown_key = jax.random.split(key)
            skill, shown = member(state.skills, index), None
            own = self._draw(online, allowed, index, own_key)
            moments = skill.moments
            if self.agent.reads_demonstrations:
                prior = Episodes(sources.prior, self._space.prior, self._space)
                is_shown = prior.has_rows(self._settings, index, in_chains=True)
                shown = self._draw(prior, is_shown, index, shown_key)
                # The demonstrations count once, as many rows as they have.
                first = having_seen(moments, shown.x)._replace(rows=is_shown.sum(dtype=jnp.float32))
                moments = jax.tree.map(
                    lambda *m: jnp.where(skill.moments.rows < 1, *m), first, moments
                )
            newly = own.x.reshape(-1, own.x.shape[-1])[: self.round_steps]
            skill, metrics = jax.lax.scan(
                lambda skill, rows: self.agent.iterate(skill, *rows),
                skill._replace(moments=having_seen(moments, newly)),
                (own, shown),
            )
            updates = state.updates + self._settings.update_epoch
            state = SkillsState(with_member(state.skills, index, skill), updates)
            return state, jax.tree.map(jnp.mean, metrics)

        return update_if(allowed.any(), train, state)

    def weights(self, state: SkillsState) -> Params:
        space, skills = self._space, jax.tree.map(np.asarray, state.skills)
        own = {
            str(i): self.agent.inference_params(member(skills, i), i) for i in range(space.count)
        }
        if not space.chain or space.count == 1:
            return {"skills": own}
        positions = np.arange(space.choice_size)
        chain = {
            **{name: getattr(space, name) for name in ("progress", "state", "desired")},
            "starts": np.array(space.chain.starts),
            "is_free": np.array([~np.isin(positions, each.fixed) for each in space.chain.subtasks]),
            "bound": np.float32(space.chain.bound),
            "is_on": np.False_,
        }
        return {"skills": own, "chain": chain}

    def critic_updates(self, state: SkillsState) -> jax.Array:
        return state.updates

    def _draw(self, episodes: Episodes, allowed: jax.Array, index: Any, key: Any) -> SkillBatch:
        slots_key, goals_key = jax.random.split(key)
        shape = self._settings.update_epoch, self._settings.batch_size
        slots = sample_where(allowed, shape, slots_key)
        return episodes.skill_rows(self._settings, index, slots, goals_key)
