"""The equations of PPO and GAIL, against worked examples."""

import functools

import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx

from acme_explore.agents.imitation import losses

close = functools.partial(approx, abs=1e-5)
array = functools.partial(np.array, dtype=np.float32)


def test_the_discriminators_loss_rewards_and_penalty():
    loss = losses.discriminator_loss(expert_logit=array([2, 0]), agent_logit=array([-1, 1]))
    assert loss == close(1.223299)
    f = array([2, 0, -2])
    assert losses.imitation_reward(f, "airl").tolist() == [2, 0, -2]
    assert losses.imitation_reward(f, "gail").tolist() == close([-0.126928, -0.693147, -2.126928])
    assert losses.imitation_reward(-f, "gaifo").tolist() == close([0.126928, 0.693147, 2.126928])
    extremes = [losses.imitation_reward(array([100, -100]), kind) for kind in ("gail", "gaifo")]
    assert np.concatenate(extremes) == close([0, -100, 100, 0])
    penalty = losses.gradient_penalty(lambda x: x @ array([3, 4, 12]), np.ones((2, 3)))
    assert 10 * penalty == approx(1440)


def test_spectral_norm_leaves_a_largest_singular_value_of_one():
    params = {"w": jnp.array([[3.0, 1, 0], [0, -5, 2]]), "b": jnp.ones(3)}
    result = losses.spectrally_normalized(params)
    assert np.linalg.norm(result["w"], 2) == close(1) and result["b"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("ends", "is_terminal", "expected"),
    [
        (False, False, [2.477986, 1.682069, 1.898]),
        (True, True, [0.5198, -0.4, 1.898]),
        (True, False, [0.7991285, -0.103, 1.898]),
    ],
)
def test_advantages(ends, is_terminal, expected):
    found = losses.advantages(
        reward=array([1, 0, 2]),
        value=array([0.5, 0.4, 0.3]),
        next_value=array([0.4, 0.3, 0.2]),
        bootstraps=np.array([True, not is_terminal, True]),
        continues=np.array([True, not ends, False]),
        gamma=0.99,
        gae_lambda=0.95,
    )
    assert found.tolist() == close(expected)


def test_ppo_clips_ratios_and_values_only_where_that_raises_the_loss():
    found = losses.clipped_losses(
        log_ratio=np.log(array([2, 2])),
        advantage=array([1, -1]),
        value=array([1, 1]),
        old_value=array([0, 0]),
        target=array([1, 0]),
        clip=0.2,
    )
    assert found == {"actor_loss": close((2 - 1.2) / 2), "value_loss": close((0.64 + 1) / 4)}
