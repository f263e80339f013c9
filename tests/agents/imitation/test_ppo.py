"""PPO's value targets at the ends of episodes."""

import jax
import numpy as np
import pytest
from helpers import IMITATE
from workbench import experiment_of

from acme_explore.replay.batch import Batch
from acme_explore.replay.extras import RolloutInfo


@pytest.mark.parametrize(
    ("overrides", "bootstraps"), [({}, 1), ({"use_proper_time_limits": False}, 0)]
)
def test_a_time_limit_is_not_the_end_of_the_task(overrides, bootstraps):
    """Two episodes of one step return to their start. The first is cut, and the second ends."""
    rule = experiment_of(IMITATE, method="ppo", gamma=0.5, **overrides).agent_spec.rule
    seen, ones = np.full((2, 1), 0.5, np.float32), np.ones(2, bool)
    rollout = Batch(seen, seen, np.float32([3, 3]), np.float32([1, 0]), seen)
    info = RolloutInfo.zeros(2, 0)._replace(ends_episode=ones, starts_chunk=ones)
    examples = jax.jit(lambda key: rule._examples(rule.init(key), rollout, info))(jax.random.key(0))
    value = float(examples.value[0])
    assert abs(value) > 1e-3
    assert examples.target.tolist() == pytest.approx([3 + bootstraps * 0.5 * value, 3], abs=1e-5)
