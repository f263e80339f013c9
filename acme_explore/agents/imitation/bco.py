"""BCO (Torabi, Warnell and Stone, 2018): clones the actions that an inverse model infers."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.agents.core.schedules import OnPolicySchedule
from acme_explore.agents.core.spec import matching_params
from acme_explore.agents.imitation.config import BcoSettings
from acme_explore.agents.imitation.learning import CloneState, Cloning
from acme_explore.agents.imitation.networks import Scales, feed_forward_torso
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.inverse_dynamics import InverseNetwork
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import MAX_STEPS, Buffers

_INVERSE_LAYERS = 64, 64
_MAX_VALIDATION_SIZE = 4096


class BcoState(NamedTuple):
    clone: CloneState
    inverse: TrainState


class Bco:
    """The BCO update rule, which runs once after each rollout.

    It fits the inverse dynamics model I(s, s') to that rollout alone, labels the demonstrations
    with the model's actions, and clones those labels. Networks and optimisers carry over from one
    rollout to the next.
    """

    name = "policy"

    def __init__(self, settings: BcoSettings, task: Task, schedule: OnPolicySchedule) -> None:
        self._settings, self._spec, self._schedule = settings, task.spec, schedule
        self._cloning, self._adam = Cloning(settings, task), Adam(settings.bco_inv_lr)
        torso = feed_forward_torso(settings, task, observations=2, use_goal=False)
        is_discrete = bool(task.spec.choices)
        self._inverse = InverseNetwork(torso, _INVERSE_LAYERS, task.spec.action_size, is_discrete)

    def init(self, key: jax.Array) -> BcoState:
        clone_key, inverse_key = jax.random.split(key)
        inverse = self._adam.init(self._inverse.init(inverse_key))
        return BcoState(self._cloning.init(clone_key), inverse)

    def load_pretrained(self, state: BcoState, policies: Params) -> BcoState:
        """Returns the state with the inverse model of the run that `bco_inv_load` names."""
        refusal = (
            f"bco_inv_load: {self._settings.bco_inv_load} has no inverse model for this task and "
            "these settings. Name a run of bco with the same observations and bc_state_norm."
        )
        if ("filter" in policies[0]) != bool(state.clone.scales.moments):
            raise InputError(refusal)
        params = matching_params(state.inverse.params, policies[0].get("inverse"), refusal)
        return state._replace(inverse=self._adam.init(params))

    def update(self, state: BcoState, buffers: Buffers, key: jax.Array) -> tuple[BcoState, Metrics]:
        settings, schedule = self._settings, self._schedule
        inverse_key, clone_key = jax.random.split(key)
        demos = self._cloning.demonstrations(buffers)
        clone = self._cloning.with_moments(state.clone, demos)

        fit_inverse = functools.partial(
            self._fit_inverse, state.inverse, clone.scales, buffers, inverse_key
        )
        epochs = settings.bco_inv_epochs
        inverse, inverse_metrics = jax.lax.cond(
            buffers.step < schedule.first_size,
            lambda: fit_inverse(schedule.first_size, 0 if settings.bco_inv_load else epochs),
            lambda: fit_inverse(schedule.size, epochs),
        )

        def labels(batch: Batch) -> jax.Array:
            if settings.bco_oracle_actions:
                return batch.action
            return self._inverse.actions(inverse.params, batch)

        steps = settings.bc_pre_num_epochs * (len(demos.training) // settings.traj_batch_size)
        horizon = float(steps) * schedule.count_within(buffers.weights[MAX_STEPS])
        clone, clone_metrics = self._cloning.fit(
            clone, demos, labels, steps=steps, horizon=horizon, key=clone_key
        )
        return BcoState(clone, inverse), inverse_metrics | clone_metrics

    def weights(self, state: BcoState) -> Params:
        return self._cloning.weights(state.clone) | {"inverse": state.inverse.params}

    def critic_updates(self, state: BcoState) -> jax.Array:
        return state.clone.steps

    def _fit_inverse(
        self,
        inverse: TrainState,
        scales: Scales,
        buffers: Buffers,
        key: jax.Array,
        count: int,
        epochs: int,
    ) -> tuple[TrainState, Metrics]:
        """Trains the inverse model on the newest `count` transitions, less the held-out share.

        An epoch's last minibatch is padded to full size, and the loss leaves the padding out.
        """
        slots = (buffers.step - jax.random.permutation(key, count)) % self._schedule.capacity
        held_out, training = jnp.split(slots, [int(self._settings.bco_inv_eval_holdout * count)])
        size = min(self._settings.bco_inv_batch_size, len(training))
        minibatches = jnp.arange(-(-len(training) // size) * size).reshape(-1, size)

        def batch_at(slots: jax.Array) -> Batch:
            return scales.standardised(layout_of(self._spec).gather(buffers.online, slots))

        def epoch(inverse: TrainState, key: jax.Array) -> tuple[TrainState, None]:
            shuffled = jax.random.permutation(key, training)

            def step(inverse: TrainState, indices: jax.Array) -> tuple[TrainState, Metrics]:
                batch = batch_at(shuffled[indices % len(training)])
                is_valid = indices < len(training)
                return self._adam.step(
                    inverse, lambda p: (self._inverse.errors(p, batch).mean(where=is_valid), {})
                )

            return jax.lax.scan(step, inverse, minibatches)[0], None

        inverse, _ = jax.lax.scan(epoch, inverse, jax.random.split(key, epochs))
        batch = batch_at((held_out if len(held_out) else training)[:_MAX_VALIDATION_SIZE])
        metrics = {"inverse_loss": self._inverse.errors(inverse.params, batch).mean()}
        if self._spec.choices:
            matches = self._inverse.actions(inverse.params, batch) * batch.action
            metrics["inverse_accuracy"] = matches.sum(axis=-1).mean()
        return inverse, metrics
