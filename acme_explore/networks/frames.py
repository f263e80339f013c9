"""Splits and convolves stacks of frames, with the same code for NumPy and JAX arrays."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

KERNEL, STRIDE = 3, 2


class Views(NamedTuple):
    """Each camera's [..., height, width, stack * channels] bytes, and the newest state."""

    images: tuple[Any, ...]
    state: Any


def split_frames(observation: Any, shapes: Iterable[Sequence[int]], stack: int) -> Views:
    """Splits [..., stack * frame bytes] observations into images and a state.

    A frame holds the bytes of an image of each of the `shapes`, then those of a float32 state.
    """
    leading, images, start = observation.shape[:-1], [], 0
    frames = observation.reshape(-1, stack, observation.shape[-1] // stack)
    for shape in shapes:
        stop = start + math.prod(shape)
        stacked = frames[:, :, start:stop].reshape(-1, stack, *shape).transpose(0, 2, 3, 1, 4)
        images.append(stacked.reshape(*leading, *shape[:2], stack * shape[2]))
        start = stop
    state = frames[:, -1, start:].copy().view(np.float32)
    return Views(tuple(images), state.reshape(*leading, state.shape[-1]))


def output_side(side: int) -> int:
    """Returns an image's height or width after one convolution."""
    return (side - KERNEL) // STRIDE + 1


def convolve(images: Any, kernel: Any) -> Any:
    """Convolves [N, height, width, channels] images, as one product of their gathered patches.

    Inside a loop on a CPU, the gradient of XLA's own convolution is 10 to 25 times slower.
    """
    count, height, width, channels = images.shape
    top, left, down, right = np.indices((output_side(height), output_side(width), KERNEL, KERNEL))
    pixels = (STRIDE * top + down) * width + STRIDE * left + right
    patches = images.reshape(count, -1, channels)[:, pixels].reshape(count, *pixels.shape[:2], -1)
    return patches @ kernel.reshape(-1, kernel.shape[-1])


def convolution_name(camera: int, layer: int) -> str:
    return f"camera_{camera}_conv_{layer}"
