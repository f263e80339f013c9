"""Holds the tuned update to a plain one: no ensemble axis, no scan, no hand-written gradient."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from acme_explore.agents.sac.config import SacSettings
from acme_explore.agents.sac.learning import Sac, sample_members
from acme_explore.networks.critics import CriticEnsemble
from acme_explore.networks.policy import Policy
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout

OBSERVATION, ACTION, BATCH_SIZE, MINIBATCHES = 3, 2, 5, 2
HIDDEN = (16, 6)  # One width that splits into all the slices of a sum, and one that does not.


def q_value(critic, observation, action):
    x = jnp.concatenate([observation, action], axis=-1)
    for index in range(len(HIDDEN)):
        layer, norm = critic[f"layer_{index}"], critic[f"norm_{index}"]
        x = x @ layer["w"].T + layer["b"]
        x = (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5)
        x = jax.nn.relu(x * norm["scale"] + norm["offset"])
    head = critic[f"layer_{len(HIDDEN)}"]
    return x @ head["w"][0] + head["b"][0]


def member(ensemble, index):
    return jax.tree.map(lambda stacked: stacked[index], ensemble)


def plain_update(settings, state, batch, key):
    policy, adam = Policy(OBSERVATION, HIDDEN, ACTION), optax.adam(settings.learning_rate)
    actor, critics, targets = state.actor, state.critics, state.target_critics
    temperature, members = jnp.exp(state.log_temperature.params), range(settings.num_qs)

    def step(train_state, loss):
        gradients = jax.grad(loss)(train_state.params)
        updates, optimizer_state = adam.update(gradients, train_state.optimizer_state)
        return type(train_state)(optax.apply_updates(train_state.params, updates), optimizer_state)

    def values(ensemble, indices, *inputs):
        return jnp.stack([q_value(member(ensemble, index), *inputs) for index in indices])

    critic_key, actor_key = jax.random.split(key)
    action_key, members_key = jax.random.split(critic_key)
    next_action, next_log_prob = policy(actor.params, batch.next_observation).sample(action_key)
    indices = sample_members(members_key, MINIBATCHES, settings.num_qs, settings.num_min_qs)
    for index in range(MINIBATCHES):
        minibatch = member(batch, index)
        next_q = values(
            targets, indices[index], minibatch.next_observation, next_action[index]
        ).min(0)
        next_q -= settings.backup_entropy * temperature * next_log_prob[index]
        target = minibatch.reward + settings.discount * minibatch.mask * next_q

        def critic_loss(params, minibatch=minibatch, target=target):
            return jnp.mean(
                (values(params, members, minibatch.observation, minibatch.action) - target) ** 2
            )

        critics = step(critics, critic_loss)
        targets = optax.incremental_update(critics.params, targets, settings.tau)

    def actor_loss(params):
        action, log_prob = policy(params, minibatch.observation).sample(actor_key)
        q = values(critics.params, members, minibatch.observation, action).mean(0)
        return jnp.mean(temperature * log_prob - q)

    entropy = -policy(actor.params, minibatch.observation).sample(actor_key)[1].mean()
    log_temperature = step(state.log_temperature, lambda t: jnp.exp(t) * (entropy + ACTION / 2))
    return step(actor, actor_loss), critics, targets, log_temperature


def perturbed(params, rng):
    """Biases start at 0 and scales at 1, which would hide a mistake in their use."""
    return jax.tree.map(lambda leaf: leaf + 0.3 * rng.standard_normal(leaf.shape), params)


@pytest.mark.parametrize(("num_min_qs", "backup_entropy"), [(2, False), (3, True)])
def test_the_tuned_update_equals_the_plain_one(num_min_qs, backup_entropy):
    settings = SacSettings(
        hidden_dims=HIDDEN, num_qs=3, num_min_qs=num_min_qs, backup_entropy=backup_entropy, tau=0.3
    )
    sac, rng = Sac(settings, TransitionLayout(OBSERVATION, ACTION), 0), np.random.default_rng(0)
    state = jax.jit(sac.init)(jax.random.key(0))
    with jax.experimental.enable_x64():
        state = jax.tree.map(lambda a: a.astype(float) if a.dtype == "float32" else a, state)
        critics = state.critics._replace(params=perturbed(state.critics.params, rng))
        state = state._replace(critics=critics, target_critics=perturbed(critics.params, rng))
        sizes = (OBSERVATION,), (ACTION,), (), (), (OBSERVATION,)
        batch = Batch(*(jnp.array(rng.random((MINIBATCHES, BATCH_SIZE, *size))) for size in sizes))
        tuned = jax.jit(sac.update)(state, batch, jax.random.key(1))[0][:4]
        plain = jax.jit(plain_update, static_argnums=0)(settings, state, batch, jax.random.key(1))
        for ours, theirs in zip(jax.tree.leaves(tuned), jax.tree.leaves(plain), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-12)


def test_both_paths_of_the_ensemble_agree_and_bfloat16_only_rounds():
    ensemble, rng = CriticEnsemble(OBSERVATION + ACTION, HIDDEN, 3), np.random.default_rng(0)
    params = perturbed(jax.jit(ensemble.init)(jax.random.key(0)), rng)
    inputs = rng.random((BATCH_SIZE, OBSERVATION)), rng.random((BATCH_SIZE, ACTION))
    exact = jax.jit(ensemble.plain)(params, *inputs)
    np.testing.assert_allclose(jax.jit(ensemble)(params, *inputs), exact, atol=1e-5)
    rounded = jax.jit(CriticEnsemble(OBSERVATION + ACTION, HIDDEN, 3, "bfloat16"))(params, *inputs)
    assert rounded.dtype == np.float32 and 1e-4 < abs(rounded - exact).max() < 0.1
