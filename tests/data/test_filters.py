"""Subsets of episodes, and filters on transitions."""

import dataclasses

import numpy as np
import pytest
from data_helpers import (
    ONE_VALUE_TASK,
    TWO_ROWS,
    all_rows,
    load,
    write_episodes,
)
from helpers import write_hdf5
from pytest import approx

import acme_explore
from acme_explore import InputError

PLANE_TASK = dataclasses.replace(
    ONE_VALUE_TASK, spec=dataclasses.replace(ONE_VALUE_TASK.spec, observation_size=2)
)
POSITIONS = [(1, 1), (7, 7), (7, 12), (22, 3), (22, 12), (33, 22), (-1, 1)]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"prior_region": "right"}, [0, 1, 2, 6]),
        ({"prior_region": "right", "prior_cut": (5, 10)}, [0, 6]),
        ({"prior_region": "bottom"}, [0, 1, 3, 6]),
        ({"prior_region": "no_corner"}, [0, 1, 2, 3, 6]),
        ({"prior_region": "stripes"}, [0, 3, 4, 5]),
        ({"prior_region": "stripes", "prior_stripe_width": 20}, [0, 1, 2]),
        ({"prior_region": "checkers"}, [0, 1, 3, 4, 5]),
        ({"prior_region": "subopt"}, [0, 1, 3, 5, 6]),
        ({"prior_region": ((0, 10, None, 10), (30, None, None, None))}, [0, 1, 5]),
        ({"prior_direction": "northeast"}, [0, 1, 2, 3, 4, 6]),
        ({"prior_direction": "southwest"}, [5]),
        ({"prior_direction": "northeast", "prior_region": "bottom"}, [0, 1, 3, 6]),
    ],
)
def test_filters_keep_the_transitions_that_start_in_the_region(tmp_path, settings, kept):
    walk = np.array([*POSITIONS, (0, 1)], float)
    columns = {"observations": walk, "actions": np.ones((8, 1)), "timeouts": np.arange(8) == 7}
    batch = all_rows(load(write_hdf5(tmp_path / "a.h5", **columns), PLANE_TASK, **settings))
    assert batch.observation.tolist() == walk[kept].tolist()
    assert batch.next_observation.tolist() == walk[np.add(kept, 1)].tolist()


def test_a_filtered_import_is_clean_rlds(tmp_path):
    path = write_episodes(tmp_path / "a.h5", [(50, True)] * 4)
    acme_explore.import_data(path, {"prior_share": 0.5}, out=tmp_path / "out")
    assert acme_explore.inspect_data(tmp_path / "out")["warnings"] == []
    filtered = load(path, labeled=True, prior_share=0.5)
    assert load(tmp_path / "out", labeled=True).fingerprint() == filtered.fingerprint()


def test_shares_and_subsets_are_seeded(tmp_path):
    path = write_episodes(tmp_path / "a.h5", [(50, True)] * 40)

    def kept(**settings):
        batch = all_rows(load(path, labeled=True, **settings))
        assert (batch.next_observation == batch.observation + 1).all()
        assert ((batch.mask == 0) == (batch.observation[:, 0] % 100 == 49)).all()
        return set(batch.observation[:, 0])

    assert len(kept(prior_share=0.1)) == approx(200, abs=40)
    assert kept(prior_share=0.1) < kept(prior_share=0.5) != kept(prior_share=0.5, prior_seed=1)
    assert len(kept(prior_episodes=3)) == 150
    assert kept(prior_episodes=3) < kept(prior_episodes=9) != kept(prior_episodes=9, prior_seed=1)
    assert {state // 100 for state in kept(prior_top_return=0.1)} == {36, 37, 38, 39}
    assert kept(prior_top_return=0.1, prior_episodes=2) < kept(prior_top_return=0.1)
    for settings, message in [
        ({"prior_episodes": 41}, "more than the 40 episodes"),
        ({"prior_share": 1e-9}, "No transition"),
        ({"prior_region": "right"}, "first two observation values"),
        ({"prior_weights": (1, 2)}, "one weight for each"),
    ]:
        with pytest.raises(InputError, match=message):
            load(path, **settings)
    with pytest.raises(InputError, match="needs rewards"):
        load(write_hdf5(tmp_path / "b.h5", **TWO_ROWS), prior_top_return=0.5)
