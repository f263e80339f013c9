"""One whole update of SUNRISE, against the paper's formulas in NumPy."""

import jax
import numpy as np
from formulas import Adam, assert_close, float64, member, mlp, sigmoid, squashed_sample

from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.agents.sunrise.learning import Sunrise
from acme_explore.agents.sunrise.masks import MaskedBatch
from acme_explore.replay.buffer import TransitionLayout

RATE, DISCOUNT, TAU, SHARPNESS = 0.03, 0.9, 0.25, 3.0
SETTINGS = SunriseSettings(
    num_ensemble=2,
    hidden_dims=(4,),
    batch_size=6,
    learning_rate=RATE,
    discount=DISCOUNT,
    tau=TAU,
    temperature=SHARPNESS,
)
MASKS = np.array([[1.0, 0, 1, 1, 0, 1], [0, 1, 1, 0, 1, 0]])
NOISE = np.array([[0.5, -1.0], [-0.3, 0.8]])  # Each member's, the same for all its transitions.


def sampled(actors, observation):
    """Returns [2, B, 2] actions and [2, B] log-probabilities."""
    pairs = [squashed_sample(member(actors, i), observation, NOISE[i]) for i in range(2)]
    return map(np.array, zip(*pairs, strict=True))


def values(critics, observation, actions):
    """Returns [2 members, 2 critics, B] values of each member's own actions."""
    q = [mlp(member(critics, i, k), observation, actions[i]) for i, k in np.ndindex(2, 2)]
    return np.reshape(q, (2, 2, -1))


def total(losses):
    """Returns the sum of the members' masked means of [2, B] losses."""
    return np.sum((MASKS * losses).sum(axis=1) / (MASKS.sum(axis=1) + 1))


def test_one_update_follows_the_formulas(monkeypatch):
    rule, rng = Sunrise(SETTINGS, TransitionLayout(3, 2)), np.random.default_rng(0)
    (s, next_s), a, r = rng.normal(size=(2, 6, 3)), rng.uniform(-1, 1, (6, 2)), rng.normal(size=6)
    m, key = np.array([1.0, 1, 0, 1, 1, 1]), jax.random.key(0)
    batch = jax.tree.map(lambda column: column[None], MaskedBatch(s, a, r, m, next_s, MASKS.T))

    def shaken(params):
        """New networks give almost zero everywhere, and then agree too well to be weighted."""
        return jax.tree.map(lambda w: w + rng.normal(0, 0.3, w.shape).astype("f"), params)

    before = jax.tree.map(np.array, jax.jit(rule.init)(key))
    before = before._replace(
        actors=before.actors._replace(params=shaken(before.actors.params)),
        critics=before.critics._replace(params=shaken(before.critics.params)),
        target_critics=shaken(before.target_critics),
    )
    monkeypatch.setattr(jax.random, "normal", lambda _, shape: NOISE[:, None] + np.zeros(shape))
    after, _ = jax.jit(rule.update)(before, batch, key)

    trained = before.actors, before.critics, before.log_alphas
    actors, critics, log_alphas = (Adam(each.params, RATE) for each in trained)
    targets = float64(before.target_critics)
    _, log_prob = sampled(actors.params, s)
    log_alphas.step(lambda value: total(-value[:, None] * (log_prob - 2)))  # The target is -2.
    alpha = np.exp(log_alphas.params)[:, None]

    next_a, next_log_prob = sampled(actors.params, next_s)
    next_q = values(targets, next_s, next_a)
    weight = sigmoid(-SHARPNESS * next_q.std(axis=(0, 1))) + 0.5
    y = r + DISCOUNT * m * (next_q.min(axis=1) - alpha * next_log_prob)

    def actor_loss(params):
        actions, log_prob = sampled(params, s)
        return total(alpha * log_prob - values(critics.params, s, actions).min(axis=1))

    actors.step(actor_loss)
    critics.step(lambda q: total(weight * ((values(q, s, [a, a]) - y[:, None]) ** 2).sum(axis=1)))
    targets = jax.tree.map(lambda old, new: old + TAU * (new - old), targets, critics.params)

    log_alphas.assert_matches(after.log_alphas)
    actors.assert_matches(after.actors)
    critics.assert_matches(after.critics)
    assert_close(after.target_critics, targets)
