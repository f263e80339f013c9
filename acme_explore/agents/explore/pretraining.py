"""Learns convolutions from prior observations alone (ICVF: Ghosh, Bhateja and Levine, 2023).

V(s, g, z) is how soon the state g follows s, for an agent that heads for the intent z.

Behaviour cloning, which gives jump-start RL its guide.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from acme_explore.networks.encoder import Encoder, Features, PixelMlp
from acme_explore.networks.frames import Views
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.networks.policy import Policy
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.layouts import Layout

_CURRENT, _LATER = 0.2, 0.5  # The other goals are any state.
_GOAL_IS_INTENT = 0.5
_DISCOUNT, _EXPECTILE, _TAU = 0.99, 0.9, 0.005
_MIN_DISTANCE = 1e-3


class Target(NamedTuple):
    """[B] states to reach, and whether each is the current one."""

    observation: jax.Array
    is_current: jax.Array


class IntentBatch(NamedTuple):
    observation: jax.Array
    next_observation: jax.Array
    goal: Target
    intent: Target


@dataclasses.dataclass(frozen=True)
class IntentSampler:
    """Draws from rows that lie in the order of their episodes."""

    layout: Layout
    size: int

    def __call__(self, rows: BufferView, step: jax.Array, key: jax.Array) -> Any:
        slot_key, goal_key, intent_key, same_key = jax.random.split(key, 4)
        slots = jax.random.randint(slot_key, (self.size,), 0, rows.size)
        intents = self._draw(rows, slots, intent_key)
        same = jax.random.bernoulli(same_key, _GOAL_IS_INTENT, slots.shape)
        goals = jnp.where(same, intents, self._draw(rows, slots, goal_key))
        batch = self.layout.gather(rows, slots)
        targets = (self._target(rows, slots, *drawn) for drawn in (goals, intents))
        return IntentBatch(batch.observation, batch.next_observation, *targets)

    def _draw(self, rows: BufferView, slots: jax.Array, key: jax.Array) -> jax.Array:
        """Returns [2, B]: a row for each, and 1 where its next observation is meant."""
        assert rows.remaining is not None
        kind_key, later_key, any_key = jax.random.split(key, 3)
        kind = jax.random.uniform(kind_key, slots.shape)
        later = slots + jax.random.randint(later_key, slots.shape, 0, rows.remaining[slots] + 1)
        anywhere = jax.random.randint(any_key, slots.shape, 0, rows.size)
        is_current, is_later = kind < _CURRENT, kind > 1 - _LATER
        return jnp.stack([jnp.select([is_current, is_later], [slots, later], anywhere), is_later])

    def _target(
        self, rows: BufferView, slots: jax.Array, drawn: jax.Array, is_next: jax.Array
    ) -> Target:
        batch = self.layout.gather(rows, drawn)
        observation = jnp.where(is_next[:, None], batch.next_observation, batch.observation)
        return Target(observation, (drawn == slots) & (is_next == 0))


def intent_value(phi: jax.Array, psi: jax.Array, transform: jax.Array) -> jax.Array:
    """Returns [B] values from [B, size] embeddings of the state, the goal and the intent."""
    state, goal = (jax.nn.standardize(side * transform, epsilon=1e-6) for side in (phi, psi))
    return -jnp.sqrt(jnp.maximum(jnp.sum((state - goal) ** 2, axis=-1), _MIN_DISTANCE**2))


def icvf_loss(
    *,
    value: jax.Array,
    next_value: jax.Array,
    intent_value: jax.Array,
    next_intent_value: jax.Array,
    at_goal: jax.Array,
    at_intent: jax.Array,
) -> tuple[jax.Array, Metrics]:
    """Steps that bring the intent nearer count nine times as much. All arguments are [B]."""

    def backup(arrived: jax.Array, following: jax.Array) -> jax.Array:
        return jnp.where(arrived, 0.0, _DISCOUNT * following - 1)

    advantage = backup(at_intent, next_intent_value) - intent_value
    weight = jnp.where(advantage >= 0, _EXPECTILE, 1 - _EXPECTILE)
    loss = jnp.mean(weight * (value - backup(at_goal, next_value)) ** 2)
    return loss, {"icvf_loss": loss, "icvf_value": value.mean()}


class IcvfState(NamedTuple):
    networks: TrainState
    target: Params


class Icvf:
    """Three heads on one set of convolutions, which are all that is kept."""

    name = "icvf"

    def __init__(self, encoder: Encoder, hidden_dims: Sequence[int], learning_rate: float) -> None:
        self._encoder = encoder
        self._network = PixelMlp(encoder, hidden_dims[:-1], hidden_dims[-1])
        self._adam = Adam(learning_rate)

    def init(self, key: jax.Array) -> IcvfState:
        convolutions_key, *keys = jax.random.split(key, 4)
        params = dict(zip(("phi", "psi", "t"), map(self._network.init_head, keys), strict=True))
        params["convolutions"] = self._encoder.init_convolutions(convolutions_key)
        return IcvfState(self._adam.init(params), params)

    def update(self, state: IcvfState, batch: Any, key: jax.Array) -> tuple[IcvfState, Metrics]:
        # As in ExPLORe, a row's successor, goal and intent share one shift, and its state has
        # another. So a goal that is the intent stays the same image.
        state_key, shared_key = jax.random.split(key)
        others = batch.next_observation, batch.goal.observation, batch.intent.observation
        successor, *aims = (self._encoder.cropped(each, shared_key) for each in others)
        seen = self._encoder.cropped(batch.observation, state_key), *aims
        now, goal, intent, following = self._features(state.target, *seen, successor)
        targets = {
            "next_value": self._value(state.target, following, goal, intent),
            "intent_value": self._value(state.target, now, intent, intent),
            "next_intent_value": self._value(state.target, following, intent, intent),
            "at_goal": batch.goal.is_current,
            "at_intent": batch.intent.is_current,
        }
        networks, metrics = self._adam.step(
            state.networks,
            lambda params: icvf_loss(
                value=self._value(params, *self._features(params, *seen)), **targets
            ),
        )
        target = optax.incremental_update(networks.params, state.target, _TAU)
        return IcvfState(networks, target), metrics

    def weights(self, state: IcvfState) -> Params:
        return state.networks.params["convolutions"]

    def _features(self, params: Params, *observations: Views) -> list[Features]:
        return [self._encoder.convolve(params["convolutions"], each) for each in observations]

    def _value(self, params: Params, *features: Features) -> jax.Array:
        pairs = zip(("phi", "psi", "t"), features, strict=True)
        return intent_value(*(self._network.head(params[name], each) for name, each in pairs))


class Clone:
    """Fits a policy to the data's actions by maximum likelihood."""

    name = "clone"

    def __init__(self, policy: Policy, learning_rate: float) -> None:
        self._policy = policy
        self._adam = Adam(learning_rate)

    def init(self, key: jax.Array) -> TrainState:
        return self._adam.init(self._policy.init(key))

    def load_pretrained(self, state: TrainState, convolutions: Params) -> TrainState:
        return self._adam.init({**state.params, "convolutions": convolutions})

    def update(self, state: TrainState, batch: Batch, key: jax.Array) -> tuple[TrainState, Metrics]:
        """Takes one step on each of [minibatches, B] rows."""
        state, metrics = jax.lax.scan(self._step, state, batch)
        return state, jax.tree.map(jnp.mean, metrics)

    def weights(self, state: TrainState) -> Params:
        return self._policy.inference_params(state.params)

    def _step(self, state: TrainState, rows: Batch) -> tuple[TrainState, Metrics]:
        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            value = -self._policy(params, rows.observation).log_prob(rows.action).mean()
            return value, {"clone_loss": value}

        return self._adam.step(state, loss)
