"""Each goal-conditioned algorithm's next value, and the networks' initial weights."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from goal_helpers import close
from pytest import approx

from acme_explore.agents.goals.algorithms import ALGORITHMS, Networks
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.networks.numpy_mlp import forward

RNG = np.random.default_rng


def constant(*values, action_slope=0.0):
    """Returns a factory of networks that output `values` + `action_slope` * the last input."""
    return lambda inputs: {
        "layer_0": {"w": jnp.zeros((inputs, 1)).at[-1].set(action_slope), "b": jnp.array([10.0])},
        "layer_1": {"w": jnp.ones((1, len(values))), "b": jnp.array(values) - 10},
    }


def algorithm(alg, actions=1, **settings):
    plain = GoalSettings(alg=alg, layers=(1,), activ="relu", layer_norm=False, **settings)
    return ALGORITHMS[alg](plain, 1, actions)


def test_each_algorithms_next_value():
    x, key = jnp.zeros((4000, 1)), jax.random.key(0)
    critics = [constant(-3.0, action_slope=1)(2), constant(-5.0, action_slope=1)(2)]
    online, target = Networks(constant(1.0)(1), []), Networks(constant(-1.0)(1), critics)
    assert algorithm("ddpg").next_value(online, target, x, key)[0] == close(-3 - np.tanh(1))
    td3 = algorithm("td3", td3_noise=1.0).next_value(online, target, x, key) + 5
    assert (td3.min(), np.median(td3), td3.max()) == approx(
        (np.tanh(1) - 0.3, np.tanh(1), 1), abs=0.05
    )

    online, target = Networks(constant(0.0, -5.0)(1), []), Networks({}, critics)
    entropy = scipy.stats.norm(scale=np.exp(-5)).entropy()
    sac = algorithm("sac").next_value(online, target, x, key).mean()
    assert sac == approx(-5 + 0.2 * entropy, abs=0.01)

    online = Networks({}, [constant(-1.0, -2.0)(1)])
    target = Networks({}, [constant(-7.0, -4.0)(1)])
    assert algorithm("dqn", actions=2).next_value(online, target, x, key)[0] == -7


@pytest.mark.parametrize("activ", ["gelu", "relu", "tanh"])
def test_networks_start_orthogonal_and_numpy_repeats_them(activ):
    ddpg = ALGORITHMS["ddpg"](GoalSettings(layers=(8, 8), activ=activ, ag_curiosity="minq"), 3, 2)
    networks = ddpg.init(jax.random.key(0))
    hidden, head = (networks.actor[f"layer_{n}"]["w"] for n in (1, 2))
    assert np.allclose(hidden.T @ hidden, np.eye(8), atol=1e-5)
    assert np.allclose(head.T @ head, 0.01 * np.eye(2), atol=1e-5)
    x = RNG(0).normal(size=(5, 3)).astype(np.float32)
    values, actions = ddpg.objective(networks, x, None)
    weights = jax.tree.map(np.array, ddpg.inference_params(networks))
    assert np.tanh(forward(weights, x)) == close(np.array(actions))
    assert forward(weights["critic"], np.hstack([x, actions]))[:, 0] == close(np.array(values))
