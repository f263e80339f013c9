"""One whole step of ExPLORe, against the paper's formulas in NumPy."""

import dataclasses

import jax
import numpy as np
from env_helpers import make_task
from formulas import Adam, assert_close, float64, member, mlp, sigmoid, squashed_sample

from acme_explore.agents.core.steps import learner_step
from acme_explore.agents.explore.builder import build
from acme_explore.agents.explore.config import ExploreSettings
from acme_explore.agents.sac import learning
from acme_explore.replay.batch import Batch
from acme_explore.replay.samplers import Inputs

RATE, DISCOUNT, TAU, ALPHA, COEFF = 0.03, 0.9, 0.25, 0.5, 2.0
SETTINGS = ExploreSettings(
    use_rnd_offline=True,
    hidden_dims=(4,),
    rnd_features=3,
    num_qs=3,
    utd_ratio=2,
    batch_size=8,
    start_training=0,
    learning_rate=RATE,
    discount=DISCOUNT,
    tau=TAU,
    init_temperature=ALPHA,
    coeff=COEFF,
)
SUBSETS = np.array([[2, 0], [1, 2]])  # The target critics of each minibatch.


def values(critics, observation, action):
    """Returns [3, B] values. The critics' weights are stored as [outputs, inputs]."""
    members = (jax.tree.map(np.transpose, member(critics, index)) for index in range(3))
    return np.array([mlp(params, observation, action)[:, 0] for params in members])


def predicted(model, batch):
    reward, logit = (mlp(model[name], *batch[:2])[..., 0] for name in ("reward", "mask"))
    return reward, sigmoid(logit)


def novelty(predictor, frozen, batch):
    return ((mlp(predictor, *batch[:2]) - mlp(frozen, *batch[:2])) ** 2).mean(axis=-1)


def test_one_step_follows_the_formulas(monkeypatch):
    task, rng = make_task("maze/car-medium"), np.random.default_rng(0)

    def transitions(*shape):
        observation, successor = rng.normal(size=(2, *shape, task.spec.observation_size))
        action, mask = rng.uniform(-1, 1, (*shape, 2)), rng.integers(2, size=shape)
        return float64(Batch(observation, action, rng.normal(size=shape), mask, successor))

    prior, online = transitions(2, 4), transitions(2, 4)
    for_reward_model, newest = transitions(2, 8), transitions(1)
    noise = {shape: rng.normal(size=shape) for shape in ((2, 8, 2), (8, 2))}
    spec = build(SETTINGS, task)
    spec.labelers[0].sampler = lambda *_: for_reward_model
    spec.labelers[1].sampler = lambda *_: newest
    spec = dataclasses.replace(
        spec,
        prior=dataclasses.replace(spec.prior, sampler=lambda *_: prior),
        online=dataclasses.replace(spec.online, sampler=lambda *_: online),
    )
    key = jax.random.key(0)
    models = spec.rule, *spec.labelers
    before = jax.jit(lambda: {model.name: model.init(key) for model in models})()
    apart = jax.tree.map(lambda w: w + rng.normal(0, 0.1, w.shape), before["policy"].critics.params)
    before["policy"] = before["policy"]._replace(target_critics=apart)
    monkeypatch.setattr(jax.random, "normal", lambda key, shape: noise[shape])
    monkeypatch.setattr(learning, "sample_members", lambda *_: SUBSETS)
    after, _ = jax.jit(learner_step(spec, with_labelers=True))(before, Inputs((), ()), 0, key)

    sac, frozen = before["policy"], float64(before["rnd"].frozen)
    trained = sac.actor, sac.critics, sac.log_temperature
    trained += before["reward_model"].networks, before["rnd"].predictor
    actor, critics, log_alpha, model, rnd = (Adam(each.params, RATE) for each in trained)
    targets = float64(sac.target_critics)

    reward, mask = predicted(model.params, prior)
    labeled = prior._replace(reward=reward + COEFF * novelty(rnd.params, frozen, prior), mask=mask)
    mixed = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), labeled, online)
    for index, subset in enumerate(SUBSETS):
        s, a, r, m, next_s = member(mixed, index)
        next_a, _ = squashed_sample(actor.params, next_s, noise[2, 8, 2][index])
        y = r + DISCOUNT * m * values(targets, next_s, next_a)[subset].min(axis=0)
        critics.step(lambda params, s=s, a=a, y=y: np.mean((values(params, s, a) - y) ** 2))
        targets = jax.tree.map(lambda old, new: old + TAU * (new - old), targets, critics.params)

    def actor_loss(params):
        action, log_prob = squashed_sample(params, s, noise[8, 2])
        return np.mean(ALPHA * log_prob - values(critics.params, s, action).mean(axis=0))

    entropy = -squashed_sample(actor.params, s, noise[8, 2])[1].mean()
    actor.step(actor_loss)
    log_alpha.step(lambda value: np.exp(value) * (entropy + 1))  # The target is -2 / 2.

    def model_loss(params, batch):
        reward, mask = predicted(params, batch)
        return np.mean((reward - batch.reward) ** 2 - np.log(np.where(batch.mask, mask, 1 - mask)))

    model.step(lambda params: model_loss(params, member(for_reward_model, 0)))
    model.step(lambda params: model_loss(params, member(for_reward_model, 1)))
    rnd.step(lambda params: novelty(params, frozen, newest).mean())

    critics.assert_matches(after["policy"].critics)
    assert_close(after["policy"].target_critics, targets)
    actor.assert_matches(after["policy"].actor)
    log_alpha.assert_matches(after["policy"].log_temperature)
    model.assert_matches(after["reward_model"].networks)
    rnd.assert_matches(after["rnd"].predictor)
    assert_close(after["rnd"].frozen, frozen)
