"""Which observations are cameras, their crops, and the encoders that `image_encoder` names."""

import json

import filming
import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box
from helpers import skip_outside_ci
from pytest import approx

from acme_explore.config.settings import TaskSettings
from acme_explore.envs import image_encoders
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.networks.image_features import open_session, pooling
from acme_explore.specs.cameras import View, matching
from acme_explore.utils import given

onnx = pytest.importorskip("onnx")
POINTER = {"env": "filming:Pointer", "image_encoder": "filming:coarse"}


def task_seeing(shape, **settings):
    class Still(gymnasium.Env):
        observation_space, action_space = Box(0, 255, shape, np.uint8), Box(-1, 1, (2,))

    with given.providing({"object:still": Still}):
        return load_task(TaskSettings(**POINTER | {"env": "object:still"} | settings))


def write_onnx(path, opset, dtype, shape):
    """Writes a model that multiplies each of an image's rows by a matrix."""
    helper, floats = onnx.helper, onnx.TensorProto.FLOAT
    matrix = np.random.default_rng(0).normal(0, 0.01, (shape[-1], 5)).astype(np.float32)
    nodes = [helper.make_node("Cast", ["x"], ["f"], to=floats)]
    nodes += [helper.make_node("MatMul", ["f", "w"], ["y"])]
    inputs = [helper.make_tensor_value_info("x", getattr(onnx.TensorProto, dtype), shape)]
    outputs = [helper.make_tensor_value_info("y", floats, [*shape[:-1], 5])]
    graph = helper.make_graph(
        nodes, "own", inputs, outputs, [onnx.numpy_helper.from_array(matrix, "w")]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    onnx.save(model, str(path), save_as_external_data=opset > 17, size_threshold=0, location="w")
    return str(path)


def test_a_crop_covers_the_same_part_of_a_frame_of_any_size_or_layout():
    frame = np.zeros((40, 80, 3), np.uint8)
    frame[10:30, 20:40], frame[10:30, 40:60] = (200, 0, 0), (0, 0, 100)
    view = View("", (40, 80), (10, 20, 20, 40))
    for each in frame, frame[::2, ::2], frame.transpose(2, 0, 1), frame[None]:
        assert view.small(each, 8)[:, [0, -1]].tolist() == [[[200, 0, 0], [0, 0, 100]]] * 8
    assert view.small(frame[..., 0], 8)[0, 0].tolist() == [200] * 3


def test_cameras_are_matched_by_their_own_words():
    keys = ["images/front", "images/wrist_1", "images/wrist_2", "images/front_left"]
    assert matching("observation.images.front", keys) == matching("front_rgb", keys) == keys[:1]
    assert matching("pixels/wrist2", keys) == ["images/wrist_2"] and not matching("wrist", keys)


def test_pooling_averages_each_cells_area():
    assert np.arange(6) @ pooling(1, 6) == approx([1 / 3, 5 / 3, 10 / 3, 14 / 3])


def test_features_stand_in_the_place_of_their_camera():
    keys = "pixels/wrist", "joints", "pixels/front"
    task = load_task(TaskSettings(**POINTER, observation_keys=keys, image_features=3))
    with task.make_environment() as environment:
        before, after = environment.reset().observation, environment.step(np.ones(2)).observation
    assert task.spec.state_columns.tolist() == [3, 4] and after[3:5] == approx(0.6)
    assert (before != after).tolist() == [True] * 5 + [False] * 3  # The goal has not moved.


@pytest.mark.parametrize(("size", "side"), [((480, 640), 128), ((224, 224), 112), ((84, 84), 64)])
def test_frames_are_halved_within_limits(size, side):
    assert task_seeing((*size, 3)).spec.cameras.side == side


def test_small_grids_and_pixel_runs_have_no_encoder():
    assert not task_seeing((7, 7, 3)).spec.cameras
    assert not task_seeing((64, 64, 3), pixels=True).spec.cameras
    assert task_seeing((64, 64, 3), image_encoder=None).spec.observation_size == 64 * 64 * 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"image_crop": {"side": (0, 0, 9, 9)}}, "names 'side'.*pixels/front, pixels/wrist"),
        ({"image_crop": (10, 0, 40, 40)}, "does not lie within the 48 by 64 pixels"),
        ({"image_encoder": "models/mine.onnx"}, "is no file or folder"),
        ({"image_encoder": filming.__file__}, "is no ONNX model"),
        ({"image_encoder": "filming:one_number"}, r"gave an array of shape \(\)"),
        ({"image_encoder": "filming:picture"}, "failed on frames of 64 by 64"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        load_task(TaskSettings(**POINTER | settings))


def test_an_unknown_or_damaged_model_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*model\.safetensors"):
        image_encoders.open_encoder(str(tmp_path), 32)
    folder = filming.write_resnet(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="is damaged"):
        image_encoders.open_encoder(folder, 32)
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet18d"}))
    with pytest.raises(InputError, match=r"is none of timm's.*\.onnx"):
        image_encoders.open_encoder(folder, 32)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        ((11, "FLOAT", ["n", 3, "h", 24]), (50, 70)),
        ((15, "UINT8", [1, 24, 24, 3]), (3, 50, 70)),
        ((18, "FLOAT", ["n", 3, 24, 24]), (1, 200, 300, 3)),
    ],
)
def test_an_onnx_export_holds_the_users_model_and_the_resizing(tmp_path, model, shape):
    from acme_explore.onnx_export.model import onnx_bytes

    encoder, rng = write_onnx(tmp_path / "own.onnx", *model), np.random.default_rng(0)
    task = task_seeing(shape, image_encoder=encoder, image_crop=(3, 5, 40, 60))
    assert task.spec.cameras.side == 24
    layer = {"w": rng.normal(0, 0.2, (32, 4)).astype(np.float32), "b": np.zeros(4, np.float32)}
    policy = task.policy({"layer_0": layer})
    session, frames = open_session(onnx_bytes(policy), ""), rng.integers(0, 256, (3, *shape), "u1")
    actions = [session.run(["action"], {"observation": frame[None]})[0][0] for frame in frames]
    assert actions == approx(np.array(list(map(policy, frames))), abs=np.ptp(actions, 0).max() / 20)


# From timm 1.0.32 (after `layer2`) and Transformers 5.27.1 (the patches of `last_hidden_state`).
REFERENCES = {
    "timm/resnet18.a1_in1k": ((128, 14, 14), [-38.224, -133.948, -106.471, -87.35]),
    "timm/resnet50.a1_in1k": ((512, 14, 14), [-404.943, 160.08, 251.576, 233.451]),
    "facebook/dinov2-small": ((384, 8, 8), [-154.235, 17.586, 7.67, 45.552]),
}


@pytest.mark.runs
@pytest.mark.parametrize("name", REFERENCES)
def test_the_forward_pass_gives_the_reference_models_outputs(name):
    try:
        encoder = image_encoders.open_encoder(name, 112)
    except InputError as error:
        if "downloading it" not in str(error):
            raise
        skip_outside_ci(str(error))
    row, column, channel = np.indices((112, 112, 3))
    frame = np.uint8(127.5 + 127 * np.sin(row * (channel + 1) / 9 + column**2 / 300))
    grid, (shape, sums) = encoder.outputs(frame[None])[0], REFERENCES[name]
    assert grid.shape == shape and encoder.name.startswith(f"{name}@")
    assert np.cos(np.outer([1, 2, 3, 4], range(grid.size))) @ grid.ravel() == approx(sums, abs=0.05)
    assert image_encoders.open_encoder(encoder.name, 112).weights == encoder.weights
