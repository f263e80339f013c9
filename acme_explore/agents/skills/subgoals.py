"""The four subgoal learners of ViSkill. Each learns which subgoal to give one subtask's skill.

They differ from the standard algorithms in their critics' target, which is not their own value of
the next state but the next subtask's. `chaining.py` computes it, and it arrives with the batch.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from acme_explore.agents.core.losses import soft_value, summed_critic_loss, temperature_loss
from acme_explore.agents.skills.config import ViskillSettings
from acme_explore.agents.skills.losses import weighted_cloning_loss
from acme_explore.agents.skills.networks import SubgoalNetworks, normalizer_params
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.networks.mlp import Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.numpy_episode import subgoal_input
from acme_explore.networks.optimizers import Adam, Metrics, TrainState


class SubgoalState(NamedTuple):
    """The state of one subtask's learner. All four kinds have the same fields."""

    actor: TrainState
    critics: TrainState
    log_temperature: TrainState
    target_actor: Params
    target_critics: Params
    moments: RunningMeanStd
    iterations: jax.Array


class SubgoalBatch(NamedTuple):
    """[B] states as the networks read them, the subgoals chosen there, and the critics' targets."""

    x: jax.Array
    subgoal: jax.Array
    target: jax.Array


class SubgoalLearner:
    """The base of the subgoal learners.

    An iteration is `learn`, then `learn_successes` if `reads_successes`, then `end_iteration`.
    """

    critic_count = 2
    reads_successes = False

    def __init__(self, settings: ViskillSettings, space: SkillSpace) -> None:
        self._settings, self._space = settings, space
        self._networks = SubgoalNetworks(space, settings.hidden_dims)
        self._actor_adam = Adam(settings.sc_actor_lr)
        self._critics_adam = Adam(settings.sc_critic_lr)
        self._temperature_adam = Adam(settings.temp_lr)

    def init(self, key: jax.Array) -> SubgoalState:
        actor_key, *critic_keys = jax.random.split(key, 1 + self.critic_count)
        actor = self._networks.actor.init(actor_key)
        critics = [self._networks.critic.init(key) for key in critic_keys]
        log_temperature = jnp.float32(math.log(self._settings.init_temperature))
        return SubgoalState(
            actor=self._actor_adam.init(actor),
            critics=self._critics_adam.init(critics),
            log_temperature=self._temperature_adam.init(log_temperature),
            target_actor=actor,
            target_critics=critics,
            moments=RunningMeanStd.init(len(self._space.state)),
            iterations=jnp.zeros((), jnp.int32),
        )

    def inference_params(self, state: SubgoalState) -> Params:
        inputs = {"inputs": normalizer_params(state.moments, self._settings.norm_eps)}
        return state.actor.params | (inputs if self._settings.normalize else {})

    def preprocess(self, state: SubgoalState, raw: jax.Array) -> jax.Array:
        """Returns environment states as the networks read them, exactly as the actors do."""
        return subgoal_input(self.inference_params(state), raw)

    def value(self, state: SubgoalState, x: jax.Array, key: jax.Array) -> jax.Array:
        """Returns [B] state values by the target critics, for the previous subtask's targets."""
        subgoal, _ = self._networks.policy(state.actor.params, x).sample(key)
        return self._networks.q(state.target_critics, x, subgoal).min(axis=0)

    def learn(
        self, state: SubgoalState, batch: SubgoalBatch, key: jax.Array
    ) -> tuple[SubgoalState, Metrics]:
        """Learns from a batch that was sampled from all of the subtask's transitions."""
        raise NotImplementedError

    def learn_successes(
        self, state: SubgoalState, batch: SubgoalBatch, key: jax.Array
    ) -> SubgoalState:
        """Self-imitation: a critic step and a cloning step on subtasks that succeeded."""
        return self._weighted_clone(self._step_critics(state, batch)[0], batch, key)

    def end_iteration(self, state: SubgoalState) -> SubgoalState:
        """Moves the target networks by one Polyak step, and counts the iteration."""
        actor, critics = optax.incremental_update(
            (state.actor.params, state.critics.params),
            (state.target_actor, state.target_critics),
            self._settings.sc_soft_target_tau,
        )
        iterations = state.iterations + 1
        return state._replace(target_actor=actor, target_critics=critics, iterations=iterations)

    def _step_critics(
        self, state: SubgoalState, batch: SubgoalBatch
    ) -> tuple[SubgoalState, Metrics]:
        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            q = self._networks.q(params, batch.x, batch.subgoal)
            value = summed_critic_loss(q=q, target=batch.target)
            means = {"chain_q": q.mean(), "chain_target": batch.target.mean()}
            return value, means | {"chain_critic_loss": value}

        critics, metrics = self._critics_adam.step(state.critics, loss)
        return state._replace(critics=critics), metrics

    def _step_actor(self, state: SubgoalState, loss: Callable[[Params], Any]) -> SubgoalState:
        actor, _ = self._actor_adam.step(state.actor, lambda params: (loss(params), {}))
        return state._replace(actor=actor)

    def _maximise_q(
        self, state: SubgoalState, x: jax.Array, key: jax.Array, temperature: Any
    ) -> SubgoalState:
        """Takes one step on SAC's actor loss, mean(alpha log pi - min Q)."""

        def loss(params: Params) -> jax.Array:
            subgoal, log_prob = self._networks.policy(params, x).sample(key)
            q = self._networks.q(state.critics.params, x, subgoal)
            return -soft_value(q=q, log_prob=log_prob, temperature=temperature).mean()

        return self._step_actor(state, loss)

    def _weighted_clone(
        self, state: SubgoalState, batch: SubgoalBatch, key: jax.Array
    ) -> SubgoalState:
        """Takes one step on AWAC's actor loss. The baseline is the mean Q of policy samples."""

        def min_q(subgoal: jax.Array) -> jax.Array:
            return self._networks.q(state.critics.params, batch.x, subgoal).min(axis=0)

        policy = self._networks.policy(state.actor.params, batch.x)
        keys = jax.random.split(key, self._settings.n_action_samples)
        baseline = jax.vmap(lambda key: min_q(policy.sample(key)[0]))(keys).mean(axis=0)

        def loss(params: Params) -> jax.Array:
            return weighted_cloning_loss(
                advantage=min_q(batch.subgoal) - baseline,
                log_prob=self._networks.policy(params, batch.x).log_prob(batch.subgoal),
                lam=self._settings.lam,
            )

        return self._step_actor(state, loss)


class SubgoalSac(SubgoalLearner):
    """SAC with twin critics and a learned temperature, whose target entropy is -`subgoal_size`.

    Unlike in standard SAC, the soft value is the target of the previous subtask's critics, and each
    subtask has its own temperature.
    """

    def value(self, state: SubgoalState, x: jax.Array, key: jax.Array) -> jax.Array:
        subgoal, log_prob = self._networks.policy(state.actor.params, x).sample(key)
        q = self._networks.q(state.target_critics, x, subgoal)
        return soft_value(q=q, log_prob=log_prob, temperature=jnp.exp(state.log_temperature.params))

    def learn(
        self, state: SubgoalState, batch: SubgoalBatch, key: jax.Array
    ) -> tuple[SubgoalState, Metrics]:
        state, metrics = self._step_critics(state, batch)
        entropy = -self._networks.policy(state.actor.params, batch.x).sample(key)[1].mean()
        state = self._maximise_q(state, batch.x, key, jnp.exp(state.log_temperature.params))
        log_temperature, _ = self._temperature_adam.step(
            state.log_temperature,
            lambda params: temperature_loss(
                log_temperature=params, entropy=entropy, target_entropy=-self._space.subgoal_size
            ),
        )
        return state._replace(log_temperature=log_temperature), metrics | {"chain_entropy": entropy}


class SubgoalAwac(SubgoalLearner):
    """AWAC: advantage-weighted cloning of all subgoals, and then again of the successful ones."""

    reads_successes = True

    def learn(
        self, state: SubgoalState, batch: SubgoalBatch, key: jax.Array
    ) -> tuple[SubgoalState, Metrics]:
        state, metrics = self._step_critics(state, batch)
        return self._weighted_clone(state, batch, key), metrics


class SubgoalSacSil(SubgoalLearner):
    """SAC with self-imitation of the successful subgoals, which is ViSkill's default.

    Unlike standard SAC, it has no entropy term, and its actor maximises Q only in every
    `policy_delay`-th iteration. The count runs on across cycles.
    """

    reads_successes = True

    def learn(
        self, state: SubgoalState, batch: SubgoalBatch, key: jax.Array
    ) -> tuple[SubgoalState, Metrics]:
        state, metrics = self._step_critics(state, batch)
        if not (delay := self._settings.policy_delay):
            return state, metrics
        updated = jax.lax.cond(
            (state.iterations + 1) % delay == 0,
            lambda: self._maximise_q(state, batch.x, key, temperature=0.0),
            lambda: state,
        )
        return updated, metrics


class SubgoalDdpg(SubgoalLearner):
    """DDPG with one critic, whose deterministic actor is the mean of the subgoal policy.

    Unlike in standard DDPG, the target networks give the previous subtask's targets. Unlike in the
    skills' `Ddpg`, targets are not clipped and actions are not penalised.
    """

    critic_count = 1

    def value(self, state: SubgoalState, x: jax.Array, key: jax.Array) -> jax.Array:
        subgoal = self._networks.mean_subgoal(state.target_actor, x)
        return self._networks.q(state.target_critics, x, subgoal)[0]

    def learn(
        self, state: SubgoalState, batch: SubgoalBatch, key: jax.Array
    ) -> tuple[SubgoalState, Metrics]:
        state, metrics = self._step_critics(state, batch)

        def loss(params: Params) -> jax.Array:
            subgoal = self._networks.mean_subgoal(params, batch.x)
            return -self._networks.q(state.critics.params, batch.x, subgoal).mean()

        return self._step_actor(state, loss), metrics


SUBGOAL_LEARNERS = {
    "sac": SubgoalSac,
    "awac": SubgoalAwac,
    "sac_sil": SubgoalSacSil,
    "ddpg": SubgoalDdpg,
}
