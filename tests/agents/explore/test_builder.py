"""What ExPLORe's replay sources give to the update rule."""

import dataclasses

import jax
import numpy as np
import pytest
from corridor_parts import KEY, agent_spec, random_batch, view_of

from acme_explore.agents.core.steps import learner_step
from acme_explore.replay.samplers import Inputs


class Spy:
    """An update rule whose state is the last batch's rewards."""

    name = "policy"

    def update(self, state, batch, key):
        return batch.reward, {}


@pytest.mark.parametrize(
    ("batch_size", "ratio", "prior_batch_size"),
    [(8, 0.25, 2), (256, 0.25, 64), (8, 0, 0), (8, 1, 8)],
)
def test_every_minibatch_holds_its_share_of_prior_transitions(batch_size, ratio, prior_batch_size):
    parts = agent_spec(method="oracle", batch_size=batch_size, offline_ratio=ratio, utd_ratio=4)
    step = learner_step(dataclasses.replace(parts, rule=Spy()), with_labelers=True)
    prior = random_batch(50)._replace(reward=np.ones(50))
    states, _ = step({"policy": None}, Inputs(view_of(random_batch(50)), view_of(prior)), 0, KEY)
    assert states["policy"].shape == (4, batch_size)
    assert (states["policy"] == 1).sum(axis=1).tolist() == [prior_batch_size] * 4


@pytest.mark.parametrize("online_bonus", [False, True])
def test_the_online_bonus_is_its_own_switch(online_bonus):
    parts = dataclasses.replace(agent_spec(use_rnd_online=online_bonus), rule=Spy())
    states = {"policy": None, **{labeler.name: labeler.init(KEY) for labeler in parts.labelers}}
    view = view_of(random_batch(50))
    step = jax.jit(learner_step(parts, with_labelers=True))
    online_rewards = step(states, Inputs(view, view), 0, KEY)[0]["policy"][:, 16:]
    assert ((online_rewards > -1) == online_bonus).all()


@pytest.mark.parametrize(("best_rows", "least", "most"), [(0, 0, 0.05), (4, 0.9, 1)])
def test_best_rows_puts_a_rare_reward_into_the_reward_models_minibatch(best_rows, least, most):
    reward_model, _ = agent_spec(best_rows=best_rows, utd_ratio=1).prior.labelers
    view = view_of(random_batch(100)._replace(reward=np.float32(np.arange(100) == 7)))
    keys = jax.random.split(KEY, 50)
    rewards = jax.jit(jax.vmap(lambda key: reward_model.sampler(view, 0, key, None).reward))(keys)
    assert least <= rewards[:, 0, :4].mean() <= most
