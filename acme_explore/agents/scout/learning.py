"""Scout's update: the clone, two critics of the probability of success, and the edit.

Observations and actions are standardised here. In shapes, B is the batch size, A the size of an
action, and K the number of `open_loop_steps`.
"""

import functools
from typing import Any, NamedTuple

import chex
import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import optax

from acme_explore.agents.core.spec import OBSERVED
from acme_explore.agents.core.standardizing import MATH
from acme_explore.agents.scout.config import ScoutSettings
from acme_explore.agents.scout.search import Labels
from acme_explore.networks.mlp import Initializers, Mlp, Params
from acme_explore.networks.numpy_episode import squashed
from acme_explore.networks.numpy_policy import with_differences
from acme_explore.networks.optimizers import Adam, Metrics, TrainState, update_if
from acme_explore.replay.batch import Batch
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.samplers import Buffers

STEPS_PER_UPDATE = 2
_STEPS_PER_CLONE_UPDATE = 5
_CLONE_BATCH, _ONLINE_BATCH, _PRIOR_BATCH, _WEIGHTED_BATCH = 64, 72, 24, 32
_HINDSIGHT_BATCH, _STEPS_PER_HINDSIGHT = (32, 96), 1500  # More data gets more of a batch.
_GOAL_STEPS, _FAR = (20, 80), 4  # One goal in so many lies so many times as far ahead.
_CLONE_RATE, _EDIT_RATE = 2.0, 0.3  # As multiples of the critics'.
_POLICY_TAU, _CRITIC_TAU = 0.01, 0.02
_LEAST_INPUT_NOISE, _JOINT_NOISE = 0.03, 3.5
_CLONE_LASSO = 0.15  # It is divided by the root of the steps cloned.
_CRITIC_LASSO, _EDIT_LASSO = 4.5e-4, 1.5e-3
_EDIT_PENALTY = 0.025
_EDIT_DELAY = 750  # Critic updates, before which its gradient is noise.
_SMALLEST_UNIT = 0.1  # So that a clone of a script without noise still explores.
_CATCH_UP = -1  # As the count of the clone's updates, it asks for the first ones again.


class ScoutState(NamedTuple):
    """`error` is the clone's mean squared error on the prior data, for each action value."""

    clone: TrainState
    average_clone: Params
    error: jax.Array
    critics: TrainState
    target_critics: Params
    edit: TrainState
    average_edit: Params
    clone_updates: jax.Array
    critic_updates: jax.Array


def success_target(
    *, probability: jax.Array, mask: jax.Array, next_value: jax.Array, discount: jax.Array
) -> jax.Array:
    """Returns [B] discounted probabilities of success, of which only the first counts."""
    chex.assert_rank(probability, 1)
    chex.assert_equal_shape([probability, mask, next_value, discount])
    return discount * (probability + (1 - probability) * mask * next_value)


def kept_share(rewards: jax.Array, *, usual: Any, threshold: Any) -> jax.Array:
    """Returns the [B] share of a success's worth that the penalties in [B, K] rewards leave."""
    penalties = jnp.maximum(usual - rewards, 0.0).sum(axis=1)
    return jnp.maximum(1 - penalties / jnp.maximum(2 * (threshold - usual), 1e-9), 0.0)


def input_noise(scale: float, cloned_steps: Any) -> Any:
    """Returns the standard deviation of the noise that shows a clone states beside the data's."""
    return jnp.maximum(scale / cloned_steps**0.25, _LEAST_INPUT_NOISE)


def deviation(action: jax.Array, planned: jax.Array, unit: jax.Array) -> jax.Array:
    """Returns an action as the critics read it, which is relative to the clone's.

    The action itself is nearly a function of the state. A critic would use it to tell states apart,
    and its gradient would then say little about what another action does.
    """
    return jnp.arcsinh((action - planned) / unit)


def group_lasso(params: Params) -> jax.Array:
    """Returns the sum, over an MLP's inputs, of the length of each one's weights."""
    return jnp.sqrt(jnp.sum(params["layer_0"]["w"] ** 2, axis=1) + 1e-8).sum()


class Scout:
    """The update rule. Its batch is the `Buffers`, with the `Search`'s labels among the weights.

    If it `is_offline`, it only clones. If the task `has_penalty`, a reward below the usual one
    lowers the value of the success that follows.
    """

    name = "policy"

    def __init__(
        self,
        settings: ScoutSettings,
        layout: ExtrasLayout,
        *,
        is_offline: bool = False,
        has_penalty: bool = False,
    ) -> None:
        self._settings, self._layout = settings, layout
        self._is_offline, self._has_penalty = is_offline, has_penalty
        self._inputs = inputs = layout.plain.observation_size + settings.differences
        self._size, hidden = layout.plain.action_size, settings.hidden_dims
        small = Initializers(output_weights=hk.initializers.VarianceScaling(0.01))
        # Predicting twice as far as it acts teaches the clone where a move is going.
        self._predicted = 2 * settings.open_loop_steps
        outputs = self._predicted * self._size
        zeros = Initializers(output_weights=jnp.zeros)
        self._clone = Mlp(2 * inputs + 1, hidden, outputs, activation="gelu", inits=small)
        self._critic = Mlp(inputs + self._size, hidden, 1 + inputs, layer_norm=True, inits=small)
        self._edit = Mlp(inputs, hidden, self._size, activation="gelu", inits=zeros)
        rates = (share * settings.learning_rate for share in (_CLONE_RATE, 1.0, _EDIT_RATE))
        self._clone_adam, self._critic_adam, self._edit_adam = map(Adam, rates)

    def init(self, key: jax.Array) -> ScoutState:
        clone_key, edit_key, *critic_keys = jax.random.split(key, 4)
        clone, edit = self._clone.init(clone_key), self._edit.init(edit_key)
        critics = tuple(map(self._critic.init, critic_keys))
        return ScoutState(
            *(self._clone_adam.init(clone), clone, jnp.ones(self._size)),
            *(self._critic_adam.init(critics), critics),
            *(self._edit_adam.init(edit), edit),
            *jnp.zeros(2, jnp.int32),
        )

    def update(
        self, state: ScoutState, batch: Buffers, key: jax.Array
    ) -> tuple[ScoutState, Metrics]:
        labels = Labels(**batch.weights[OBSERVED])
        batch = batch._replace(weights={OBSERVED: labels})
        clone_key, critic_key = jax.random.split(key)

        def clone(index: jax.Array, carry: tuple) -> tuple:
            return self._update_clone(carry[0], batch, jax.random.fold_in(clone_key, index))

        def catch_up(state: ScoutState) -> tuple[ScoutState, Metrics]:
            return jax.lax.fori_loop(state.clone_updates, due, clone, (state, {"clone_loss": 0.0}))

        due = labels.extra_updates + batch.step // _STEPS_PER_CLONE_UPDATE
        due = batch.step + 1 if self._is_offline else due
        behind = due - labels.first_updates
        made = jnp.where(state.clone_updates == _CATCH_UP, behind, state.clone_updates)
        state = state._replace(clone_updates=made)
        state, clone_metrics = update_if(state.clone_updates < due, catch_up, state)
        if self._is_offline:
            return state, clone_metrics
        can_improve = labels.has_success & (batch.online.size > 0)
        state, metrics = update_if(
            can_improve, lambda s: self._improve(s, batch, critic_key), state
        )
        return state, clone_metrics | metrics

    def weights(self, state: ScoutState) -> Params:
        clone = state.average_clone
        of_state, of_goal = jnp.split(clone["layer_0"]["w"], [self._inputs])
        return {
            **self._clone.inference_params(clone | {"layer_0": clone["layer_0"] | {"w": of_state}}),
            "hindsight": {"w": of_goal[:-1], "b": of_goal[-1]},
            "edit": self._edit.inference_params(state.average_edit),
            "open_loop": {
                "steps": jnp.int32(self._settings.open_loop_steps),
                "unit": self._unit(state),
                "bound": jnp.float32(self._settings.edit_bound),
            },
        }

    def critic_updates(self, state: ScoutState) -> jax.Array:
        return state.clone_updates if self._is_offline else state.critic_updates

    def with_new_data(self, saved: dict[str, Any]) -> dict[str, Any]:
        return saved if self._is_offline else saved | {"clone_updates": np.int32(_CATCH_UP)}

    def _update_clone(
        self, state: ScoutState, buffers: Buffers, key: jax.Array
    ) -> tuple[ScoutState, Metrics]:
        labels: Labels = buffers.weights[OBSERVED]
        slot_key, noise_key, hindsight_key = jax.random.split(key, 3)
        weighted = jax.random.choice(slot_key, labels.slots, (_CLONE_BATCH,))
        anywhere, goals = self._hindsight(buffers, hindsight_key)
        slots = jnp.concatenate([weighted, anywhere])
        steps, _ = self._stretches(buffers, slots, self._predicted)
        goals = jnp.pad(goals, ((_CLONE_BATCH, 0), (0, 0)))  # No goal stands for the task.
        spread = input_noise(self._settings.input_noise, labels.effective_steps)
        spread *= jnp.where(labels.is_joint, _JOINT_NOISE, 1.0)
        noise = spread * jax.random.normal(noise_key, steps.observation.shape)
        # The agent's own steps include its noise, which is measured in the error.
        is_prior = (weighted < len(labels.probability))[:, None]
        lasso = self._settings.input_penalty * _CLONE_LASSO / jnp.sqrt(labels.effective_steps)

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            outputs = self._clone(params, steps.observation + noise, goals)
            errors = (self._as_actions(labels, outputs) - steps.action) ** 2
            of_task = errors[:_CLONE_BATCH]
            surprise = jnp.mean(is_prior * (of_task[:, 0] - state.error), axis=0)
            metrics = {"clone_loss": of_task.mean(), "surprise": surprise}
            return errors.mean() + lasso * group_lasso(params), metrics

        clone, metrics = self._clone_adam.step(state.clone, loss)
        return state._replace(
            clone=clone,
            average_clone=optax.incremental_update(clone.params, state.average_clone, _POLICY_TAU),
            error=state.error + _POLICY_TAU * metrics.pop("surprise"),
            clone_updates=state.clone_updates + 1,
        ), metrics

    def _hindsight(self, buffers: Buffers, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Returns slots of the prior data, and as their goals a later observation and a 1."""
        labels, packed = buffers.weights[OBSERVED], buffers.prior.packed
        slot_key, goal_key = jax.random.split(key)
        count = int(np.clip(len(labels.probability) // _STEPS_PER_HINDSIGHT, *_HINDSIGHT_BATCH))
        slots = jax.random.choice(slot_key, labels.purposeful, (count,))
        ahead = jax.random.randint(goal_key, (count,), *_GOAL_STEPS)
        ahead *= np.where(np.arange(count) % _FAR == 0, _FAR, 1)
        later = packed[
            slots + jnp.minimum(ahead, self._layout.steps_left(packed[slots]).astype(int))
        ]
        goals = with_differences(
            MATH, labels.units, self._layout.plain.unpack(later).next_observation
        )
        return slots, jnp.column_stack([goals, jnp.ones(count)])

    def _improve(
        self, state: ScoutState, buffers: Buffers, key: jax.Array
    ) -> tuple[ScoutState, Metrics]:
        labels: Labels = buffers.weights[OBSERVED]
        online_key, prior_key, weighted_key = jax.random.split(key, 3)
        prior_size = len(labels.probability)
        parts = (
            prior_size + jax.random.randint(online_key, (_ONLINE_BATCH,), 0, buffers.online.size),
            jax.random.randint(prior_key, (_PRIOR_BATCH,), 0, prior_size),
            jax.random.choice(weighted_key, labels.slots, (_WEIGHTED_BATCH,)),
        )
        slots = jnp.concatenate(parts)
        steps, lengths = self._stretches(buffers, slots, self._settings.open_loop_steps)
        state, critic_metrics = self._update_critics(state, labels, steps, lengths)
        # Without the barrier, XLA's compiler for GPUs aborts on this slice (JAX 0.11.2).
        half = jax.lax.optimization_barrier(steps.observation[::2])
        state, edit_metrics = self._update_edit(state, labels, half)
        return state, critic_metrics | edit_metrics

    def _update_critics(
        self, state: ScoutState, labels: Labels, steps: Batch, lengths: jax.Array
    ) -> tuple[ScoutState, Metrics]:
        settings, following = self._settings, steps.next_observation
        next_deviation, _ = self._edited(state, state.average_edit, labels, following)
        next_logits = self._outputs(state.target_critics, following, next_deviation)[..., 0]
        target = success_target(
            probability=steps.reward,
            mask=steps.mask,
            next_value=jax.nn.sigmoid(next_logits).mean(axis=0),
            discount=settings.discount**lengths,
        )
        planned = self._planned(state, labels, steps.observation)
        taken = deviation(steps.action.mean(axis=1), planned, self._unit(state))
        change = jnp.arcsinh((following - steps.observation) / labels.travel)

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            outputs = self._outputs(params, steps.observation, taken)
            value = optax.sigmoid_binary_cross_entropy(outputs[..., 0], target[None]).mean()
            # An episode has one outcome, but each of its steps shows what an action does.
            prediction = jnp.mean((outputs[..., 1:] - change) ** 2)
            lasso = settings.input_penalty * _CRITIC_LASSO * sum(map(group_lasso, params))
            metrics = {"critic_loss": value, "prediction_loss": prediction}
            metrics |= {"q": jax.nn.sigmoid(outputs[..., 0]).mean(), "target": target.mean()}
            return value + settings.prediction_weight * prediction + lasso, metrics

        critics, metrics = self._critic_adam.step(state.critics, loss)
        targets = optax.incremental_update(critics.params, state.target_critics, _CRITIC_TAU)
        updates = state.critic_updates + 1
        return state._replace(
            critics=critics, target_critics=targets, critic_updates=updates
        ), metrics

    def _update_edit(
        self, state: ScoutState, labels: Labels, observation: jax.Array
    ) -> tuple[ScoutState, Metrics]:
        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            taken, change = self._edited(state, params, labels, observation)
            logits = self._outputs(state.critics.params, observation, taken)[..., 0]
            # The logarithm makes a small chance of success worth improving as much as a large one.
            value, size = -jax.nn.log_sigmoid(logits).mean(), jnp.mean(change**2)
            metrics = {"actor_loss": value, "edit_size": jnp.sqrt(size)}
            lasso = self._settings.input_penalty * _EDIT_LASSO * group_lasso(params)
            return value + _EDIT_PENALTY * self._size * size + lasso, metrics

        is_due = (state.critic_updates > _EDIT_DELAY).astype(jnp.float32)
        edit, metrics = self._edit_adam.step(state.edit, loss, share=is_due)
        average = optax.incremental_update(edit.params, state.average_edit, _POLICY_TAU)
        return state._replace(edit=edit, average_edit=average), metrics

    def _as_actions(self, labels: Labels, outputs: jax.Array) -> jax.Array:
        """Returns the clone's [B, 2 K, A] actions."""
        outputs = outputs.reshape(-1, self._predicted, self._size)
        return _standardized(labels, squashed(jnp, labels.units["actions"], outputs))

    def _planned(self, state: ScoutState, labels: Labels, observation: jax.Array) -> jax.Array:
        """Returns the [B, A] mean of the K actions that the clone takes."""
        no_goal = jnp.zeros((len(observation), observation.shape[1] + 1))
        outputs = self._clone(state.average_clone, observation, no_goal)
        planned = self._as_actions(labels, outputs)[:, : self._settings.open_loop_steps]
        return _within_bounds(labels, planned).mean(axis=1)

    def _edited(
        self, state: ScoutState, edit: Params, labels: Labels, observation: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Returns the [B, A] `deviation` of the policy's actions, and their edit."""
        planned, unit = self._planned(state, labels, observation), self._unit(state)
        change = self._settings.edit_bound * jnp.tanh(self._edit(edit, observation))
        return deviation(_within_bounds(labels, planned + unit * change), planned, unit), change

    def _unit(self, state: ScoutState) -> jax.Array:
        return jnp.maximum(jnp.sqrt(state.error), _SMALLEST_UNIT)

    def _outputs(self, critics: Params, observation: jax.Array, taken: jax.Array) -> jax.Array:
        """Returns each critic's [B, 1 + size] logit of success and predicted change of state."""
        return jnp.stack([self._critic(params, observation, taken) for params in critics])

    def _stretches(
        self, buffers: Buffers, slots: jax.Array, length: int
    ) -> tuple[Batch, jax.Array]:
        """Returns the steps from each slot on as one transition, and how many steps there are.

        Its [B, length, A] actions repeat the episode's last, and its reward is the highest
        probability of success among them.
        """
        labels, layout = buffers.weights[OBSERVED], self._layout
        prior_size, read = len(labels.probability), functools.partial(_read, buffers, slots)
        is_prior = slots < prior_size
        first = read(0)[:, 0]
        offsets = jnp.minimum(jnp.arange(length), layout.steps_left(first).astype(int)[:, None])
        last = layout.plain.unpack(read(offsets[:, -1:])[:, 0])
        start = layout.plain.observation_size
        actions_and_rewards = read(offsets, slice(start, start + self._size + 1))
        probability = jnp.where(
            is_prior[:, None],
            labels.probability[jnp.minimum(slots[:, None] + offsets, prior_size - 1)],
            actions_and_rewards[..., -1] > labels.threshold,
        )
        inputs = functools.partial(with_differences, MATH, labels.units)
        steps = last._replace(
            observation=inputs(layout.plain.unpack(first).observation),
            next_observation=inputs(last.next_observation),
            action=_standardized(labels, actions_and_rewards[..., :-1]),
            reward=probability.max(axis=1),
            mask=jnp.nan_to_num(last.mask, nan=1.0),
        )
        if self._has_penalty:
            is_new = jnp.arange(length) == offsets
            rewards = jnp.where(is_new & ~is_prior[:, None], actions_and_rewards[..., -1], jnp.inf)
            kept = kept_share(rewards, usual=labels.usual_reward, threshold=labels.threshold)
            steps = steps._replace(reward=kept * steps.reward, mask=kept * steps.mask)
        return steps, offsets[:, -1] + 1


def _read(
    buffers: Buffers, slots: jax.Array, offsets: Any, columns: Any = slice(None)
) -> jax.Array:
    """Returns [B, steps, columns], for [B, steps] offsets. Online slots follow the prior's."""
    prior_size, at = len(buffers.weights[OBSERVED].probability), slots[:, None] + offsets
    prior = buffers.prior.packed[jnp.minimum(at, prior_size - 1), columns]
    online = buffers.online.packed[(at - prior_size) % len(buffers.online.packed), columns]
    return jnp.where((slots < prior_size)[:, None, None], prior, online)


def _standardized(labels: Labels, action: jax.Array) -> jax.Array:
    actions = labels.units["actions"]
    return (action - actions["mean"]) / actions["std"]


def _within_bounds(labels: Labels, action: jax.Array) -> jax.Array:
    return action.clip(*_standardized(labels, jnp.array([[-1.0], [1.0]])))
