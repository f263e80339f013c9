"""The learned reward and its loss."""

import jax.numpy as jnp
import numpy as np
from goal_helpers import batch_of_goals, close, reach_bench, train_auxiliary_model

from acme_explore.agents.goals.learned_reward import nearness_loss


def test_the_learned_reward_takes_a_probability_and_not_a_logit():
    assert nearness_loss(-jnp.log(0.8), 0.99) == close(-0.99 * np.log(0.8) - 0.01 * np.log(0.2))


def test_the_learned_reward_counts_a_goal_one_step_away_as_reached():
    rng = np.random.default_rng(0)
    positions = rng.uniform(-2, 2, (1000, 2))
    batch = batch_of_goals(positions, positions + rng.normal(0, 0.05, positions.shape))
    bench = reach_bench(reward_module="intrinsic")
    reward, weights = train_auxiliary_model(bench, "learned_reward", batch, 25)
    assert reward.reached(weights, positions, positions + 0.03).mean() > 0.95
    assert reward.reached(weights, positions, positions + 1.5).mean() < 0.05
