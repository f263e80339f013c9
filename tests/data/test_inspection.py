"""The warnings of `data inspect`."""

import pickle

import numpy as np

import acme_explore


def warns_of_a_jump(path, metadata, overrides=None, env=None):
    """Inspects one episode whose observation jumps back to its start every 100 steps."""
    time = np.arange(300) % 100
    observations = np.stack([time / 100, np.sin(time / 10)] * 2, axis=1)
    episode = {"observations": observations, "actions": np.zeros((299, 2)), **metadata}
    path.write_bytes(pickle.dumps([episode]))
    warnings = acme_explore.inspect_data(path, overrides, env=env)["warnings"]
    return any("an unmarked reset" in warning for warning in warnings)


def test_a_jump_is_no_fault_in_data_that_this_package_recorded(tmp_path):
    assert warns_of_a_jump(tmp_path / "theirs.pickle", {})
    assert not warns_of_a_jump(tmp_path / "ours.pickle", {"recorded_in": "adroit/door"})


def test_the_maze2d_frame_does_not_hide_a_jump(tmp_path):
    """The change of frame adds `recorded_in` to episodes that this package did not record."""
    overrides = {"prior_frame": "maze2d", "goal": [3, 1]}
    assert warns_of_a_jump(tmp_path / "maze2d.pickle", {}, overrides, "PointMaze_UMaze-v3")
