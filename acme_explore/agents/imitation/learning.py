"""Behaviour cloning: supervised learning of the expert's actions.

The other update rules of this family are in `ppo.py`, `gail.py` and `bco.py`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.agents.imitation.config import BcSettings, CloneSettings
from acme_explore.agents.imitation.demonstrations import Demonstrations
from acme_explore.agents.imitation.networks import (
    PolicyNetwork,
    Scales,
    clipped_adam,
    linear_decay,
    policy_torso,
)
from acme_explore.envs.task import Task
from acme_explore.networks.distributions import Gaussian
from acme_explore.networks.inverse_dynamics import action_errors
from acme_explore.networks.mlp import Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.optimizers import Metrics, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.samplers import MAX_STEPS, Buffers

Labels = Callable[[Batch], jax.Array]  # From a standardised batch to the actions to learn.


class CloneState(NamedTuple):
    actor: TrainState
    scales: Scales
    order_seed: jax.Array  # This seed and an epoch's number decide how that epoch is shuffled.
    steps: jax.Array


class Bc:
    """The BC update rule. An update is `bc_num_mini_batches` Adam steps on the expert's actions."""

    name = "policy"

    def __init__(self, settings: BcSettings, task: Task) -> None:
        self._cloning, self._steps = Cloning(settings, task), settings.bc_num_mini_batches
        self.init, self.weights = self._cloning.init, self._cloning.weights

    def update(
        self, state: CloneState, buffers: Buffers, key: jax.Array
    ) -> tuple[CloneState, Metrics]:
        demos = self._cloning.demonstrations(buffers)
        return self._cloning.fit(
            self._cloning.with_moments(state, demos),
            demos,
            lambda batch: batch.action,
            steps=self._steps,
            horizon=float(self._steps) * buffers.weights[MAX_STEPS],
            key=key,
        )

    def critic_updates(self, state: CloneState) -> jax.Array:
        return state.steps


class Cloning:
    """Fits a policy to labeled demonstrations, for BC and BCO, which differ in their labels."""

    def __init__(self, settings: CloneSettings, task: Task) -> None:
        self._settings, self._task, self._adam = settings, task, clipped_adam(settings)
        self._actor = PolicyNetwork(
            settings,
            task.spec,
            policy_torso(settings, task),
            std="per_state" if settings.stochastic_policy else "none",
        )

    def init(self, key: jax.Array) -> CloneState:
        actor_key, shuffle_key = jax.random.split(key)
        return CloneState(
            actor=self._adam.init(self._actor.init(actor_key)),
            scales=Scales.init(self._task.spec, self._settings.bc_state_norm),
            order_seed=jax.random.bits(shuffle_key),
            steps=jnp.zeros((), jnp.int32),
        )

    def weights(self, state: CloneState) -> Params:
        factor = state.scales.policy_factor(self._settings)
        return self._actor.inference_params(state.actor.params, state.scales, factor)

    def demonstrations(self, buffers: Buffers) -> Demonstrations:
        return Demonstrations(buffers.prior, self._task.spec, self._settings.traj_val_ratio)

    def with_moments(self, state: CloneState, demos: Demonstrations) -> CloneState:
        """Returns the state with the moments of the expert's observations, for `bc_state_norm`.

        A network that has been trained keeps its own, since a run may go on with other data.
        """
        if not state.scales.moments:
            return state
        x = demos.gather(demos.subsample(demos.training)).observation
        measured = RunningMeanStd(jnp.float32(len(x)), x.mean(0), x.var(0, ddof=1))
        moments = jax.tree.map(
            lambda new, old: jnp.where(state.steps, old, new), measured, state.scales.moments
        )
        return state._replace(scales=state.scales._replace(moments=moments))

    def fit(
        self,
        state: CloneState,
        demos: Demonstrations,
        labels: Labels,
        *,
        steps: int,
        horizon: Any,
        key: jax.Array,
    ) -> tuple[CloneState, Metrics]:
        """Takes `steps` Adam steps, and continues the epoch in which the last call stopped.

        With `linear_lr_decay`, the learning rate reaches 0 after `horizon` steps in all.
        """
        settings, scales, size = self._settings, state.scales, self._settings.traj_batch_size
        if settings.il_in_action_norm or settings.il_out_action_norm:
            actions = labels(scales.standardised(demos.gather(demos.subsample(demos.training))))
            scales = scales._replace(action_std=actions.std(axis=0, ddof=1))
        epoch_steps = len(demos.training) // size

        def shuffle(index: jax.Array) -> jax.Array:
            epoch_key = jax.random.fold_in(jax.random.key(state.order_seed), index // epoch_steps)
            return demos.shuffled(epoch_key)

        def step(carry: tuple[TrainState, jax.Array], index: jax.Array) -> tuple[Any, Metrics]:
            actor, shuffled = carry
            needs_shuffle = (index % epoch_steps == 0) | (index == state.steps)
            shuffled = jax.lax.cond(needs_shuffle, shuffle, lambda index: shuffled, index)
            slots = jax.lax.dynamic_slice_in_dim(shuffled, index % epoch_steps * size, size)
            step_key = jax.random.fold_in(key, index)
            actor, metrics = self._adam.step(
                actor,
                lambda params: self._loss(params, scales, demos, slots, labels, step_key),
                linear_decay(index, horizon) if settings.linear_lr_decay else None,
            )
            return (actor, shuffled), metrics

        start = state.actor, jnp.zeros(len(demos.training), jnp.int32)
        (actor, _), step_metrics = jax.lax.scan(step, start, state.steps + jnp.arange(steps))
        metrics: Metrics = jax.tree.map(jnp.mean, step_metrics)
        if len(demos.validation):
            slots = jnp.asarray(demos.subsample(demos.validation))
            metrics["validation_loss"] = self._loss(actor.params, scales, demos, slots, labels)[0]
        return state._replace(actor=actor, scales=scales, steps=state.steps + steps), metrics

    def _loss(
        self,
        params: Params,
        scales: Scales,
        demos: Demonstrations,
        slots: jax.Array,
        labels: Labels,
        key: jax.Array | None = None,
    ) -> tuple[jax.Array, Metrics]:
        """Returns the mean cross-entropy of discrete actions, or else the mean squared error.

        Without a `key` it is the validation loss, which adds no noise.
        """
        settings, actor = self._settings, self._actor
        recurrent_state, mask = None, None
        if settings.recurrent_policy:
            sizes = self._task.episode_steps, settings.policy_hidden_dim
            slots, recurrent_state, is_training = demos.sequences(slots, *sizes)
            mask = is_training == (key is not None)  # A sequence holds steps of both sets.
        batch = scales.standardised(demos.gather(slots))
        x, target = batch.observation, labels(batch) / scales.expert_divisor(settings)
        if key is not None and settings.bc_noise:
            x += settings.bc_noise * jax.random.normal(jax.random.fold_in(key, 1), x.shape)
        policy = actor(params, actor.features(params, x, recurrent_state))
        outputs = policy[0]  # The logits, or the mean.
        if key is not None and settings.stochastic_policy and isinstance(policy, Gaussian):
            outputs += jnp.exp(policy.log_std) * jax.random.normal(key, outputs.shape)
        errors = action_errors(outputs=outputs, action=target, is_discrete=actor.is_discrete)
        metrics = {"bc_loss": errors.mean(where=mask)}
        if actor.is_discrete:
            metrics["bc_accuracy"] = (outputs.argmax(-1) == target.argmax(-1)).mean(where=mask)
        return metrics["bc_loss"], metrics
