"""ExPLORe's two pre-training stages: ICVF for pixels, and the cloned guide of jump-start RL.

ICVF (Ghosh, Bhateja and Levine, 2023) learns convolutions from the prior observations alone. Its
value V(s, g, z) measures how soon the state g follows s, for an agent that heads for the intent z.
In shapes, B is the batch size.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import chex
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
from acme_explore.replay.samplers import Inputs

# The shares of goals that are the current state, and a later one. The rest are any state.
_CURRENT, _LATER = 0.2, 0.5
_GOAL_IS_INTENT = 0.5
_DISCOUNT, _EXPECTILE, _TAU = 0.99, 0.9, 0.005
_MIN_DISTANCE = 1e-3


class Target(NamedTuple):
    """[B] goals or intents, and whether each is the current state."""

    observation: jax.Array
    is_current: jax.Array


class IntentBatch(NamedTuple):
    observation: jax.Array
    next_observation: jax.Array
    goal: Target
    intent: Target


@dataclasses.dataclass(frozen=True)
class IntentSampler:
    """Samples transitions with a goal and an intent, from a buffer that holds whole episodes."""

    layout: Layout
    size: int

    def __call__(self, view: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs) -> Any:
        slot_key, goal_key, intent_key, same_key = jax.random.split(key, 4)
        slots = jax.random.randint(slot_key, (self.size,), 0, view.size)
        intents = self._sample_slots(view, slots, intent_key)
        same = jax.random.bernoulli(same_key, _GOAL_IS_INTENT, slots.shape)
        goals = jnp.where(same, intents, self._sample_slots(view, slots, goal_key))
        batch = self.layout.gather(view, slots)
        targets = (self._target(view, slots, *each) for each in (goals, intents))
        return IntentBatch(batch.observation, batch.next_observation, *targets)

    def _sample_slots(self, view: BufferView, slots: jax.Array, key: jax.Array) -> jax.Array:
        """Returns [2, B]: each target's slot, and 1 if it is that slot's next observation."""
        assert view.remaining is not None
        kind_key, later_key, any_key = jax.random.split(key, 3)
        kind = jax.random.uniform(kind_key, slots.shape)
        later = slots + jax.random.randint(later_key, slots.shape, 0, view.remaining[slots] + 1)
        anywhere = jax.random.randint(any_key, slots.shape, 0, view.size)
        is_current, is_later = kind < _CURRENT, kind > 1 - _LATER
        return jnp.stack([jnp.select([is_current, is_later], [slots, later], anywhere), is_later])

    def _target(
        self, view: BufferView, slots: jax.Array, target_slots: jax.Array, is_next: jax.Array
    ) -> Target:
        batch = self.layout.gather(view, target_slots)
        observation = jnp.where(is_next[:, None], batch.next_observation, batch.observation)
        return Target(observation, (target_slots == slots) & (is_next == 0))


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
    """Returns ICVF's expectile loss. All arguments are [B].

    A transition whose advantage for the intent is positive has nine times the weight of the others.
    """
    chex.assert_rank(value, 1)
    chex.assert_equal_shape(
        [value, next_value, intent_value, next_intent_value, at_goal, at_intent]
    )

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
    """Trains the heads phi, psi and T on shared convolutions. Only the convolutions are kept."""

    name = "icvf"

    def __init__(self, encoder: Encoder, hidden_dims: Sequence[int], learning_rate: float) -> None:
        self._encoder = encoder
        self._network = PixelMlp(encoder, hidden_dims[:-1], hidden_dims[-1])
        self._optimizer = Adam(learning_rate)

    def init(self, key: jax.Array) -> IcvfState:
        convolutions_key, *keys = jax.random.split(key, 4)
        params = dict(zip(("phi", "psi", "t"), map(self._network.init_head, keys), strict=True))
        params["convolutions"] = self._encoder.init_convolutions(convolutions_key)
        return IcvfState(self._optimizer.init(params), params)

    def update(self, state: IcvfState, batch: Any, key: jax.Array) -> tuple[IcvfState, Metrics]:
        # As in ExPLORe, the successor, goal and intent share one random shift, and the state has
        # another. A goal that equals the intent therefore stays the same image.
        state_key, shared_key = jax.random.split(key)
        others = batch.next_observation, batch.goal.observation, batch.intent.observation
        successor, *goal_and_intent = (self._encoder.cropped(each, shared_key) for each in others)
        seen = self._encoder.cropped(batch.observation, state_key), *goal_and_intent
        now, goal, intent, following = self._features(state.target, *seen, successor)
        targets = {
            "next_value": self._value(state.target, following, goal, intent),
            "intent_value": self._value(state.target, now, intent, intent),
            "next_intent_value": self._value(state.target, following, intent, intent),
            "at_goal": batch.goal.is_current,
            "at_intent": batch.intent.is_current,
        }
        networks, metrics = self._optimizer.step(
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
    """Behaviour cloning: fits a policy to the prior data's actions by maximum likelihood."""

    name = "clone"

    def __init__(self, policy: Policy, learning_rate: float) -> None:
        self._policy = policy
        self._optimizer = Adam(learning_rate)

    def init(self, key: jax.Array) -> TrainState:
        return self._optimizer.init(self._policy.init(key))

    def load_pretrained(self, state: TrainState, convolutions: Params) -> TrainState:
        return self._optimizer.init({**state.params, "convolutions": convolutions})

    def update(self, state: TrainState, batch: Batch, key: jax.Array) -> tuple[TrainState, Metrics]:
        """Takes one gradient step on each minibatch of a [minibatches, B] batch."""
        return self._optimizer.scan(state, self._loss, batch)

    def weights(self, state: TrainState) -> Params:
        return self._policy.inference_params(state.params)

    def _loss(self, params: Params, minibatch: Batch) -> tuple[jax.Array, Metrics]:
        value = -self._policy(params, minibatch.observation).log_prob(minibatch.action).mean()
        return value, {"clone_loss": value}
