"""The networks of the reward model and of RND, and the random crops on which they train."""

from collections.abc import Sequence
from typing import Any

import jax

from acme_explore.networks.encoder import Encoder, PixelMlp
from acme_explore.networks.mlp import Mlp
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.layouts import Layout


def labeler_network(
    layout: Layout, encoder: Encoder | None, hidden_dims: Sequence[int], size: int, **options: Any
) -> Mlp | PixelMlp:
    """Returns a network with `size` outputs on (observation, action). Pixels ignore the action."""
    if encoder:
        return PixelMlp(encoder, hidden_dims, size, **options)
    assert isinstance(layout, TransitionLayout)
    return Mlp(layout.observation_size + layout.action_size, hidden_dims, size, **options)


def with_random_crops(batch: Batch, encoder: Encoder | None, key: jax.Array) -> Batch:
    """Crops the observations' images at random. Without an encoder the batch is unchanged."""
    return batch._replace(observation=encoder.cropped(batch.observation, key)) if encoder else batch
