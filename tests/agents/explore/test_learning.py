"""ExPLORe's labelers, against worked numbers."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from corridor_parts import KEY, agent_spec, random_batch, view_of
from helpers import same_bits
from pytest import approx

from acme_explore.agents.core.steps import labeler_step
from acme_explore.agents.core.trainer import Trainer
from acme_explore.agents.explore.learning import reward_model_loss
from acme_explore.replay.samplers import Inputs


def constant_network(*outputs):
    """Weights for the corridor's 16 x 16 networks that give `outputs` for any input."""
    sizes = [(2, 16), (16, 16), (16, len(outputs))]
    layers = {f"layer_{i}": {"w": jnp.zeros(s), "b": jnp.zeros(s[1])} for i, s in enumerate(sizes)}
    layers["layer_2"]["b"] = jnp.array(outputs, jnp.float32)
    return layers


@pytest.mark.parametrize(("outputs", "coeff", "bonus"), [((1, 2), 1, 2.5), ((1, 3), 2, 10)])
def test_prior_transitions_get_the_predicted_reward_plus_the_bonus(outputs, coeff, bonus):
    reward_model, rnd = agent_spec(rnd_features=2, coeff=coeff).prior.labelers
    batch = random_batch(1)._replace(reward=np.array([np.nan]), mask=np.array([np.nan]))
    batch = reward_model.label({"reward": constant_network(-1), "mask": constant_network(0)}, batch)
    batch = rnd.label(
        {"predictor": constant_network(*outputs), "frozen": constant_network(0, 0)}, batch
    )
    assert (batch.reward[0], batch.mask[0]) == approx((bonus - 1, 0.5))


def test_the_minimum_reward_is_shifted_once_and_the_mask_is_predicted():
    (labeler,) = agent_spec(method="min_reward", min_reward=0, reward_shift=-1).prior.labelers
    weights = {"reward": constant_network(7), "mask": constant_network(0)}
    batch = labeler.label(weights, random_batch(1))
    assert (batch.reward[0], batch.mask[0]) == approx((-1, 0.5))


def test_rnd_trains_its_predictor_once_on_each_new_transition_from_its_start():
    _, rnd = agent_spec(labeler_start=203).labelers
    batch = random_batch(206)
    inputs = Inputs(view_of(batch))
    trainer = Trainer([rnd], labeler_step(rnd), inputs, seed=0)
    initial = expected = trainer.save()["rnd"]
    for step in range(200, 206):
        trainer.advance(inputs, step, step + 1)
    for step in range(203, 206):
        expected, _ = rnd.update(expected, jax.tree.map(lambda c, r=step: c[r : r + 1], batch), KEY)
    state = trainer.save()["rnd"]
    assert same_bits(state.frozen, initial.frozen)
    assert not same_bits(state.predictor, initial.predictor)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), state, expected)


def test_the_reward_model_starts_afresh_every_n_steps():
    model, _ = agent_spec(reset_rm_every=2).labelers
    update, batch = jax.jit(model.update), random_batch(2, 8)
    states = [model.init(KEY)]
    for _ in range(3):
        states.append(update(states[-1], batch, KEY)[0])
    assert not same_bits(states[2].networks, states[1].networks)
    assert same_bits(states[3].networks, states[1].networks)


def test_reward_model_loss():
    _, metrics = reward_model_loss(
        predicted_reward=jnp.array([0.0, -3.0]),
        mask_logit=jnp.array([0.0, math.log(3)]),
        reward=jnp.array([-1.0, 0.0]),
        mask=jnp.array([0.0, 1.0]),
    )
    assert metrics["reward_loss"] == approx(5.0)
    assert metrics["mask_loss"] == approx((math.log(2) + math.log(4 / 3)) / 2)
