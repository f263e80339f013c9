"""One skill: DDPG with hindsight, which DDPGBC and DEX each guide by demonstrations."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from acme_explore.agents.loans import fitting
from acme_explore.agents.skills import losses
from acme_explore.agents.skills.drawing import SkillRows
from acme_explore.agents.skills.settings import SkillSettings
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.errors import InputError
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.moments import RunningMoments
from acme_explore.networks.numpy_policy import RAW_LIMIT, Head, normalized
from acme_explore.networks.optimizing import Adam, Metrics, Trainable

_DEX_DEPTH = 5.0


class SkillState(NamedTuple):
    actor: Trainable
    critic: Trainable
    target_actor: Params
    target_critic: Params
    moments: RunningMoments


def scaling(moments: RunningMoments, least: float) -> Params:
    """Returns the entries that `normalized` takes."""
    return {"mean": moments.mean, "std": (moments.variance**0.5).clip(min=least)}


def having_seen(moments: RunningMoments, x: jax.Array) -> RunningMoments:
    return moments.including(x.reshape(-1, x.shape[-1]).clip(-RAW_LIMIT, RAW_LIMIT))


class Ddpg:
    reads_demonstrations = False

    def __init__(self, settings: SkillSettings, space: SkillSpace) -> None:
        self._settings, self._space = settings, space
        self._actor = Mlp(space.input_size, settings.hidden_dims, space.action_size)
        self._critic = Mlp(space.input_size + space.action_size, settings.hidden_dims, 1)
        self._actor_adam, self._critic_adam = Adam(settings.actor_lr), Adam(settings.critic_lr)

    def init(self, key: jax.Array) -> SkillState:
        actor_key, critic_key = jax.random.split(key)
        moments = RunningMoments.unseen(self._space.input_size)
        return self._state(self._actor.init(actor_key), self._critic.init(critic_key), moments)

    def adopt(self, state: SkillState, weights: Params, refusal: str) -> SkillState:
        learning = {"critic": state.critic.params, "moments": state.moments._asdict()}
        lent = fitting(state.actor.params | {"learning": learning}, weights, refusal)
        learning = lent.pop("learning")
        if f"layer_{len(lent)}" in weights:
            raise InputError(refusal)
        return self._state(lent, learning["critic"], RunningMoments(**learning["moments"]))

    def portable(self, state: SkillState, index: int) -> Params:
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
        self, state: SkillState, own: SkillRows, shown: SkillRows | None
    ) -> tuple[SkillState, Metrics]:
        """Takes a batch of the agent's rows and one of the expert's, as they are drawn."""
        inputs = scaling(state.moments, self._settings.norm_eps)

        def scaled(rows: SkillRows) -> SkillRows:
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
        rows: SkillRows,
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

    def _state(self, actor: Params, critic: Params, moments: RunningMoments) -> SkillState:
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
