"""One link of the chain: an actor that chooses a subgoal, and critics that value the choice."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from acme_explore.agents.skills import losses
from acme_explore.agents.skills.config import ViskillSettings
from acme_explore.agents.skills.learning import scaling
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.networks.distributions import TanhGaussian
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.numpy_episode import subgoal_input
from acme_explore.networks.optimizers import Adam, Metrics, TrainState


class SubgoalState(NamedTuple):
    actor: TrainState
    critics: TrainState
    log_temperature: TrainState
    target_actor: Params
    target_critics: Params
    moments: RunningMeanStd
    iterations: jax.Array


class SubgoalBatch(NamedTuple):
    """[B] states as the networks read them, choices, and what those turned out to be worth."""

    x: jax.Array
    choice: jax.Array
    target: jax.Array


class SubgoalLearner:
    """What the four agents share. Each says how it `learn`s from all records and from successes."""

    critic_count, reads_successes = 2, False

    def __init__(self, settings: ViskillSettings, space: SkillSpace) -> None:
        self._settings, self._inputs, self._size = settings, len(space.state), space.choice_size
        self._actor = Mlp(self._inputs, settings.hidden_dims, 2 * self._size)
        self._critic = Mlp(self._inputs + self._size, settings.hidden_dims, 1)
        self._actor_adam, self._critics_adam = (
            Adam(settings.sc_actor_lr),
            Adam(settings.sc_critic_lr),
        )
        self._temperature_adam = Adam(settings.temp_lr)

    def init(self, key: jax.Array) -> SubgoalState:
        actor_key, *keys = jax.random.split(key, 1 + self.critic_count)
        actor, critics = self._actor.init(actor_key), [self._critic.init(key) for key in keys]
        log_temperature = jnp.float32(math.log(self._settings.init_temperature))
        return SubgoalState(
            actor=self._actor_adam.init(actor),
            critics=self._critics_adam.init(critics),
            log_temperature=self._temperature_adam.init(log_temperature),
            target_actor=actor,
            target_critics=critics,
            moments=RunningMeanStd.init(self._inputs),
            iterations=jnp.zeros((), jnp.int32),
        )

    def inference_params(self, state: SubgoalState) -> Params:
        inputs = {"inputs": scaling(state.moments, self._settings.norm_eps)}
        return state.actor.params | (inputs if self._settings.normalize else {})

    def read(self, state: SubgoalState, raw: jax.Array) -> jax.Array:
        return subgoal_input(self.inference_params(state), raw)

    def value(self, state: SubgoalState, x: jax.Array, key: jax.Array) -> jax.Array:
        """Returns what a state is worth to the link before."""
        choice, _ = self._policy(state.actor.params, x).sample(key)
        return self._q(state.target_critics, x, choice).min(axis=0)

    def learn(
        self, state: SubgoalState, lesson: SubgoalBatch, key: jax.Array
    ) -> tuple[Any, Metrics]:
        raise NotImplementedError

    def learn_successes(
        self, state: SubgoalState, lesson: SubgoalBatch, key: jax.Array
    ) -> SubgoalState:
        return self._clone(self._step_critics(state, lesson)[0], lesson, key)

    def end_iteration(self, state: SubgoalState) -> SubgoalState:
        actor, critics = optax.incremental_update(
            (state.actor.params, state.critics.params),
            (state.target_actor, state.target_critics),
            self._settings.sc_soft_target_tau,
        )
        iterations = state.iterations + 1
        return state._replace(target_actor=actor, target_critics=critics, iterations=iterations)

    def _step_critics(
        self, state: SubgoalState, lesson: SubgoalBatch
    ) -> tuple[SubgoalState, Metrics]:
        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            q = self._q(params, lesson.x, lesson.choice)
            value = ((q - lesson.target) ** 2).mean(axis=1).sum()
            means = {"chain_q": q.mean(), "chain_target": lesson.target.mean()}
            return value, means | {"chain_critic_loss": value}

        critics, metrics = self._critics_adam.step(state.critics, loss)
        return state._replace(critics=critics), metrics

    def _step_actor(self, state: SubgoalState, loss: Callable[[Params], Any]) -> SubgoalState:
        actor, _ = self._actor_adam.step(state.actor, lambda params: (loss(params), {}))
        return state._replace(actor=actor)

    def _climb(self, state: SubgoalState, x: jax.Array, key: Any, temperature: Any) -> SubgoalState:
        def loss(params: Params) -> jax.Array:
            choice, log_prob = self._policy(params, x).sample(key)
            q = self._q(state.critics.params, x, choice)
            return -losses.soft_value(q=q, log_prob=log_prob, temperature=temperature).mean()

        return self._step_actor(state, loss)

    def _clone(self, state: SubgoalState, lesson: SubgoalBatch, key: jax.Array) -> SubgoalState:
        def worth(choice: jax.Array) -> jax.Array:
            return self._q(state.critics.params, lesson.x, choice).min(axis=0)

        policy = self._policy(state.actor.params, lesson.x)
        keys = jax.random.split(key, self._settings.n_action_samples)
        usual = jax.vmap(lambda key: worth(policy.sample(key)[0]))(keys).mean(axis=0)
        return self._step_actor(
            state,
            lambda params: losses.weighted_cloning_loss(
                advantage=worth(lesson.choice) - usual,
                log_prob=self._policy(params, lesson.x).log_prob(lesson.choice),
                lam=self._settings.lam,
            ),
        )

    def _policy(self, params: Params, x: jax.Array) -> TanhGaussian:
        mean, raw = jnp.split(self._actor(params, x), 2, axis=-1)
        return TanhGaussian(mean, losses.bounded_log_std(jnp, raw))

    def _q(self, critics: Params, x: jax.Array, choice: jax.Array) -> jax.Array:
        return jnp.stack([self._critic(critic, x, choice)[..., 0] for critic in critics])


class SubgoalSac(SubgoalLearner):
    def value(self, state: SubgoalState, x: jax.Array, key: jax.Array) -> jax.Array:
        choice, log_prob = self._policy(state.actor.params, x).sample(key)
        q, temperature = self._q(state.target_critics, x, choice), jnp.exp(state.log_temperature[0])
        return losses.soft_value(q=q, log_prob=log_prob, temperature=temperature)

    def learn(
        self, state: SubgoalState, lesson: SubgoalBatch, key: jax.Array
    ) -> tuple[Any, Metrics]:
        state, metrics = self._step_critics(state, lesson)
        entropy = -self._policy(state.actor.params, lesson.x).sample(key)[1].mean()
        state = self._climb(state, lesson.x, key, jnp.exp(state.log_temperature.params))
        log_temperature, _ = self._temperature_adam.step(
            state.log_temperature, lambda value: (jnp.exp(value) * (entropy + self._size), {})
        )
        return state._replace(log_temperature=log_temperature), metrics | {"chain_entropy": entropy}


class SubgoalAwac(SubgoalLearner):
    reads_successes = True

    def learn(
        self, state: SubgoalState, lesson: SubgoalBatch, key: jax.Array
    ) -> tuple[Any, Metrics]:
        state, metrics = self._step_critics(state, lesson)
        return self._clone(state, lesson, key), metrics


class SubgoalSacSil(SubgoalLearner):
    reads_successes = True

    def learn(
        self, state: SubgoalState, lesson: SubgoalBatch, key: jax.Array
    ) -> tuple[Any, Metrics]:
        state, metrics = self._step_critics(state, lesson)
        if not (delay := self._settings.policy_delay):
            return state, metrics
        is_due = (state.iterations + 1) % delay == 0
        return jax.lax.cond(
            is_due, lambda: self._climb(state, lesson.x, key, 0.0), lambda: state
        ), metrics


class SubgoalDdpg(SubgoalLearner):
    critic_count = 1

    def value(self, state: SubgoalState, x: jax.Array, key: jax.Array) -> jax.Array:
        return self._q(state.target_critics, x, self._choice(state.target_actor, x))[0]

    def learn(
        self, state: SubgoalState, lesson: SubgoalBatch, key: jax.Array
    ) -> tuple[Any, Metrics]:
        state, metrics = self._step_critics(state, lesson)

        def loss(params: Params) -> jax.Array:
            return -self._q(state.critics.params, lesson.x, self._choice(params, lesson.x)).mean()

        return self._step_actor(state, loss), metrics

    def _choice(self, params: Params, x: jax.Array) -> jax.Array:
        return jnp.tanh(self._policy(params, x).mean)


AGENTS = {"sac": SubgoalSac, "awac": SubgoalAwac, "sac_sil": SubgoalSacSil, "ddpg": SubgoalDdpg}
