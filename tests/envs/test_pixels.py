"""How cameras, depth and state are encoded as the bytes of a frame."""

import dataclasses

import numpy as np
import pytest
from frame_helpers import PIXELS, SETTINGS, TASK

from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.specs.pixels import Camera, PixelSpec


def test_cameras_depth_and_state_survive_as_bytes():
    environment = TASK.make_environment()
    observation = environment.reset().observation
    assert observation.dtype == np.uint8 and observation.shape == (3 * (49 + 189 + 56 + 8),)
    raw, found = environment.raw_observation, PIXELS.decode(observation.reshape(3, -1))
    for key, tolerance in {"front": 0, "wrist": 0, "clock": 0, "depth": 1.01 / 255}.items():
        np.testing.assert_allclose(found[key][-1].squeeze(), raw[key], atol=tolerance)


def test_depth_is_clipped_to_its_range_and_nan_is_far():
    spec = PixelSpec((Camera("d", (1, 4, 1), (1.0, 3.0)),))
    assert spec.encode({"d": [[0.5, 1.4, np.inf, np.nan]]}).tolist() == [0, 51, 255, 255]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env": "toys:Corridor", "depth_keys": None}, "no image"),
        ({"depth_keys": ("dept",)}, "Did you mean 'depth'"),
        ({"depth_range": (2, 1)}, "finite range"),
        ({"env_kwargs": {"front": (3, 84, 84)}}, "Transpose it"),
        ({"pixels": False}, "Add pixels=true"),
        ({"pixels": False, "frame_stack": 1, "depth_keys": None}, "Set pixels=true"),
    ],
)
def test_images_that_cannot_be_read_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load_task(dataclasses.replace(SETTINGS, **changes))
