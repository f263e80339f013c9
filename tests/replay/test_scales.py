"""The learner standardises observations as the actors do."""

import numpy as np

from acme_explore.networks.numpy_policy import standardized
from acme_explore.replay.batch import Batch
from acme_explore.replay.scales import standardized_batch, unit_scales


def test_the_learner_and_the_actors_agree_at_every_size():
    sizes = np.geomspace(1e-9, 1e18, 200, dtype=np.float32)
    values = np.concatenate([-sizes, [0], sizes], dtype=np.float32)[:, None]
    batch = Batch(*[values] * len(Batch._fields))
    expected = standardized(np, {"mean": 0, "std": 1}, values)
    for column in "observation", "next_observation":
        found = getattr(standardized_batch(unit_scales(1), batch), column)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


def test_the_largest_observations_stay_finite():
    batch = Batch(*[np.array([[-3e38], [3e38]], np.float32)] * len(Batch._fields))
    assert np.isfinite(standardized_batch(unit_scales(1), batch).observation).all()
