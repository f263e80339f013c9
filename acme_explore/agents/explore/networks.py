"""The network through which a labeler sees a row, and the crops on which it trains."""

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
    """It is called with observation and action. For pixels it reads only the first."""
    if encoder:
        return PixelMlp(encoder, hidden_dims, size, **options)
    assert isinstance(layout, TransitionLayout)
    return Mlp(layout.observation_size + layout.action_size, hidden_dims, size, **options)


def with_random_crops(batch: Batch, encoder: Encoder | None, key: jax.Array) -> Batch:
    """Crops the observations' images at random. Without an encoder the batch is unchanged."""
    return batch._replace(observation=encoder.cropped(batch.observation, key)) if encoder else batch
