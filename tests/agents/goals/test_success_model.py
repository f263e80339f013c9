"""The success classifier of `goaldisc`."""

import jax
from goal_helpers import reach_bench, train_auxiliary_model, walk_chunk


def test_the_success_model_waits_for_enough_episodes_and_then_learns():
    bench = reach_bench(method="mega", ag_curiosity="goaldisc", succ_bs=4, succ_hl=8)
    for count, learns in (4, False), (5, True):
        bench.replay.add(walk_chunk(n, 0, [0, -2], True) for n in range(count))
        sampler, inputs = bench.agent_spec.auxiliary_models[0].sampler, bench.inputs
        batch = sampler(inputs.online, 0, jax.random.key(0), inputs)
        assert (train_auxiliary_model(bench, "success", batch, 3)[1]["layer_1"]["b"] > 0) == learns
