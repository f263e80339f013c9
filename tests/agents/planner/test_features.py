"""Which features the planner takes for a state's place."""

import numpy as np
import pytest

from acme_explore.agents.planner.features import Steps, slow_features, slowest_directions

EPISODES, STEPS = 100, 50


def walks(turning=0.1, extra=lambda rng: np.zeros((EPISODES, STEPS + 1, 0)), mix=1.0):
    """A point at a speed of 0.1. It observes its position, its heading, and then `extra`."""
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 7, (EPISODES, 1))
    angles = angles + np.cumsum(rng.normal(0, turning, (EPISODES, STEPS + 1)), axis=1)
    headings = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    positions = rng.uniform(-20, 20, (EPISODES, 1, 2)) + 0.1 * np.cumsum(headings, axis=1)
    states = np.float32(mix * np.concatenate([positions, headings, extra(rng)], axis=-1))
    columns = states[:, :-1], headings[:, 1:], states[:, 1:]
    left = np.tile(np.arange(STEPS)[::-1], EPISODES)
    return Steps(*(each.reshape(EPISODES * STEPS, -1) for each in columns), left)


def test_the_slowest_directions_are_scaled_to_the_same_change():
    signs = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    # Their slowness is 1, 100 and 25.
    directions = slowest_directions(signs * [1.0, 10.0, 10.0], signs * [1.0, 1.0, 2.0])
    np.testing.assert_allclose(abs(directions), [[0, 0], [1, 0], [0, 0.5]], atol=1e-3)


@pytest.mark.parametrize("units", [np.ones(4), np.array([1000, 0.001, 5, 1])])
def test_a_place_is_the_position_in_units_of_a_horizons_travel(units):
    features = slow_features(walks(mix=units))
    assert features.horizon == 10
    lengths = np.linalg.norm(features.projection * units[:, None], axis=1)
    np.testing.assert_allclose(lengths, [1, 1, 0, 0], atol=0.3)
    assert features.spread == pytest.approx(20 * (2 / 3) ** 0.5, rel=0.1)
    assert (features.std > 1e8).tolist() == [True, True, False, False]


def test_paths_that_turn_sooner_get_a_shorter_horizon():
    assert slow_features(walks(turning=3.0)).horizon == 1


@pytest.mark.parametrize(
    "extra",
    [
        lambda rng: np.tile(np.arange(STEPS + 1.0)[:, None], (EPISODES, 1, 1)),
        lambda rng: np.cumsum(rng.normal(size=EPISODES * (STEPS + 1))).reshape(EPISODES, -1, 1),
        lambda rng: np.tile(rng.normal(size=(EPISODES, 1, 1)), (1, STEPS + 1, 1)),
        lambda rng: np.full((EPISODES, STEPS + 1, 1), 7.0),
    ],
    ids=["clock", "drift", "fixed for an episode", "constant"],
)
def test_a_slow_value_that_the_agent_does_not_control_is_ignored(extra):
    features = slow_features(walks(extra=extra))
    assert features.projection.shape == (5, 2)
    assert not features.projection[4].any() and features.std[4] > 1e8
