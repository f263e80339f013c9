"""The planner's update: a clone of the action, given the state and where the next steps led."""

from typing import NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp

from acme_explore.agents.core.spec import OBSERVED
from acme_explore.agents.planner.config import PlannerSettings
from acme_explore.agents.planner.features import MOST_FEATURES
from acme_explore.networks.mlp import Initializers, Mlp, Params
from acme_explore.networks.numpy_policy import standardized
from acme_explore.networks.optimizers import Adam, Metrics, TrainState, update_if
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.samplers import Buffers

_BATCH, _OWN_BATCH = 256, 64
_LEARNING_RATE, _LATER_SHARE = 3e-3, 0.03  # The rate falls to this share in the first updates.
_FIRST_AT_ONCE = 1000  # The first updates for each step. More would make the learner seem hung.
_STEPS_PER_UPDATE = 4  # Afterwards.
_NEAREST, _FURTHEST = 0.5, 1.5  # The horizons over which a heading is measured.
_HEADING_NOISE = 0.05
_SLOW_START = 0.3
SPEED = 1.6  # The length of the headings that a route asks for.


class CloneState(NamedTuple):
    clone: TrainState
    updates: jax.Array


def stretched(headings: jax.Array, velocities: jax.Array) -> jax.Array:
    """Returns the [B, features] headings, with half of those that speed up as long as a route's.

    A route asks for its full speed even from rest. No data shows that, and a clone that has never
    seen it may answer with the opposite action.
    """
    lengths = jnp.linalg.norm(headings, axis=1, keepdims=True)
    speeds_up = jnp.sum(headings * velocities, axis=1, keepdims=True) < _SLOW_START * lengths**2
    is_stretched = speeds_up & (jnp.arange(len(headings))[:, None] % 2 == 0)
    return jnp.where(is_stretched, headings * SPEED / (lengths + 1e-6), headings)


class Clone:
    """The update rule. Its batch is the `Buffers`, with the features among the weights."""

    name = "policy"

    def __init__(self, settings: PlannerSettings, layout: ExtrasLayout) -> None:
        self._layout, (inputs, outputs) = layout, layout.plain
        self._first_updates = settings.clone_steps or min(max(700 * inputs, 3000), 20_000)
        small = Initializers(output_weights=hk.initializers.VarianceScaling(0.01))
        self._network = Mlp(
            inputs + MOST_FEATURES, settings.hidden_dims, outputs, activation="gelu", inits=small
        )
        self._adam = Adam(_LEARNING_RATE)

    def init(self, key: jax.Array) -> CloneState:
        return CloneState(self._adam.init(self._network.init(key)), jnp.int32(0))

    def update(
        self, state: CloneState, batch: Buffers, key: jax.Array
    ) -> tuple[CloneState, Metrics]:
        def one(index: jax.Array, carry: tuple) -> tuple:
            return self._step(carry[0], batch, jax.random.fold_in(key, index))

        def all_due(state: CloneState) -> tuple[CloneState, Metrics]:
            return jax.lax.fori_loop(0, due, one, (state, {"clone_loss": 0.0}))

        first = jnp.minimum(self._first_updates - state.updates, _FIRST_AT_ONCE)
        due = jnp.maximum(first, (batch.online.size > 0) & (batch.step % _STEPS_PER_UPDATE == 0))
        return update_if(due > 0, all_due, state)

    def weights(self, state: CloneState) -> Params:
        return self._network.inference_params(state.clone.params)

    def critic_updates(self, state: CloneState) -> jax.Array:
        """Returns the clone's updates, since there is no critic."""
        return state.updates

    def examples(self, buffers: Buffers, key: jax.Array) -> tuple[jax.Array, ...]:
        """Returns observations, their headings in hindsight, their actions, and their velocities.

        A heading is the change of place over the next few steps, scaled to one horizon, and a
        velocity is that over the first step.
        """
        features, layout = buffers.weights[OBSERVED], self._layout
        slot_key, length_key = jax.random.split(key)
        is_own = (jnp.arange(_BATCH) < _OWN_BATCH) & (buffers.online.size > 0)
        sizes = jnp.where(is_own, buffers.online.size, buffers.prior.size)
        slots = jax.random.randint(slot_key, (_BATCH,), 0, sizes)

        def read(slots: jax.Array) -> jax.Array:
            own = buffers.online.packed[slots % len(buffers.online.packed)]
            return jnp.where(is_own[:, None], own, buffers.prior.packed[slots])

        packed, horizon = read(slots), features["horizon"]
        lengths = horizon * jax.random.uniform(length_key, (_BATCH,), float, _NEAREST, _FURTHEST)
        lengths = lengths.round().clip(1, layout.steps_left(packed) + 1).astype(int)
        first, last = layout.plain.unpack(packed), layout.plain.unpack(read(slots + lengths - 1))
        moves = (last.next_observation - first.observation) @ features["projection"]
        velocity = (first.next_observation - first.observation) @ features["projection"] * horizon
        return first.observation, moves * horizon / lengths[:, None], first.action, velocity

    def _step(
        self, state: CloneState, buffers: Buffers, key: jax.Array
    ) -> tuple[CloneState, Metrics]:
        examples_key, noise_key = jax.random.split(key)
        observation, heading, action, velocity = self.examples(buffers, examples_key)
        observation = standardized(jnp, buffers.weights[OBSERVED]["scales"], observation)
        # An agent that pushes against a wall goes nowhere, but its action is no way to stand still.
        moved = jnp.minimum(jnp.sum(heading**2, axis=1, keepdims=True), 1.0)
        heading = stretched(heading, velocity) + _HEADING_NOISE * jax.random.normal(
            noise_key, heading.shape
        )
        heading = jnp.pad(heading, ((0, 0), (0, MOST_FEATURES - heading.shape[1])))

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            error = jnp.mean(moved * (self._network(params, observation, heading) - action) ** 2)
            return error, {"clone_loss": error}

        progress = jnp.minimum(state.updates / self._first_updates, 1.0)
        share = jnp.maximum((1 + jnp.cos(jnp.pi * progress)) / 2, _LATER_SHARE)
        clone, metrics = self._adam.step(state.clone, loss, share)
        return CloneState(clone, state.updates + 1), metrics
