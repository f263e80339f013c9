"""The sequence of prior chunks that the relabeler labels."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
from chunk_helpers import episode_specs
from helpers import same_bits
from hypothesis import given
from hypothesis import strategies as st

from acme_explore.data.episode import Episode
from acme_explore.data.prior import Prior, read_shard, write_shard
from acme_explore.replay.chunks import rebuild_episodes
from acme_explore.runtime.nodes.relabeler import PriorChunks


@given(episode_specs, st.integers(1, 20), st.integers(0, 30))
def test_each_pass_over_the_prior_has_every_episode_once_and_resumes(specs, max_length, skip):
    states = [100.0 * e + np.arange(length + 1)[:, None] for e, (length, _) in enumerate(specs)]
    with tempfile.TemporaryDirectory() as folder:
        write_shard(Path(folder), (Episode({"observation": s, "action": 0 * s}) for s in states))
        prior = Prior((read_shard(Path(folder)),))
        prior_chunks = PriorChunks(prior, seed=0, max_length=max_length)
        chunks = prior_chunks.after(0)
        for _ in range(2):
            one_pass = []
            while sum(chunk.num_transitions for chunk in one_pass) < prior.transitions:
                one_pass.append(next(chunks))
            episodes = rebuild_episodes(sorted(one_pass, key=lambda chunk: chunk.offset))
            assert sorted(e["observation"].tolist() for e in episodes) == [
                s.tolist() for s in states
            ]
        assert same_bits(
            next(prior_chunks.after(skip)),
            next(itertools.islice(prior_chunks.after(0), skip, None)),
        )
