"""Scout's targets and its reading of the buffers, against worked numbers."""

import jax.numpy as jnp
import numpy as np
from pytest import approx

from acme_explore.agents.core.spec import OBSERVED
from acme_explore.agents.scout.config import ScoutSettings
from acme_explore.agents.scout.learning import (
    Scout,
    deviation,
    group_lasso,
    input_noise,
    success_target,
)
from acme_explore.agents.scout.search import Labels
from acme_explore.replay.buffer import BufferView, TransitionLayout
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.samplers import Buffers


def test_only_the_first_success_counts_and_nothing_follows_a_termination():
    target = success_target(
        probability=jnp.array([1.0, 0.0, 0.25, 0.0]),
        mask=jnp.array([1.0, 1.0, 1.0, 0.0]),
        next_value=jnp.full(4, 0.4),
        discount=jnp.array([0.9, 0.9, 0.5, 0.9]),
    )
    assert target.tolist() == approx([0.9, 0.36, 0.275, 0])


def test_the_group_lasso_sums_each_inputs_length():
    assert group_lasso({"layer_0": {"w": jnp.array([[3.0, 4.0], [0.0, 2.0]])}}) == approx(7)


def test_steps_stop_at_their_episodes_end_and_wrap_around_the_online_buffer():
    nan = np.nan
    # The observation, action, reward, mask, next observation and steps left.
    prior = [[0, 0.1, nan, nan, 0, 1], [0, 0.2, nan, nan, 0, 0], [0, 0.3, nan, nan, 0, 0]]
    online = [[0, 0.6, 0, 0, 0, 0], [0, 0.4, -1, 1, 0, 2], [0, 0.5, -1, 1, 0, 1]]
    units = {"mean": jnp.zeros(1), "std": jnp.ones(1)}
    labels = Labels(*[None] * len(Labels._fields))._replace(
        probability=jnp.array([0.1, 0.3, 0.9]),
        threshold=-0.5,
        units={"scales": units, "actions": units},
    )
    views = (BufferView(jnp.array(each), 3) for each in (online, prior))
    rule = Scout(ScoutSettings(), ExtrasLayout(TransitionLayout(1, 1), episodic=True))
    steps, lengths = rule._stretches(Buffers(*views, {OBSERVED: labels}, 0), jnp.array([0, 4]), 3)
    assert np.array(steps.action[..., 0]) == approx(np.array([[0.1, 0.2, 0.2], [0.4, 0.5, 0.6]]))
    assert steps.reward.tolist() == approx([0.3, 1])
    assert (lengths.tolist(), steps.mask.tolist()) == ([2, 3], [1, 0])


def test_the_input_noise_falls_with_the_steps_cloned():
    assert input_noise(0.75, 625.0) == approx(0.15)
    assert input_noise(0.75, 1e8) == approx(0.03) == input_noise(0.0, 625.0)


def test_the_critics_read_an_action_relative_to_the_clone_in_units_of_its_error():
    read = deviation(np.array([0.9, 0.2, -0.5]), np.array([0.9, -0.1, 0.1]), np.array(0.4))
    assert np.sinh(read) == approx([0.0, 0.75, -1.5])
