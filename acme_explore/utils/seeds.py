"""Derives every seed of a run from its one seed, and keeps the global generators apart.

Many environments draw from the global generators of Python, NumPy and PyTorch.
"""

import contextlib
import random
import sys
import zlib
from collections.abc import Iterator

import numpy as np


def derive_seed(seed: int, purpose: str, index: int = 0) -> int:
    """Returns an independent 31-bit seed for the `index`-th use of `purpose`.

    Seeds depend only on counters, so a resumed run needs no saved generator state.
    """
    sequence = np.random.SeedSequence([seed, zlib.crc32(purpose.encode()), index])
    return int(sequence.generate_state(1)[0] >> 1)


def seed_global_generators(seed: int) -> None:
    random.seed(int(seed))
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed + 1)  # From NumPy's seed it would draw NumPy's bits.


@contextlib.contextmanager
def own_global_generators(seed: int | None = None) -> Iterator[None]:
    """Puts the generators back afterwards, so that what is seeded or drawn within disturbs nobody.

    It also serves as a decorator.
    """
    with contextlib.ExitStack() as restoring:
        restoring.callback(random.setstate, random.getstate())
        restoring.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch := sys.modules.get("torch"):
            restoring.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                restoring.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        if seed is not None:
            seed_global_generators(seed)
        yield
