"""Bootstrap masks: their sampling, their storage, and each member's share of a batch."""

import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ENSEMBLE
from pytest import approx
from workbench import Workbench

from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.agents.sunrise.masks import (
    MaskedBatch,
    MemberBatches,
    member_batch_size,
    sample_mask,
)
from acme_explore.runtime.buffers import training_batch


@pytest.mark.parametrize(
    ("members", "beta", "share"), [(3, 0.5, 0.541667), (5, 0.5, 0.50625), (4, 0, 0.25)]
)
def test_masks_are_never_empty_and_a_members_share_nearly_always_fits(members, beta, share):
    rng = np.random.default_rng(0)
    masks = np.array([sample_mask(members, beta, rng) for _ in range(25_600)])
    assert masks.any(axis=1).all() and masks.mean(axis=0) == approx([share] * members, abs=0.01)
    size = member_batch_size(SunriseSettings(num_ensemble=members, ber_mean=beta), 128)
    assert (masks.reshape(-1, 128, members).sum(axis=1) > size).mean() < 0.005 and size < 90


def test_a_transition_keeps_its_mask_and_its_reward_noise():
    bench = Workbench(ENSEMBLE, noise_flag=1, batch_size=2000).act(25)
    stored = {}
    for chunk in bench.chunks:
        assert set(chunk.reward[:-1]) <= {0, -1}
        rewards = training_batch(bench.experiment, chunk).reward
        stored |= zip(rewards, map(tuple, chunk.note[:-1]), strict=True)
    assert (np.mean(list(stored)), np.std(list(stored))) == approx((-1, 1), abs=0.15)
    for batch in bench.sample(seed=0), bench.sample(seed=1):
        assert [stored[reward] for reward in batch.reward] == list(map(tuple, batch.members))


def test_each_member_gets_its_own_transitions():
    values, members = jnp.arange(4.0), jnp.array([[1, 0], [0, 1], [0, 0], [0, 1]])
    batches = MemberBatches(MaskedBatch(values, values, values, values, values, members), 3)
    assert batches.masks.tolist() == [[1, 0, 0], [1, 1, 0]]
    assert (batches.per_member.reward * batches.masks).tolist() == [[0, 0, 0], [1, 3, 0]]
