"""Behaviour cloning: epochs of supervised steps on the expert's rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.agents.imitation.config import BcSettings, CloneSettings
from acme_explore.agents.imitation.demonstrations import Demonstrations
from acme_explore.agents.imitation.networks import Gaussian, PolicyNetwork, Scales, clipped_adam
from acme_explore.agents.imitation.torsos import policy_torso
from acme_explore.envs.task import Task
from acme_explore.networks.inverse_dynamics import action_errors
from acme_explore.networks.mlp import Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.optimizers import Metrics, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.samplers import MAX_STEPS, Buffers

Labels = Callable[[Batch], jax.Array]  # From standardised rows to the actions to learn.


class CloneState(NamedTuple):
    actor: TrainState
    scales: Scales
    order_seed: jax.Array  # With the epoch's number, it decides that epoch's order.
    steps: jax.Array


def remaining_share(step: jax.Array, horizon: Any) -> jax.Array:
    return jnp.maximum(1 - step / horizon, 0.0)


class Cloning:
    """What BC and BCO share."""

    def __init__(self, settings: CloneSettings, task: Task) -> None:
        self._settings, self._task, self._adam = settings, task, clipped_adam(settings)
        spread = "own" if settings.stochastic_policy else "none"
        self._actor = PolicyNetwork(settings, task.spec, policy_torso(settings, task), spread)

    def init(self, key: jax.Array) -> CloneState:
        actor_key, order_key = jax.random.split(key)
        return CloneState(
            actor=self._adam.init(self._actor.init(actor_key)),
            scales=Scales.neutral(self._task.spec, self._settings.bc_state_norm),
            order_seed=jax.random.bits(order_key),
            steps=jnp.zeros((), jnp.int32),
        )

    def weights(self, state: CloneState) -> Params:
        factor = state.scales.policy_factor(self._settings)
        return self._actor.inference_params(state.actor.params, state.scales, factor)

    def demonstrations(self, sources: Buffers) -> Demonstrations:
        return Demonstrations(sources.prior, self._task.spec, self._settings.traj_val_ratio)

    def with_moments(self, state: CloneState, data: Demonstrations) -> CloneState:
        if not state.scales.moments:
            return state
        seen = data.at(data.some(data.training)).observation
        moments = RunningMeanStd(jnp.float32(len(seen)), seen.mean(0), seen.var(0, ddof=1))
        return state._replace(scales=state.scales._replace(moments=moments))

    def fit(
        self,
        state: CloneState,
        data: Demonstrations,
        labels: Labels,
        *,
        steps: int,
        horizon: Any,
        key: jax.Array,
    ) -> tuple[CloneState, Metrics]:
        """Takes `steps` more, of the `horizon` over which the rate may decay."""
        settings, scales, size = self._settings, state.scales, self._settings.traj_batch_size
        if settings.il_in_action_norm or settings.il_out_action_norm:
            actions = labels(scales.standardised(data.at(data.some(data.training))))
            scales = scales._replace(action_std=actions.std(axis=0, ddof=1))
        batches = len(data.training) // size

        def order_at(index: jax.Array) -> jax.Array:
            epoch_key = jax.random.fold_in(jax.random.key(state.order_seed), index // batches)
            return data.shuffled(epoch_key)

        def step(carry: tuple[TrainState, jax.Array], index: jax.Array) -> tuple[Any, Metrics]:
            actor, order = carry
            is_new = (index % batches == 0) | (index == state.steps)
            order = jax.lax.cond(is_new, order_at, lambda index: order, index)
            slots = jax.lax.dynamic_slice_in_dim(order, index % batches * size, size)
            own_key = jax.random.fold_in(key, index)
            actor, metrics = self._adam.step(
                actor,
                lambda params: self._loss(params, scales, data, slots, labels, own_key),
                remaining_share(index, horizon) if settings.linear_lr_decay else None,
            )
            return (actor, order), metrics

        start = state.actor, jnp.zeros(len(data.training), jnp.int32)
        (actor, _), each = jax.lax.scan(step, start, state.steps + jnp.arange(steps))
        metrics: Metrics = jax.tree.map(jnp.mean, each)
        if len(data.validation):
            slots = jnp.asarray(data.some(data.validation))
            metrics["validation_loss"] = self._loss(actor.params, scales, data, slots, labels)[0]
        return state._replace(actor=actor, scales=scales, steps=state.steps + steps), metrics

    def _loss(
        self,
        params: Params,
        scales: Scales,
        data: Demonstrations,
        slots: jax.Array,
        labels: Labels,
        key: jax.Array | None = None,
    ) -> tuple[jax.Array, Metrics]:
        """Without a key it validates, with no noise."""
        settings, actor, recurrent_state, counts = self._settings, self._actor, None, None
        if settings.recurrent_policy:
            sizes = self._task.episode_steps, settings.policy_hidden_dim
            slots, recurrent_state, is_training = data.sequences(slots, *sizes)
            counts = is_training == (key is not None)
        rows = scales.standardised(data.at(slots))
        seen, wanted = rows.observation, labels(rows) / scales.expert_divisor(settings)
        if key is not None and settings.bc_noise:
            seen += settings.bc_noise * jax.random.normal(jax.random.fold_in(key, 1), seen.shape)
        policy = actor(params, actor.body(params["body"], seen, recurrent_state=recurrent_state))
        outputs = policy[0]
        if key is not None and settings.stochastic_policy and isinstance(policy, Gaussian):
            outputs += jnp.exp(policy.log_std) * jax.random.normal(key, outputs.shape)
        errors = action_errors(outputs=outputs, action=wanted, is_discrete=actor.is_discrete)
        metrics = {"bc_loss": errors.mean(where=counts)}
        if actor.is_discrete:
            metrics["bc_accuracy"] = (outputs.argmax(-1) == wanted.argmax(-1)).mean(where=counts)
        return metrics["bc_loss"], metrics


class Bc:
    name = "policy"

    def __init__(self, settings: BcSettings, task: Task) -> None:
        self._cloning, self._steps = Cloning(settings, task), settings.bc_num_mini_batches
        self.init, self.weights = self._cloning.init, self._cloning.weights

    def update(
        self, state: CloneState, sources: Buffers, key: jax.Array
    ) -> tuple[CloneState, Metrics]:
        data = self._cloning.demonstrations(sources)
        return self._cloning.fit(
            self._cloning.with_moments(state, data),
            data,
            lambda rows: rows.action,
            steps=self._steps,
            horizon=float(self._steps) * sources.weights[MAX_STEPS],
            key=key,
        )

    def critic_updates(self, state: CloneState) -> jax.Array:
        return state.steps
