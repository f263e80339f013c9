"""Derives the seed of every random number generator in a run from the run's one seed."""

import zlib

import numpy as np


def derive_seed(seed: int, purpose: str, index: int = 0) -> int:
    """Returns an independent 31-bit seed for the `index`-th use of `purpose`.

    Seeds depend only on counters, so a resumed run needs no saved generator state.
    """
    sequence = np.random.SeedSequence([seed, zlib.crc32(purpose.encode()), index])
    return int(sequence.generate_state(1)[0] >> 1)
