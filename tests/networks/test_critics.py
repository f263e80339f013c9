"""The residual critic, dropout and weight decay."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from corridor_parts import KEY, agent_spec, random_batch
from helpers import summary
from pytest import approx

from acme_explore.networks.critics import CriticEnsemble
from acme_explore.networks.mlp import Mlp


def test_a_residual_block_normalises_first_and_adds_to_its_input():
    mlp, rng = Mlp(3, (4,), 1, layer_norm=True, residual=True), np.random.default_rng(0)
    params = jax.tree.map(
        lambda s: rng.normal(size=s.shape).astype("f"), jax.eval_shape(mlp.init, KEY)
    )

    def layer(index, x):
        return x @ params[f"layer_{index}"]["w"] + params[f"layer_{index}"]["b"]

    def activate(index, x):
        norm = params[f"norm_{index}"]
        return np.maximum(
            (x - x.mean()) / np.sqrt(x.var() + 1e-5) * norm["scale"] + norm["offset"], 0
        )

    x = layer(0, np.array([1.0, 2.0, -1.0]))
    x += layer(2, activate(1, layer(1, activate(0, x))))
    found = jax.jit(mlp)(params, jnp.array([1.0, 2.0, -1.0]))
    assert found.tolist() == approx(layer(3, activate(2, x)), rel=1e-4)


def test_dropout_differs_by_key_and_by_member():
    ensemble = CriticEnsemble(2, (32,), 2, dropout=0.5)
    params = jax.tree.map(lambda array: array[jnp.array([0, 0])], jax.jit(ensemble.init)(KEY))
    batch, values = random_batch(4), jax.jit(ensemble)
    first, again, other = (values(params, *batch[:2], jax.random.key(n)) for n in (0, 0, 1))
    assert np.array_equal(first, again) and not np.allclose(first, other)
    assert not np.allclose(*first)


def test_the_options_reach_the_critics_and_decay_spares_biases():
    def after_one_update(**options):
        rule = agent_spec(utd_ratio=1, method="online", hidden_dims=[4], **options).rule
        shapes, rng = jax.eval_shape(rule.init, KEY), np.random.default_rng(0)
        state = jax.tree.map(lambda s: rng.uniform(0.1, 0.5, s.shape).astype(s.dtype), shapes)
        return state.critics.params, jax.jit(rule.update)(state, random_batch(1, 8), KEY)

    before, (plain, metrics) = after_one_update()
    _, (decayed, _) = after_one_update(critic_weight_decay=10)
    for name, layer in before.items():
        for kind, value in layer.items():
            shrunk = plain.critics.params[name][kind] - decayed.critics.params[name][kind]
            np.testing.assert_allclose(shrunk, 3e-3 * 10 * value * (kind == "w"), atol=1e-6)
    assert after_one_update(critic_dropout=0.5)[1][1]["critic_loss"] != metrics["critic_loss"]
    residual = jax.eval_shape(agent_spec(critic_residual=True).rule.init, KEY)
    assert (len(residual.critics.params), len(residual.actor.params)) == (6 + 5, 3)


@pytest.mark.slow
def test_a_critic_with_all_three_learns(train):
    options = {"critic_residual": True, "critic_dropout": 0.01, "critic_weight_decay": 0.01}
    assert summary(train(method="online", **options))["final_success"] == 1
