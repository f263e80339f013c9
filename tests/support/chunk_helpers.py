"""Shared by the tests: chunks of small episodes whose observations name their steps."""

import dm_env
import numpy as np
from hypothesis import strategies as st

from acme_explore.runtime.nodes.adder import ChunkAdder

# Lists of (length, terminated).
episode_specs = st.lists(st.tuples(st.integers(1, 12), st.booleans()), min_size=1, max_size=5)


def record_chunks(specs, chunk_length):
    """Acts out (length, terminated) episodes. Observation 100e + t is step t of episode e."""
    chunks = []
    adder = ChunkAdder(chunk_length, chunks.append)
    for adder.episode, (length, terminated) in enumerate(specs):
        observations = (100 * adder.episode + np.arange(length + 1, dtype=np.float32))[:, None]
        adder.add_first(dm_env.restart(observations[0]))
        end = dm_env.termination if terminated else dm_env.truncation
        for step in range(1, length + 1):
            make = end if step == length else dm_env.transition
            timestep = make(float(step), observations[step])
            adder.add(-observations[step - 1], timestep, success=terminated and step == length)
    return chunks
