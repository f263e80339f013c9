"""The three networks of SUPE's variational auto-encoder.

In shapes, B is the batch size and H the number of steps in a window.
"""

from collections.abc import Sequence

import haiku as hk
import jax
import jax.numpy as jnp

from acme_explore.networks.distributions import Gaussian
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.replay.buffer import TransitionLayout

# Without the lower bound, actions that a controller saturates would drive `log_std` down for ever.
_LOG_STD_RANGE = (-5.0, 2.0)


class SkillNetworks:
    """The encoder q(z | window), the prior p(z | first state) and the decoder pi(a | s, z)."""

    def __init__(
        self,
        layout: TransitionLayout,
        hidden_dims: Sequence[int],
        encoder_dims: Sequence[int],
        skill_size: int,
    ) -> None:
        observation_size, action_size = layout.observation_size, layout.action_size
        self._step_size = observation_size + action_size
        self._encoder = _bidirectional_gru(encoder_dims, 2 * skill_size)
        self._prior = Mlp(observation_size, hidden_dims, 2 * skill_size)
        self._decoder = Mlp(observation_size + skill_size, hidden_dims, 2 * action_size)

    def init(self, key: jax.Array) -> Params:
        encoder_key, prior_key, decoder_key = jax.random.split(key, 3)
        return {
            "encoder": self._encoder.init(encoder_key, jnp.zeros((1, 1, self._step_size))),
            "skill_prior": self._prior.init(prior_key),
            "decoder": self._decoder.init(decoder_key),
        }

    def encoder(self, params: Params, observation: jax.Array, action: jax.Array) -> Gaussian:
        """Returns the posterior over [B, skill_size] skills, for [B, H, size] windows."""
        steps = jnp.concatenate([observation, action], axis=-1)
        return _gaussian(self._encoder.apply(params["encoder"], None, steps))

    def prior(self, params: Params, observation: jax.Array) -> Gaussian:
        """Returns the prior over [B, skill_size] skills, for [B, size] first observations."""
        return _gaussian(self._prior(params["skill_prior"], observation))

    def decoder(self, params: Params, observation: jax.Array, skill: jax.Array) -> Gaussian:
        """Returns the distribution of [B, H, size] actions, given one skill for each window."""
        windows, steps, _ = observation.shape
        # One batch axis, since XLA transposes large arrays for the gradient over two.
        flat = observation.reshape(windows * steps, -1), jnp.repeat(skill, steps, axis=0)
        return _gaussian(self._decoder(params["decoder"], *flat).reshape(windows, steps, -1))


def _bidirectional_gru(hidden_dims: Sequence[int], output_size: int) -> hk.Transformed:
    """Returns a network from [B, H, size] sequences to [B, output_size] values.

    Checkpoints hold Haiku's automatic names, which follow the order in which modules are made.
    """

    def forward(x: jax.Array) -> jax.Array:
        for size in hidden_dims:
            passes = []
            for backwards in False, True:
                core = hk.GRU(size)
                start = core.initial_state(len(x))
                passes.append(hk.dynamic_unroll(core, x, start, False, reverse=backwards))
            x = jnp.concatenate([states for states, _ in passes], axis=-1)
        return hk.Linear(output_size)(jnp.concatenate([last for _, last in passes], axis=-1))

    return hk.transform(forward)


def _gaussian(outputs: jax.Array) -> Gaussian:
    mean, log_std = jnp.split(outputs, 2, axis=-1)
    return Gaussian(mean, jnp.clip(log_std, *_LOG_STD_RANGE))
