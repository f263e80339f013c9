"""BCO (Torabi, Warnell and Stone, 2018): clones the actions that an inverse model infers."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.agents.imitation.config import BcoSettings
from acme_explore.agents.imitation.learning import CloneState, Cloning
from acme_explore.agents.imitation.networks import Scales
from acme_explore.agents.imitation.torsos import plain_torso
from acme_explore.agents.schedules import OnPolicySchedule
from acme_explore.agents.spec import matching_params
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.inverse_dynamics import InverseNetwork
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import MAX_STEPS, Buffers

_INVERSE_LAYERS = 64, 64
_JUDGED_ROWS = 4096


class BcoState(NamedTuple):
    clone: CloneState
    inverse: TrainState


class Bco:
    """One update is a round: the inverse model on its steps alone, and then the policy."""

    name = "policy"

    def __init__(self, settings: BcoSettings, task: Task, schedule: OnPolicySchedule) -> None:
        self._settings, self._spec, self._schedule = settings, task.spec, schedule
        self._cloning, self._adam = Cloning(settings, task), Adam(settings.bco_inv_lr)
        pair, actions = plain_torso(settings, task, 2, use_goal=False), task.spec.action_size
        self._inverse = InverseNetwork(pair, _INVERSE_LAYERS, actions, bool(task.spec.choices))

    def init(self, key: jax.Array) -> BcoState:
        clone_key, inverse_key = jax.random.split(key)
        inverse = self._adam.init(self._inverse.init(inverse_key))
        return BcoState(self._cloning.init(clone_key), inverse)

    def load_pretrained(self, state: BcoState, policies: Params) -> BcoState:
        refusal = (
            f"bco_inv_load: {self._settings.bco_inv_load} has no inverse model for this task and "
            "these settings. Name a run of bco with the same observations and bc_state_norm."
        )
        if ("filter" in policies[0]) != bool(state.clone.scales.moments):
            raise InputError(refusal)
        params = matching_params(state.inverse.params, policies[0].get("inverse"), refusal)
        return state._replace(inverse=self._adam.init(params))

    def update(self, state: BcoState, sources: Buffers, key: jax.Array) -> tuple[BcoState, Metrics]:
        settings, schedule, (inverse_key, clone_key) = (
            self._settings,
            self._schedule,
            jax.random.split(key),
        )
        data = self._cloning.demonstrations(sources)
        clone = self._cloning.with_moments(state.clone, data)

        fit = functools.partial(
            self._fit_inverse, state.inverse, clone.scales, sources, inverse_key
        )
        epochs = settings.bco_inv_epochs
        inverse, metrics = jax.lax.cond(
            sources.step < schedule.first_size,
            lambda: fit(schedule.first_size, 0 if settings.bco_inv_load else epochs),
            lambda: fit(schedule.size, epochs),
        )

        def labels(rows: Batch) -> jax.Array:
            if settings.bco_oracle_actions:
                return rows.action
            return self._inverse.actions(inverse.params, rows)

        steps = settings.bc_pre_num_epochs * (len(data.training) // settings.traj_batch_size)
        horizon = float(steps) * schedule.count_within(sources.weights[MAX_STEPS])
        clone, cloned = self._cloning.fit(
            clone, data, labels, steps=steps, horizon=horizon, key=clone_key
        )
        return BcoState(clone, inverse), metrics | cloned

    def weights(self, state: BcoState) -> Params:
        return self._cloning.weights(state.clone) | {"inverse": state.inverse.params}

    def critic_updates(self, state: BcoState) -> jax.Array:
        return state.clone.steps

    def _fit_inverse(
        self,
        inverse: TrainState,
        scales: Scales,
        sources: Buffers,
        key: jax.Array,
        count: int,
        epochs: int,
    ) -> tuple[TrainState, Metrics]:
        """Trains on the newest `count` rows. An epoch's last batch may be short."""
        slots = (sources.step - jax.random.permutation(key, count)) % self._schedule.capacity
        held_out, kept = jnp.split(slots, [int(self._settings.bco_inv_eval_holdout * count)])
        size = min(self._settings.bco_inv_batch_size, len(kept))
        places = jnp.arange(-(-len(kept) // size) * size).reshape(-1, size)

        def rows_at(slots: jax.Array) -> Batch:
            return scales.standardised(layout_of(self._spec).gather(sources.online, slots))

        def epoch(inverse: TrainState, key: jax.Array) -> tuple[TrainState, None]:
            order = jax.random.permutation(key, kept)

            def step(inverse: TrainState, own: jax.Array) -> tuple[TrainState, Metrics]:
                rows, counts = rows_at(order[own % len(kept)]), own < len(kept)
                return self._adam.step(
                    inverse, lambda p: (self._inverse.errors(p, rows).mean(where=counts), {})
                )

            return jax.lax.scan(step, inverse, places)[0], None

        inverse, _ = jax.lax.scan(epoch, inverse, jax.random.split(key, epochs))
        rows = rows_at((held_out if len(held_out) else kept)[:_JUDGED_ROWS])
        metrics = {"inverse_loss": self._inverse.errors(inverse.params, rows).mean()}
        if self._spec.choices:
            agree = self._inverse.actions(inverse.params, rows) * rows.action
            metrics["inverse_accuracy"] = agree.sum(axis=-1).mean()
        return inverse, metrics
