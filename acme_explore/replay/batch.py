"""Transitions, as the losses read them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Batch(NamedTuple):
    """Transitions, as NumPy or JAX arrays with the same leading axes.

    `mask` is 0 where the task ended, and 1 elsewhere, also at a time limit.
    """

    observation: Any
    action: Any
    reward: Any
    mask: Any
    next_observation: Any


def concatenate(batches: Sequence[Batch]) -> Batch:
    """Joins batches on the host."""
    return Batch(*map(np.concatenate, zip(*batches, strict=True)))
