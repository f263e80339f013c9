"""SUNRISE's formulas against worked numbers, its parts, and that every option counts."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ENSEMBLE, same_bits
from pytest import approx
from workbench import Workbench, experiment_of

from acme_explore.agents.sac.losses import td_target
from acme_explore.agents.sunrise import learning, losses
from acme_explore.agents.sunrise.acting import upper_bounds
from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.agents.sunrise.masks import (
    MaskedBatch,
    MemberBatches,
    member_batch_size,
    sample_mask,
)
from acme_explore.errors import InputError
from acme_explore.networks.numpy_policy import mean_action
from acme_explore.runtime.nodes.online_replay import training_batch

KEY = jax.random.key(0)


def close(expected):
    return approx(expected, abs=1e-5)


@pytest.mark.parametrize("kind", range(4))
def test_weights_fall_with_doubt(kind):
    weights = losses.bellman_weight(np.array([0, 0.05, 0.1, 1]), temperature=20, feedback_type=kind)
    expected = [1, 0.768941, 0.619203, 0.5] if kind < 2 else [1, 0.537883, 0.238406, 0]
    assert np.array(weights) == close(expected)
    q = jnp.array([[[1.0], [3.0]], [[2.0], [6.0]]])
    q_std = losses.q_std(q, together=SunriseSettings(feedback_type=kind).doubts_together)
    assert np.array(q_std[:, 0]) == close([1.870829] * 2 if kind % 2 else [1, 2])


def test_the_critics_loss_is_weighted_and_masked():
    weight = losses.bellman_weight(np.array([[0, 0.05, 0.1]]), temperature=20, feedback_type=1)

    def loss(q, masks):
        return losses.critic_losses(q=q, target=np.zeros((1, 3)), weight=weight, masks=masks)[0]

    one_critic_errs = jnp.array([[[1.0, 2, -3], [0, 0, 0]]])
    assert float(loss(one_critic_errs, np.array([[1, 0, 1]]))) == close(2.190942)
    value, gradient = jax.value_and_grad(loss)(one_critic_errs, np.zeros((1, 3)))
    assert value == 0 and not gradient.any()


def test_the_target_the_actors_loss_and_the_temperatures_gradient():
    target = td_target(
        reward=np.ones(2), mask=np.array([1, 0]), next_q=np.array([[4.0, 4], [5, 5]]),
        next_log_prob=np.full(2, -1.5), discount=0.99, entropy_weight=0.2,
    )  # fmt: skip
    assert np.array(target) == close([5.257, 1])
    rows = {"log_prob": np.array([[-1, 0.5]]), "masks": np.ones((1, 2))}
    q = np.array([[[2.0, 9], [9, 1]]])
    assert losses.actor_losses(q=q, alpha=np.array([0.2]), weight=1.0, **rows) == close([-1.033333])
    slope = jax.grad(lambda x: losses.temperature_losses(log_alpha=x, target_entropy=-2, **rows)[0])
    assert float(slope(0.0)) == close(1.5)


def test_upper_bounds():
    values = np.array([[2, 2, 2, 2], [0, 2, 1, 3]]).T
    assert upper_bounds(values, 1) == close([2, 2.618034])
    assert upper_bounds(values, 0.1) == close([2, 1.611803])
    assert upper_bounds(np.array([[1, -2], [1, 2]]), 1).argmax() == 1


@pytest.mark.parametrize(
    ("members", "beta", "share"), [(3, 0.5, 0.541667), (5, 0.5, 0.50625), (4, 0, 0.25)]
)
def test_masks_are_never_empty_and_a_members_rows_nearly_always_fit(members, beta, share):
    rng = np.random.default_rng(0)
    masks = np.array([sample_mask(members, beta, rng) for _ in range(25_600)])
    assert masks.any(axis=1).all() and masks.mean(axis=0) == approx([share] * members, abs=0.01)
    room = member_batch_size(SunriseSettings(num_ensemble=members, ber_mean=beta), 128)
    assert (masks.reshape(-1, 128, members).sum(axis=1) > room).mean() < 0.005 and room < 90


def head(*means):
    """Members that ignore the observation, and have no noise to speak of."""
    return {
        "layer_0": {"w": np.zeros((len(means), 1, 2)), "b": np.array([[[m, -20.0]] for m in means])}
    }


def test_evaluation_averages_after_squashing():
    assert mean_action(head(0, 1, 2), np.zeros(1)) == close([0.575207])
    assert mean_action(head(0, 1, 2), np.zeros((4, 1))).shape == (4, 1)


def actions_of(policy, episodes=1, **settings):
    acting = experiment_of(ENSEMBLE, **settings).agent_spec.acting
    acts = [acting.begin_episode(np.random.default_rng(seed)) for seed in range(episodes)]
    return np.array(
        [[act({"policy": policy}, 0, np.zeros(1)).action[0] for _ in range(5)] for act in acts]
    )


def test_without_ucb_one_member_acts_for_a_whole_episode_from_the_first_step():
    actions = actions_of(head(0, 1, 2), episodes=30, inference_type=0)
    assert actions.std(axis=1) == close(0) and np.unique(actions.round(4)) == approx(
        np.tanh([0, 1, 2]), abs=1e-4
    )


def test_ucb_asks_a_members_own_critics_or_all_of_them():
    # Member 0's critics both say 1. Member 1's say 4 times the action, and minus that.
    slopes, biases = np.array([[0, 0], [4, -4]]), np.array([[1.0, 1], [0, 0]])
    weights = np.stack([0 * slopes, slopes], axis=-1)[..., None].astype(float)
    policy = head(20, np.arctanh(0.5)) | {
        "critics": {"layer_0": {"w": weights, "b": biases[..., None, None]}}
    }
    choice = functools.partial(actions_of, policy, num_ensemble=2)
    assert choice(feedback_type=0, inference_type=1) == close(0.5)
    assert choice(feedback_type=2, inference_type=0.4) == close(1)
    assert choice(feedback_type=1, inference_type=1) == close(1)


def test_members_start_apart_with_the_authors_weights_and_targets_as_copies():
    state = Workbench(ENSEMBLE, hidden_dims=[100]).states["policy"]
    assert same_bits(state.target_critics, state.critics.params)
    for params, bound in (state.actors.params, 1e-3), (state.critics.params, 3e-3):
        assert abs(params["layer_0"]["w"]).max() == approx(0.1, rel=0.05)
        assert abs(params["layer_1"]["w"]).max() == approx(bound, rel=0.05)
        assert np.array(params["layer_0"]["b"]) == close(0.1)
        assert len(np.unique(params["layer_1"]["b"])) == params["layer_1"]["b"].size


def test_a_row_keeps_its_mask_and_its_reward_noise():
    parts = Workbench(ENSEMBLE, noise_flag=1, batch_size=2000).act(25)
    stored = {}
    for chunk in parts.chunks:
        assert set(chunk.reward[:-1]) <= {0, -1}
        rewards = training_batch(parts.experiment, chunk).reward
        stored |= zip(rewards, map(tuple, chunk.note[:-1]), strict=True)
    assert (np.mean(list(stored)), np.std(list(stored))) == approx((-1, 1), abs=0.15)
    for batch in parts.draw(seed=0), parts.draw(seed=1):
        assert [stored[reward] for reward in batch.reward] == list(map(tuple, batch.members))


def test_prior_rows_are_relabeled_and_are_for_all_members():
    parts = Workbench(ENSEMBLE, method="sunrise_explore").act(2)
    assert [each.name for each in parts.agent_spec.prior.labelers] == ["reward_model", "rnd"]
    assert not parts.agent_spec.reads_prior_labels
    assert parts.draw("prior").members.tolist() == [[1, 1, 1]] * 32
    assert 0.3 < parts.draw().members.mean() < 0.8


def test_each_member_gets_its_own_rows():
    rows, members = jnp.arange(4.0), jnp.array([[1, 0], [0, 1], [0, 0], [0, 1]])
    shares = MemberBatches(MaskedBatch(rows, rows, rows, rows, rows, members), 3)
    assert shares.masks.tolist() == [[1, 0, 0], [1, 1, 0]]
    assert (shares.rows.reward * shares.masks).tolist() == [[0, 0, 0], [1, 3, 0]]


def test_one_update_learns_from_masked_rows_alone_and_from_the_parameters_before_it():
    parts = Workbench(ENSEMBLE, temperature_act=5).act(5)
    rule, state = parts.agent_spec.rule, parts.states["policy"]
    batch = jax.tree.map(lambda column: column[None], parts.draw())
    batch.members[..., 2] = 0
    step = jax.jit(rule.update)
    after, metrics = step(state, batch, KEY)
    for part in "actors", "critics":
        pair = (getattr(each, part).params["layer_0"]["w"] for each in (state, after))
        assert [not np.array_equal(*own) for own in zip(*pair, strict=True)] == [True, True, False]
    assert after.log_alphas.params[2] == state.log_alphas.params[2] != after.log_alphas.params[0]

    paid_more = batch._replace(reward=batch.reward + 100 * (1 - batch.members[..., 0]))
    other = step(state, paid_more, KEY)[0]
    assert same_bits(other.actors, after.actors)  # The new critics are not in the actors' loss.
    first, second = (
        np.array(s.critics.optimizer_state[0].mu["layer_2"]["b"]) for s in (after, other)
    )
    assert np.array_equal(first[0], second[0]) and not np.array_equal(first[1], second[1])
    # The critics are near 0, so two members each lose alpha log pi, and the third nothing.
    assert metrics["actor_loss"] == approx(-0.1 * metrics["entropy"] * 2 / 3, rel=0.25)


def test_leaving_out_the_masked_rows_changes_no_gradient(monkeypatch):
    def critic_gradient():
        parts = Workbench(ENSEMBLE, backup_entropy=False, discount=0).act(5)
        batch = jax.tree.map(lambda column: column[None], parts.draw())
        state, _ = jax.jit(parts.agent_spec.rule.update)(parts.states["policy"], batch, KEY)
        return np.array(state.critics.optimizer_state[0].mu["layer_1"]["w"])

    compact = critic_gradient()
    monkeypatch.setattr(learning, "rows_per_member", lambda settings, rows: rows)
    assert compact.any() and compact == approx(critic_gradient(), rel=1e-3, abs=1e-9)


OPTIONS = {
    "start_training": 1,
    "utd_ratio": 2,
    "batch_size": 8,
    "hidden_dims": (5,),
    "discount": 0.5,
    "tau": 0.1,
    "learning_rate": 0.1,
    "init_temperature": 2,
    "target_entropy": 0,
    "backup_entropy": False,
    "num_ensemble": 2,
    "ber_mean": 0.9,
    "temperature": 5,
    "temperature_act": 5,
    "inference_type": 500,
    "critic_layer_norm": True,
    "feedback_type": 3,
    "qf_lr": 0.1,
    "reward_scale": 2,
    "target_update_period": 3,
    "use_automatic_entropy_tuning": False,
}


@functools.cache
def fingerprint(**settings):
    return Workbench(ENSEMBLE, **settings).act(2).fingerprint()


def test_the_options_are_all_listed_and_a_fingerprint_repeats():
    assert OPTIONS.keys() == {field.name for field in dataclasses.fields(SunriseSettings)}
    assert fingerprint() == fingerprint(seed=0)


@pytest.mark.slow
@pytest.mark.parametrize(("key", "value"), [*OPTIONS.items(), ("noise_flag", 1)])
def test_every_option_changes_what_a_run_does(key, value):
    assert fingerprint() != fingerprint(**{key: value})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feedback_type": 4}, "0, 1, 2 or 3"),
        ({"expl_gamma": 1}, "Unknown setting"),
        ({"num_ensemble": 1}, "inference_type=0"),
        ({"method": "sac", "num_ensemble": 2}, "contradicts method=sac"),
        ({"env": "CartPole-v1"}, "discrete actions.*must be continuous"),
        ({"env": "toys:Studio", "pixels": True}, "no encoder"),
        ({"method": "sunrise_explore", "use_icvf": True}, "no setting use_icvf"),
        ({"method": "sunrise_explore", "her": "future_4"}, "which is for her, mega"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(settings, message):
    with pytest.raises(InputError, match=message):
        experiment_of(ENSEMBLE, **settings).agent_spec  # noqa: B018
