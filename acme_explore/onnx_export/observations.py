"""The model's inputs for an observation, and the stacks of frames that it builds from them."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from acme_explore.networks.image_features import ImageFeatures, pooling
from acme_explore.onnx_export.graph import Graph, Value
from acme_explore.specs.cameras import View, has_channels_first
from acme_explore.specs.pixels import Camera
from acme_explore.specs.task_spec import TaskSpec, is_image

OBSERVATION = "observation"


class Frames(NamedTuple):
    """Each camera's [B, stack * channels, height, width] images in [0, 1], and [B, size] states."""

    images: list[Value]
    states: list[Value]


def input_name(key: str) -> str:
    """Returns the name of an entry's input. A plain array has the empty key."""
    return f"{OBSERVATION}/{key}" if key else OBSERVATION


def step_in_episode(graph: Graph) -> Value:
    """Returns the [B] steps that each episode has taken."""
    is_new = "step" not in graph.states
    step = graph.state("step", "int64", ())
    if is_new:
        graph.carry("step", step + np.int64(1))
    return step


def read_observation(graph: Graph, spec: TaskSpec) -> Value | Frames:
    """Adds an input for each entry. Returns the [B, size] flat observation, or the frames."""
    keys = spec.observation_keys or ("",)
    entries = dict(zip(keys, zip(spec.entry_shapes, spec.entry_dtypes, strict=True), strict=True))
    if not spec.pixels:
        return graph.concatenate([_vector(graph, key, *entries[key]) for key in entries])
    stack = spec.pixels.stack
    return Frames(
        [_images(graph, camera, entries[camera.key][0], stack) for camera in spec.pixels.cameras],
        [_vector(graph, key, *entries[key]) for key, _ in spec.pixels.state],
    )


def read_cameras(graph: Graph, features: ImageFeatures) -> tuple[Value, list[Value]]:
    """Does the same for a task with `cameras`, and also returns the entries that are none."""
    spec, views = features.spec, {view.key: view for view in features.cameras.views}
    entries = zip(spec.observation_keys or [""], spec.entry_shapes, spec.entry_dtypes, strict=True)
    parts = {}
    for key, shape, dtype in entries:
        if key not in views:
            parts[key] = _vector(graph, key, shape, dtype)
            continue
        frames = graph.input(input_name(key), "uint8", shape)
        pooled = _pooled(_small(frames, shape, views[key], features.cameras.side), features)
        parts[key] = features.reduction(list(views).index(key), pooled)
    states = [part for key, part in parts.items() if key not in views]
    return graph.concatenate(list(parts.values())), states


def _small(frames: Value, shape: tuple[int, ...], view: View, side: int) -> Value:
    """Returns `View.small` as [B, 3, side, side] floats, with Pillow's weights and rounding."""
    graph, (top, left, height, width) = frames.graph, view.crop
    if has_channels_first(shape):
        frames = frames.reshape(-1, *view.size)
    else:
        frames = graph.node("Transpose", frames.reshape(*view.size, -1), perm=[0, 3, 1, 2])
    corners = np.array([[top, left], [top + height, left + width], [2, 3]], np.int64)
    x = graph.node("Slice", frames, *corners).astype(np.float32)
    x = graph.node("Floor", x @ _resizing(width, side) + 0.5)
    x = graph.node("Floor", graph.node("MatMul", _resizing(height, side).T, x) + 0.5)
    return x * np.ones((3, 1, 1))  # A grey frame gets three channels.


def _resizing(length: int, side: int) -> np.ndarray:
    """Returns the [length, side] matrix by which Pillow resizes a row."""
    identity = Image.fromarray(np.eye(length, dtype=np.float32))
    return np.asarray(identity.resize((side, length), Image.Resampling.BILINEAR))


def _pooled(small: Value, features: ImageFeatures) -> Value:
    """Returns what `FrozenEncoder` does, whose model the graph includes."""
    graph, encoder, side = small.graph, features.encoder, features.cameras.side
    if not encoder.input.has_channels_first:
        small = graph.node("Transpose", small, perm=[0, 2, 3, 1])
    small = small.astype(np.uint8) if encoder.input.takes_bytes else small / 255
    values, *_ = graph.call("encoder", small).values()
    values = values.astype(np.float32)
    _, *shape = encoder.outputs(np.zeros((1, side, side, 3), np.uint8)).shape
    if len(shape) == 3:
        values = values.reshape(shape[0], -1) @ pooling(*shape[1:])
    return values.reshape(-1)


def _vector(graph: Graph, key: str, shape: tuple[int, ...], dtype: str) -> Value:
    size = math.prod(shape)
    if is_image(np.dtype(dtype), shape):
        return graph.input(input_name(key), "uint8", shape).astype(np.float32).reshape(size) / 255
    values = graph.input(input_name(key), "float32", shape)
    return values if len(shape) == 1 else values.reshape(size)


def _images(graph: Graph, camera: Camera, shape: tuple[int, ...], stack: int) -> Value:
    if camera.depth_range:
        depths = graph.input(input_name(camera.key), "float32", shape)
        levels = _depth_levels(graph, depths, *camera.depth_range)
    else:
        levels = graph.input(input_name(camera.key), "uint8", shape).astype(np.float32)
    frames = levels.reshape(1, *camera.shape)
    if stack > 1:
        name = f"frames/{camera.key}" if camera.key else "frames"
        earlier = graph.state(name, "uint8", (stack - 1, *camera.shape)).astype(np.float32)
        is_first = graph.node("Equal", step_in_episode(graph), np.int64(0)).reshape(1, 1, 1, 1)
        frames = graph.concatenate([graph.where(is_first, frames, earlier), frames], axis=1)
        graph.carry(name, frames.take(range(1, stack), axis=1).astype(np.uint8))
    height, width, channels = camera.shape
    channels_first = graph.node("Transpose", frames, perm=[0, 1, 4, 2, 3])
    return channels_first.reshape(stack * channels, height, width) / 255


def _depth_levels(graph: Graph, depths: Value, near: float, far: float) -> Value:
    """Rounds in the same order as `PixelSpec.encode`, since one level can change the action."""
    fraction = (depths - near) / (far - near)
    fraction = graph.where(graph.node("IsNaN", fraction), 1.0, fraction)
    return graph.node("Round", 255 * fraction.clip(0.0, 1.0))
