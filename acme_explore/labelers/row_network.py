"""The network through which a labeler sees a row."""

from collections.abc import Sequence
from typing import Any

from acme_explore.networks.encoder import Encoder, PixelMlp
from acme_explore.networks.mlp import Mlp
from acme_explore.replay.layouts import Layout
from acme_explore.replay.ring import RowLayout


def row_network(
    layout: Layout, encoder: Encoder | None, hidden_dims: Sequence[int], size: int, **options: Any
) -> Mlp | PixelMlp:
    """It is called with observation and action. For pixels it reads only the first."""
    if encoder:
        return PixelMlp(encoder, hidden_dims, size, **options)
    assert isinstance(layout, RowLayout)
    return Mlp(layout.observation_size + layout.action_size, hidden_dims, size, **options)
