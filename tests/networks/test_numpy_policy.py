"""The NumPy policy, against the Haiku policy whose weights it runs."""

import jax
import numpy as np
from pytest import approx

from acme_explore.networks import numpy_policy
from acme_explore.networks.policy import Policy


def test_the_numpy_policy_is_the_haiku_policy():
    policy = Policy(3, [8, 8], 2)
    params = jax.tree.map(lambda leaf: np.asarray(leaf) + 0.05, policy.init(jax.random.key(0)))
    observation = np.array([0.3, -1.0, 2.0], np.float32)
    mean, log_std = policy(params, observation)
    noise = np.random.default_rng(0).standard_normal(2, np.float32)
    sampled = numpy_policy.sample_action(params, observation, np.random.default_rng(0))
    assert numpy_policy.mean_action(params, observation) == approx(np.tanh(mean), abs=1e-6)
    assert sampled == approx(np.tanh(mean + np.exp(log_std) * noise), abs=1e-5)
