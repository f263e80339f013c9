"""DrQ's encoder and its random shifts (Kostrikov, Yarats and Fergus, 2021)."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.errors import InputError
from acme_explore.networks import frames
from acme_explore.networks.frames import KERNEL, STRIDE, Views
from acme_explore.networks.mlp import XAVIER, Mlp, Params
from acme_explore.specs.pixels import PixelSpec

Features = tuple[jax.Array, jax.Array]  # All cameras' flattened features, and the state vector.


@dataclasses.dataclass(frozen=True)
class Encoder:
    """The architecture of an image encoder: convolutions for each camera, then a projection.

    Networks may share the convolutions' parameters, but each has its own projection.
    `crop_padding` is the most pixels by which `cropped` shifts an image.
    """

    pixels: PixelSpec
    channels: tuple[int, ...]
    projection_size: int
    crop_padding: int = 0

    def __post_init__(self) -> None:
        needed = 2 ** (len(self.channels) + 1) - 1
        for camera in self.pixels.cameras:
            if min(camera.shape[:2]) < needed:
                raise InputError(
                    f"encoder_channels={list(self.channels)} needs images of at least {needed} "
                    f"pixels a side, and one is {camera.shape[:2]}. Give it fewer layers."
                )

    @property
    def output_size(self) -> int:
        return self.projection_size + self.pixels.state_size

    def views(self, observation: jax.Array | Views) -> Views:
        """Returns the observation split into its cameras' images and its state."""
        if isinstance(observation, Views):
            return observation
        return frames.split_frames(observation, self._shapes, self.pixels.stack)

    def cropped(self, observation: jax.Array, key: jax.Array) -> Views:
        """Returns a random crop of each image. It is for updates, never for acting or labeling."""
        return random_shift(self.views(observation), self.crop_padding, key)

    def init_convolutions(self, key: jax.Array) -> Params:
        return hk.transform(self._convolve).init(key, self._dummy_views)

    def init_projection(self, key: jax.Array) -> Params:
        features, _ = jax.eval_shape(
            self.convolve, jax.eval_shape(self.init_convolutions, key), self._dummy_views
        )
        return hk.transform(self._project).init(key, jnp.zeros(features.shape))

    def convolve(self, convolutions: Params, observation: jax.Array | Views) -> Features:
        views = self.views(observation)
        return hk.transform(self._convolve).apply(convolutions, None, views), views.state

    def project(self, projection: Params, features: Features) -> jax.Array:
        """Returns [..., output_size] values: the projection, then the state."""
        projected = hk.transform(self._project).apply(projection, None, features[0])
        return jnp.concatenate([projected, features[1]], axis=-1)

    def inference_params(self, convolutions: Params, projection: Params) -> Params:
        """Returns the weights with which `numpy_policy` runs this encoder."""
        layout = {"cameras": np.array(self._shapes), "stack": np.array(self.pixels.stack)}
        return {**layout, "convolutions": convolutions, **projection}

    @property
    def _shapes(self) -> list[tuple[int, int, int]]:
        return [camera.shape for camera in self.pixels.cameras]

    @property
    def _dummy_views(self) -> Views:
        return self.views(jnp.zeros((1, self.pixels.stack * self.pixels.frame_bytes), jnp.uint8))

    def _convolve(self, views: Views) -> jax.Array:
        features = []
        for camera, image in enumerate(views.images):
            x = image.reshape(-1, *image.shape[-3:]) / np.float32(255)
            for layer, channels in enumerate(self.channels):
                x = jax.nn.relu(_Convolution(channels, frames.convolution_name(camera, layer))(x))
            features.append(x.reshape(*image.shape[:-3], -1))
        return jnp.concatenate(features, axis=-1)

    def _project(self, features: jax.Array) -> jax.Array:
        x = hk.Linear(self.projection_size, w_init=XAVIER, name="projection")(features)
        return jnp.tanh(hk.LayerNorm(-1, True, True, name="norm")(x))


class _Convolution(hk.Module):
    def __init__(self, channels: int, name: str) -> None:
        super().__init__(name)
        self._channels = channels

    def __call__(self, x: jax.Array) -> jax.Array:
        w = hk.get_parameter("w", (KERNEL, KERNEL, x.shape[-1], self._channels), init=XAVIER)
        b = hk.get_parameter("b", (self._channels,), init=jnp.zeros)
        return (frames.convolve if jax.default_backend() == "cpu" else plain_convolution)(x, w) + b


def plain_convolution(images: jax.Array, kernel: jax.Array) -> jax.Array:
    """Returns what `frames.convolve` does, by XLA's own convolution. Accelerators use it."""
    layout = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(
        images, kernel, (STRIDE, STRIDE), "VALID", None, None, layout
    )


class PixelMlp:
    """An encoder and an MLP, called like an `Mlp`. It reads the observation alone."""

    def __init__(
        self, encoder: Encoder, hidden_dims: Sequence[int], size: int, **options: Any
    ) -> None:
        self.encoder = encoder
        self._mlp = Mlp(encoder.output_size, hidden_dims, size, **options)

    def init(self, key: jax.Array) -> Params:
        convolutions_key, head_key = jax.random.split(key)
        convolutions = self.encoder.init_convolutions(convolutions_key)
        return {"convolutions": convolutions, **self.init_head(head_key)}

    def init_head(self, key: jax.Array) -> Params:
        """Returns the parameters of the projection and the MLP, without the convolutions."""
        encoder_key, mlp_key = jax.random.split(key)
        return {
            "projection": self.encoder.init_projection(encoder_key),
            "mlp": self._mlp.init(mlp_key),
        }

    def __call__(self, params: Params, observation: Any, *unused: jax.Array) -> jax.Array:
        return self.head(params, self.encoder.convolve(params["convolutions"], observation))

    def head(self, params: Params, features: Features) -> jax.Array:
        return self._mlp(params["mlp"], self.encoder.project(params["projection"], features))

    def inference_params(self, params: Params) -> Params:
        encoder = self.encoder.inference_params(params["convolutions"], params["projection"])
        return {**params["mlp"], "encoder": encoder}


def random_shift(views: Views, padding: int, key: jax.Array) -> Views:
    """Pads each image by repeating its edge, and crops it back to its size at a random offset.

    All the frames of a stack get the same offset.
    """

    def shift(image: jax.Array, offset: jax.Array) -> jax.Array:
        rows, columns = (
            jnp.clip(jnp.arange(side) + moved, 0, side - 1)
            for side, moved in zip(image.shape[:2], offset, strict=True)
        )
        return image[rows[:, None], columns]

    shifted = []
    for camera, image in enumerate(views.images):
        flat = image.reshape(-1, *image.shape[-3:])
        camera_key = jax.random.fold_in(key, camera)
        offsets = jax.random.randint(camera_key, (len(flat), 2), -padding, padding + 1)
        shifted.append(jax.vmap(shift)(flat, offsets).reshape(image.shape))
    return views._replace(images=tuple(shifted))
