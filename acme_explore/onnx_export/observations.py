"""The model's inputs for an observation, and the stacks of frames that it builds from them."""

import math
from typing import NamedTuple

import numpy as np

from acme_explore.onnx_export.graph import Graph, Value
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
