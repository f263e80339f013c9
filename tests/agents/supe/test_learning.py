"""SUPE's auto-encoder."""

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.supe.config import SupeSettings
from acme_explore.agents.supe.learning import Autoencoder
from acme_explore.replay.buffer import TransitionLayout

KEY = jax.random.PRNGKey(0)
LINE = TransitionLayout(1, 1)


def test_the_encoder_reads_every_step_of_a_window():
    skills = Autoencoder(SupeSettings(vae_hidden_dims=(8,), skill_dim=2), LINE, 3)
    actions = jnp.eye(4)[:, :3, None]
    choices = jax.jit(skills.encode)(skills.weights(skills.init(KEY)), 0 * actions, actions)
    assert len(np.unique(choices, axis=0)) == 4
