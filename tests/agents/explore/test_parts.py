"""Labelers, SAC's update, acting, and the step that joins them."""

import dataclasses
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from corridor_parts import KEY, agent_spec, random_batch
from helpers import same_bits
from pytest import approx

from acme_explore.agents.acting import RollInActorCore, StochasticActorCore
from acme_explore.agents.sac.learning import sample_members
from acme_explore.agents.steps import Inputs, labeler_step, learner_step
from acme_explore.agents.trainer import Trainer
from acme_explore.errors import NonFiniteError
from acme_explore.replay.buffer import ReplayBuffer, TransitionLayout


def rows_of(batch):
    buffer = ReplayBuffer(TransitionLayout(1, 1), len(batch.reward))
    buffer.add(batch)
    return buffer.view


def constant_network(*outputs):
    """Weights for the corridor's 16 x 16 networks that give `outputs` for any input."""
    sizes = [(2, 16), (16, 16), (16, len(outputs))]
    layers = {f"layer_{i}": {"w": jnp.zeros(s), "b": jnp.zeros(s[1])} for i, s in enumerate(sizes)}
    layers["layer_2"]["b"] = jnp.array(outputs, jnp.float32)
    return layers


@pytest.mark.parametrize(("outputs", "coeff", "bonus"), [((1, 2), 1, 2.5), ((1, 3), 2, 10)])
def test_prior_rows_get_the_predicted_reward_plus_the_bonus(outputs, coeff, bonus):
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


def test_rnd_trains_its_predictor_once_on_each_new_row_from_its_start():
    _, rnd = agent_spec(labeler_start=203).labelers
    batch = random_batch(206)
    inputs = Inputs(rows_of(batch))
    trainer = Trainer([rnd], labeler_step(rnd), inputs, seed=0)
    initial = expected = trainer.save()["rnd"]
    for step in range(200, 206):
        trainer.advance(inputs, step, step + 1)
    for row in range(203, 206):
        expected, _ = rnd.update(expected, jax.tree.map(lambda c, r=row: c[r : r + 1], batch), KEY)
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


class Spy:
    """An update rule whose state is the last batch's rewards."""

    name = "policy"

    def update(self, state, batch, key):
        return batch.reward, {}


@pytest.mark.parametrize(
    ("batch_size", "ratio", "prior_rows"), [(8, 0.25, 2), (256, 0.25, 64), (8, 0, 0), (8, 1, 8)]
)
def test_every_minibatch_holds_its_share_of_prior_rows(batch_size, ratio, prior_batch_size):
    parts = agent_spec(method="oracle", batch_size=batch_size, offline_ratio=ratio, utd_ratio=4)
    step = learner_step(dataclasses.replace(parts, rule=Spy()), with_labelers=True)
    prior = random_batch(50)._replace(reward=np.ones(50))
    states, _ = step({"policy": None}, Inputs(rows_of(random_batch(50)), rows_of(prior)), 0, KEY)
    assert states["policy"].shape == (4, batch_size)
    assert (states["policy"] == 1).sum(axis=1).tolist() == [prior_batch_size] * 4


@pytest.mark.parametrize("online_bonus", [False, True])
def test_the_online_bonus_is_its_own_switch(online_bonus):
    parts = dataclasses.replace(agent_spec(use_rnd_online=online_bonus), rule=Spy())
    states = {"policy": None, **{labeler.name: labeler.init(KEY) for labeler in parts.labelers}}
    rows = rows_of(random_batch(50))
    step = jax.jit(learner_step(parts, with_labelers=True))
    online_rewards = step(states, Inputs(rows, rows), 0, KEY)[0]["policy"][:, 16:]
    assert ((online_rewards > -1) == online_bonus).all()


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


def test_cloning_reads_only_prior_rows():
    sac = agent_spec(method="naive_bc").rule
    update, state, batch = jax.jit(sac.update), sac.init(KEY), random_batch(2, 32)

    def loss_with_new_actions(rows):
        action = batch.action.copy()
        action[:, rows] = 1.0
        return update(state, batch._replace(action=action), KEY)[1]["bc_loss"]

    assert loss_with_new_actions(slice(16, 32)) == loss_with_new_actions(slice(0))
    assert loss_with_new_actions(slice(0, 16)) > loss_with_new_actions(slice(0))


@pytest.mark.parametrize(("ratio", "prior_rows"), [(0.5, 16), (0.25, 8)])
def test_the_cloning_loss_is_a_mean_over_the_whole_minibatch(ratio, prior_batch_size):
    plain, cloning = (agent_spec(offline_ratio=ratio, bc_coeff=coeff).rule for coeff in (0, 2))
    state, rows = plain.init(KEY), random_batch(32)

    def gradient(sac):
        """After one step, Adam's first moment is a tenth of the gradient."""
        actor = jax.jit(sac._update_actor)(state, rows, KEY)[0].actor
        return 10 * actor.optimizer_state[0].mu["layer_0"]["w"]

    def cloning_loss(params):
        log_prob = plain._networks.policy(params, None, rows.observation).log_prob(rows.action)
        return -2 * log_prob[:prior_batch_size].sum() / 32

    expected = jax.jit(jax.grad(cloning_loss))(state.actor.params)["layer_0"]["w"]
    np.testing.assert_allclose(gradient(cloning) - gradient(plain), expected, 1e-3, 1e-4)


def test_the_matmul_precision_reaches_the_compiled_step():
    parts, seen = agent_spec(method="online"), []

    def step(states, inputs, index, key):
        seen.append(jax.config.jax_default_matmul_precision)
        return states, {}

    Trainer([parts.rule], step, Inputs(), seed=0, precision="highest")
    assert seen[-1] == "highest"


def test_target_critics_are_redrawn_without_replacement():
    drawn = np.array(sample_members(KEY, minibatches=500, num_qs=10, num_min_qs=2))
    assert (drawn[:, 0] != drawn[:, 1]).all()
    assert np.bincount(drawn.ravel()) == approx([100] * 10, abs=35)


def test_a_step_is_traced_once_and_its_result_ignores_how_calls_are_cut():
    parts, rows = agent_spec(method="online"), rows_of(random_batch(50))
    step, traces = learner_step(parts, with_labelers=True), []

    def counted(*arguments):
        traces.append(None)
        return step(*arguments)

    results = []
    for cuts in [(0, 10), (0, 1, 5, 10)]:
        trainer = Trainer([parts.rule], counted, Inputs(rows), seed=3)
        at_start, done = len(traces), 0
        for stop in cuts:
            while done < stop:
                done = trainer.advance(Inputs(rows), done, stop)
        assert len(traces) == at_start
        results.append((trainer.save(), trainer.take_metrics()))
    assert same_bits(*results)


def test_the_host_works_while_the_device_does():
    fetched = threading.Event()

    class Pending:
        """A total on an accelerator. On a CPU, JAX has run a loop by the time its call returns."""

        is_ready = fetched.is_set

        def block_until_ready(self):
            assert fetched.wait(30)

        def __array__(self):
            return np.array(1.0 if fetched.is_set() else np.nan)

    class Accelerator:
        def compile(self, loop, carry, call):
            return lambda carry, call: (carry[0], {"policy": {"loss": Pending()}})

    parts, inputs = agent_spec(method="online"), Inputs(rows_of(random_batch(50)))
    step = learner_step(parts, with_labelers=True)
    trainer = Trainer([parts.rule], step, inputs, seed=0, engine=Accelerator())
    trainer.advance(inputs, 0, 1, meanwhile=fetched.set)
    assert trainer.take_metrics() == {"loss": 1}


def test_a_nan_loss_is_an_error_and_its_weights_cannot_be_saved():
    parts = agent_spec(method="online")
    inputs = Inputs(rows_of(random_batch(50)._replace(reward=np.full(50, np.nan))))
    trainer = Trainer([parts.rule], learner_step(parts, with_labelers=True), inputs, seed=0)
    with pytest.raises(NonFiniteError, match="loss became NaN"):
        trainer.advance(inputs, 0, 1)
    with pytest.raises(NonFiniteError):
        trainer.save()


def steering(action):
    """Policy weights that give `action`, with next to no noise."""
    return {"layer_0": {"w": np.zeros((1, 2)), "b": np.array([np.arctanh(action), -20.0])}}


def test_actions_are_uniform_until_training_starts():
    act = StochasticActorCore(1, random_steps=10).begin_episode(np.random.default_rng(0))
    weights = {"policy": steering(0.5)}
    assert np.std([act(weights, 9, np.zeros(1)) for _ in range(500)]) == approx(3**-0.5, abs=0.05)
    assert act(weights, 10, np.zeros(1)) == approx([0.5])


def test_the_guide_opens_its_share_of_episodes_and_hands_over_for_good():
    acting = RollInActorCore(
        "clone", StochasticActorCore(1, 0), probability=0.25, keep_probability=0.8
    )
    weights, rng = {"policy": steering(-0.5), "clone": steering(0.5)}, np.random.default_rng(0)
    lengths = []
    for _ in range(1000):
        act = acting.begin_episode(rng)
        guided = [act(weights, 0, np.zeros(1))[0] > 0 for _ in range(30)]
        assert guided == sorted(guided, reverse=True)
        lengths += [sum(guided)] if guided[0] else []
    assert len(lengths) == approx(250, abs=40)
    assert np.mean(lengths) == approx(5, abs=0.8)


@pytest.mark.parametrize("step", [9, 10])
def test_acting_together_gives_each_episode_its_own_action(step):
    acting, draw = StochasticActorCore(2, random_steps=10), np.random.default_rng
    weights = {"policy": {"layer_0": {"w": draw(0).random((3, 4)), "b": draw(1).random(4)}}}
    observations = draw(2).random((5, 3))
    alone = [acting.begin_episode(draw(n))(weights, step, observations[n]) for n in range(5)]
    together = acting.act_together(weights, step, observations, [draw(n) for n in range(5)])
    np.testing.assert_allclose(together, alone, atol=1e-6)
