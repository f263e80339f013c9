"""Torsos, which turn an observation, or a pair of them, into the features that an MLP reads."""

import dataclasses
from typing import Any, NamedTuple, Protocol

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.networks.encoder import Encoder
from acme_explore.networks.mlp import Params
from acme_explore.networks.numpy_episode import gru_step


class RecurrentState(NamedTuple):
    """The GRU states that were stored with S sequences of L steps.

    Attributes:
      restarts: [S, L], true where the GRU's state is reset to the stored one. Each sequence also
        begins with its stored state.
      stored: [S, L, size] states.
    """

    restarts: jax.Array
    stored: jax.Array


class Torso(Protocol):
    """The first part of a network, which gives `size` features."""

    size: int

    def init(self, key: jax.Array) -> Params: ...

    def __call__(
        self, params: Params, *observations: Any, recurrent_state: RecurrentState | None = None
    ) -> Any:
        """Returns [..., size] features."""

    def inference_params(self, params: Params) -> Params:
        """Returns the entries of a policy's weights with which NumPy runs this torso."""


class VectorTorso:
    """Concatenates the given `columns` of each observation. It has no parameters."""

    def __init__(self, columns: np.ndarray, observations: int = 1) -> None:
        self._columns, self.size = columns, observations * len(columns)

    def init(self, key: jax.Array) -> Params:
        return {}

    def __call__(
        self, params: Params, *observations: Any, recurrent_state: RecurrentState | None = None
    ) -> Any:
        return jnp.concatenate([self._select(each) for each in observations], axis=-1)

    def inference_params(self, params: Params) -> Params:
        return {"columns": self._columns}

    def _select(self, observation: jax.Array) -> jax.Array:
        is_all = np.array_equal(self._columns, np.arange(observation.shape[-1]))
        return observation if is_all else observation[..., self._columns]


class RecurrentTorso:
    """A GRU over the `columns` of [S, L] sequences. Gives its state, then the `fused` columns."""

    def __init__(self, columns: np.ndarray, fused: np.ndarray, hidden_size: int) -> None:
        self._columns, self._fused, self._hidden_size = columns, fused, hidden_size
        self.size = hidden_size + len(fused)

    def init(self, key: jax.Array) -> Params:
        def layer(inputs: int) -> Params:
            w = hk.initializers.Orthogonal()((inputs, 3 * self._hidden_size), jnp.float32)
            return {"w": w, "b": jnp.zeros(3 * self._hidden_size)}

        def layers() -> Params:
            return {"input": layer(len(self._columns)), "hidden": layer(self._hidden_size)}

        return hk.transform(layers).apply({}, key)

    def __call__(
        self, params: Params, *observations: Any, recurrent_state: RecurrentState | None = None
    ) -> Any:
        assert recurrent_state

        def step(hidden: jax.Array, inputs: tuple) -> tuple[jax.Array, jax.Array]:
            x, restarts, stored = inputs
            hidden = gru_step(jnp, params, jnp.where(restarts[:, None], stored, hidden), x)
            return hidden, hidden

        (observation,) = observations
        inputs = observation[..., self._columns], *recurrent_state
        time_major = tuple(each.swapaxes(0, 1) for each in inputs)
        _, states = jax.lax.scan(step, recurrent_state.stored[:, 0], time_major)
        return jnp.concatenate([states.swapaxes(0, 1), observation[..., self._fused]], axis=-1)

    def inference_params(self, params: Params) -> Params:
        return {"columns": np.concatenate([self._columns, self._fused]), "gru": params}


class ImageTorso:
    """Encodes the images of one or more observations, as one longer stack of frames.

    The features are the projection, then each observation's state.
    """

    def __init__(self, encoder: Encoder, observations: int = 1) -> None:
        pixels = dataclasses.replace(encoder.pixels, stack=observations * encoder.pixels.stack)
        self._single, self._encoder = encoder, dataclasses.replace(encoder, pixels=pixels)
        self.size = encoder.projection_size + observations * pixels.state_size

    def init(self, key: jax.Array) -> Params:
        first, second = jax.random.split(key)
        return {
            "convolutions": self._encoder.init_convolutions(first),
            "projection": self._encoder.init_projection(second),
        }

    def __call__(
        self, params: Params, *observations: Any, recurrent_state: RecurrentState | None = None
    ) -> Any:
        stack = jnp.concatenate(observations, -1)
        features, _ = self._encoder.convolve(params["convolutions"], stack)
        states = jnp.concatenate([self._single.views(each).state for each in observations], -1)
        return self._encoder.project(params["projection"], (features, states))

    def inference_params(self, params: Params) -> Params:
        encoder = self._encoder.inference_params(params["convolutions"], params["projection"])
        return {"encoder": encoder}
