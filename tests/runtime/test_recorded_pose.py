"""Targets are told from velocities, also where a controller ties the velocity to the state."""

import numpy as np
import pytest

from acme_explore.runtime.robot_limits import recorded_pose
from acme_explore.runtime.robot_recordings import Sample


def pose_of(act, move, noise):
    rng, rows = np.random.default_rng(0), []
    for _ in range(30):
        state, aim = rng.uniform(-1, 1, 2)
        for _ in range(10):
            action = act(state, aim) + rng.normal(0, noise)
            rows.append((state, action, state := state + move(state, action)))
    state, action, following = np.array(rows).T[..., None]
    return recorded_pose(Sample(state, following, state, action, action), action)


@pytest.mark.parametrize("noise", [0, 0.001, 0.02, 0.2])
@pytest.mark.parametrize(
    ("gain", "offset", "speed"), [(-0.5, 0.9, 0.25), (-3, 0, 0.1), (1, 0, -0.2), (2, 1, -0.1)]
)
def test_a_linear_controllers_velocity_is_no_target(gain, offset, speed, noise):
    pose = pose_of(lambda x, _: gain * x + offset, lambda _, action: speed * action, noise)
    assert np.isinf(pose["pose_distance"]).all()


@pytest.mark.parametrize("unit", [1, 180 / np.pi])
def test_a_target_that_the_pose_follows_is_found_in_any_unit(unit):
    pose = pose_of(
        lambda x, aim: unit * (x + np.clip(aim - x, -0.1, 0.1)),
        lambda x, action: 0.6 * (action / unit - x),
        noise=0,
    )
    assert pose["pose_scale"] == pytest.approx([unit])
    assert pose["pose_distance"] == pytest.approx([0.1 * unit])
