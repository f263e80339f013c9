"""Pixel observations as frames: each step's images and state, packed into one byte vector."""

import collections
import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_explore.errors import NonFiniteError


@dataclasses.dataclass(frozen=True)
class Camera:
    """An image of `shape` (height, width, channels). Depth is kept as 256 levels of its range."""

    key: str
    shape: tuple[int, int, int]
    depth_range: tuple[float, float] | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclasses.dataclass(frozen=True)
class PixelSpec:
    """The layout of a frame: each camera's bytes, then the `state` entries (key, size) as float32.

    An observation is `stack` frames, oldest first. At an episode's start, the first frame is
    repeated to fill the stack.
    """

    cameras: tuple[Camera, ...]
    state: tuple[tuple[str, int], ...] = ()
    stack: int = 1

    @property
    def state_size(self) -> int:
        return sum(size for _, size in self.state)

    @property
    def frame_bytes(self) -> int:
        return sum(camera.size for camera in self.cameras) + 4 * self.state_size

    def encode(self, entries: Mapping[str, Any], leading: tuple[int, ...] = ()) -> np.ndarray:
        """Returns frames of shape `leading + (frame_bytes,)`."""
        parts = [_image_bytes(camera, entries[camera.key], leading) for camera in self.cameras]
        for key, size in self.state:
            values = np.array(entries[key], np.float32).reshape(*leading, -1)
            if values.shape[-1] != size:
                raise ValueError(f"`{key}` has {values.shape[-1]} values, and {size} are needed.")
            if not np.isfinite(values).all():
                raise NonFiniteError(f"`{key}` is NaN or infinite.")
            parts.append(values.view(np.uint8))
        return np.concatenate(parts, axis=-1)

    def images(self, frames: np.ndarray) -> list[np.ndarray]:
        """Returns each camera's [N, height, width, channels] bytes in [N, frame_bytes] frames."""
        parts = np.split(frames, np.cumsum([camera.size for camera in self.cameras]), axis=-1)
        return [p.reshape(-1, *c.shape) for c, p in zip(self.cameras, parts, strict=False)]

    def decode(self, frames: np.ndarray) -> dict[str, np.ndarray]:
        """Undoes `encode` for [N, frame_bytes] frames."""
        entries = {}
        for camera, image in zip(self.cameras, self.images(frames), strict=True):
            entries[camera.key] = image
            if camera.depth_range:
                near, far = camera.depth_range
                entries[camera.key] = near + image * np.float32((far - near) / 255)
        state = frames[:, self.frame_bytes - 4 * self.state_size :].copy().view(np.float32)
        parts = np.split(state, np.cumsum([size for _, size in self.state], dtype=int), axis=-1)
        return entries | {key: part for (key, _), part in zip(self.state, parts, strict=False)}


class FrameStack:
    """Encodes an episode's observations as frames, and stacks the latest ones."""

    def __init__(self, spec: PixelSpec) -> None:
        self._spec = spec
        self._frames: collections.deque[np.ndarray] = collections.deque(maxlen=spec.stack)

    def clear(self) -> None:
        self._frames.clear()

    def push(self, entries: Mapping[str, Any]) -> np.ndarray:
        copies = 1 if self._frames else self._spec.stack
        self._frames.extend([self._spec.encode(entries)] * copies)
        return np.concatenate(self._frames)


def _image_bytes(camera: Camera, values: Any, leading: tuple[int, ...]) -> np.ndarray:
    image = np.asarray(values)
    shape = image.shape[len(leading) :]
    has_valid_dtype = camera.depth_range or image.dtype == np.uint8
    fits = camera.shape in (shape, (*shape, 1)) or _squeezed(shape) == _squeezed(camera.shape)
    if not (fits and has_valid_dtype):
        raise ValueError(
            f"`{camera.key or 'observation'}` is {image.dtype} {shape}, and "
            f"{'depth' if camera.depth_range else 'uint8'} {camera.shape} is needed."
        )
    if camera.depth_range:
        near, far = camera.depth_range
        # Sensors give NaN where nothing is in reach.
        fraction = np.nan_to_num((image.astype(np.float32) - near) / (far - near), nan=1.0)
        image = np.rint(255 * fraction.clip(0, 1)).astype(np.uint8)
    return image.reshape(*leading, -1)


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]
