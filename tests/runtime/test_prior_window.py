"""How the learner's window and the relabeler's chunks sample the prior data."""

import itertools

import numpy as np
import pytest
from data_helpers import corridor_experiment, load, write_episodes
from helpers import write_hdf5
from pytest import approx

from acme_explore.replay.batch import concatenate
from acme_explore.runtime.buffers import PriorReplay
from acme_explore.runtime.nodes.relabeler import PriorChunks


@pytest.mark.parametrize(("weights", "share"), [(None, 0.1), ((3, 1), 0.75)])
def test_sources_mix_by_weight_or_else_by_size(tmp_path, weights, share):
    small = write_hdf5(
        tmp_path / "a.h5",
        observations=-np.ones((11, 1)),
        actions=np.zeros((11, 1)),
        timeouts=np.zeros(11),
    )
    prior = load(
        [small, write_episodes(tmp_path / "b.h5", [(9, False)] * 10)], prior_weights=weights
    )
    held = PriorReplay(corridor_experiment(prior_window=8192), prior)
    held.prepare(0)
    chunks = itertools.islice(PriorChunks(prior, seed=0).after(0), 1000)
    relabeled = concatenate([chunk.transitions() for chunk in chunks]).observation
    for observations in np.array(held.buffer.view.packed)[:, 0], relabeled:
        assert np.mean(observations < 0) == approx(share, abs=0.02)


def test_a_window_keeps_to_its_budget_samples_evenly_and_needs_no_saving(tmp_path):
    prior = load(write_episodes(tmp_path / "a.h5", [(1, False), (9, False)] * 100))
    experiment = corridor_experiment(prior_memory_mb=512 * 20 / 1e6)
    window, seen = PriorReplay(experiment, prior), []
    for step in range(0, 3200, 64):
        assert window.prepare(step) == step + 32
        seen.append(np.array(window.buffer.view.packed))
    assert seen[0].shape == (512, 5)
    states = np.concatenate(seen)[:, 0]
    assert (len(set(states)), np.mean(states // 100 % 2 == 0)) == (1000, approx(0.1, abs=0.01))
    resumed = PriorReplay(experiment, prior)
    resumed.prepare(step + 31)
    np.testing.assert_array_equal(resumed.buffer.view.packed, seen[-1])
