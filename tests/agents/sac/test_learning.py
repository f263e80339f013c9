"""The order of SAC's steps, and what its settings change."""

import jax
import numpy as np
import pytest
from corridor_parts import KEY, agent_spec, random_batch
from helpers import same_bits
from pytest import approx

from acme_explore.agents.sac.learning import sample_members


def test_critics_step_on_each_minibatch_and_the_actor_once():
    sac = agent_spec(utd_ratio=4).rule
    update, state, batch = jax.jit(sac.update), sac.init(KEY), random_batch(4, 32)
    after, _ = update(state, batch, KEY)
    parts = after.critics, after.actor, after.log_temperature
    assert [part.optimizer_state[0].count for part in parts] == [4, 1, 1]
    assert after.critic_updates == 4
    for minibatch in range(4):
        changed = batch._replace(reward=batch.reward + (np.arange(4) == minibatch)[:, None])
        assert not same_bits(update(state, changed, KEY)[0].critics, after.critics)


def test_targets_take_a_polyak_step():
    sac = agent_spec(utd_ratio=1, tau=0.25).rule
    before = sac.init(KEY)
    after, _ = jax.jit(sac.update)(before, random_batch(1, 32), KEY)
    old, new, target = (
        params["layer_0"]["w"]
        for params in (before.target_critics, after.critics.params, after.target_critics)
    )
    assert not np.allclose(old[0], old[1])  # Members start apart.
    np.testing.assert_allclose(target, 0.75 * old + 0.25 * new, atol=1e-6)


def test_the_acting_policy_is_a_polyak_average_that_leaves_learning_alone():
    sac, plain = agent_spec(policy_tau=0.25).rule, agent_spec().rule
    before, batch = sac.init(KEY), random_batch(2, 32)
    after, _ = jax.jit(sac.update)(before, batch, KEY)
    old, new, acting = (
        params["layer_0"]["w"]
        for params in (before.actor.params, after.actor.params, sac.weights(after))
    )
    assert np.abs(new - old).max() > 1e-4
    np.testing.assert_allclose(acting, 0.75 * old + 0.25 * new, atol=1e-6)
    plain_after, _ = jax.jit(plain.update)(plain.init(KEY), batch, KEY)
    np.testing.assert_allclose(plain.weights(plain_after)["layer_0"]["w"], new, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"backup_entropy": True}, "critics"),
        ({"num_min_qs": 2}, "critics"),
        ({"discount": 0.5}, "critics"),
        ({"target_entropy": 5}, "log_temperature"),
        ({"bc_coeff": 1}, "actor"),
    ],
)
def test_a_setting_changes_the_update(change, part):
    state, batch = agent_spec().rule.init(KEY), random_batch(2, 32)
    plain, changed = (
        jax.jit(r.rule.update)(state, batch, KEY)[0] for r in (agent_spec(), agent_spec(**change))
    )
    assert not same_bits(getattr(plain, part), getattr(changed, part))


def test_cloning_reads_only_prior_transitions():
    sac = agent_spec(method="naive_bc").rule
    update, state, batch = jax.jit(sac.update), sac.init(KEY), random_batch(2, 32)

    def loss_with_new_actions(places):
        action = batch.action.copy()
        action[:, places] = 1.0
        return update(state, batch._replace(action=action), KEY)[1]["bc_loss"]

    assert loss_with_new_actions(slice(16, 32)) == loss_with_new_actions(slice(0))
    assert loss_with_new_actions(slice(0, 16)) > loss_with_new_actions(slice(0))


@pytest.mark.parametrize(("ratio", "prior_batch_size"), [(0.5, 16), (0.25, 8)])
def test_the_cloning_loss_is_a_mean_over_the_whole_minibatch(ratio, prior_batch_size):
    plain, cloning = (agent_spec(offline_ratio=ratio, bc_coeff=coeff).rule for coeff in (0, 2))
    state, minibatch = plain.init(KEY), random_batch(32)

    def gradient(sac):
        """After one step, Adam's first moment is a tenth of the gradient."""
        actor = jax.jit(sac._update_actor)(state, minibatch, KEY)[0].actor
        return 10 * actor.optimizer_state[0].mu["layer_0"]["w"]

    def cloning_loss(params):
        log_prob = plain._networks.policy(params, None, minibatch.observation).log_prob(
            minibatch.action
        )
        return -2 * log_prob[:prior_batch_size].sum() / 32

    expected = jax.jit(jax.grad(cloning_loss))(state.actor.params)["layer_0"]["w"]
    np.testing.assert_allclose(gradient(cloning) - gradient(plain), expected, 1e-3, 1e-4)


def test_target_critics_are_sampled_anew_without_replacement():
    indices = np.array(sample_members(KEY, minibatches=500, num_qs=10, num_min_qs=2))
    assert (indices[:, 0] != indices[:, 1]).all()
    assert np.bincount(indices.ravel()) == approx([100] * 10, abs=35)
