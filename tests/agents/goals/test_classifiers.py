"""The learned reward and its loss, and the success classifier of `goaldisc`."""

import jax
import jax.numpy as jnp
import numpy as np
from goal_helpers import batch_of_goals, close, reach_bench, train_auxiliary_model, walk_chunk

from acme_explore.agents.goals.classifiers import nearness_loss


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


def test_the_success_model_waits_for_enough_episodes_and_then_learns():
    bench = reach_bench(method="mega", ag_curiosity="goaldisc", succ_bs=4, succ_hl=8)
    for count, learns in (4, False), (5, True):
        bench.replay.add(walk_chunk(n, 0, [0, -2], True) for n in range(count))
        sampler, inputs = bench.agent_spec.auxiliary_models[0].sampler, bench.inputs
        batch = sampler(inputs.online, 0, jax.random.key(0), inputs)
        assert (train_auxiliary_model(bench, "success", batch, 3)[1]["layer_1"]["b"] > 0) == learns
