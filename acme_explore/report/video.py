"""Writes images to an MP4 file, with optional captions."""

import contextlib
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageDraw

_MIN_WIDTH = 480
_CAPTION_HEIGHT = 32
_BLOCK = 16  # Video players need a frame's sides to be multiples of this.


class VideoWriter(contextlib.AbstractContextManager):
    def __init__(self, path: Path, frames_per_second: float) -> None:
        self._path, self._rate = path, frames_per_second
        self._encoder: Any = None

    def add(self, image: np.ndarray, caption: str | None = None) -> None:
        """Adds a frame of [height, width, 3] bytes. A small one is enlarged without smoothing."""
        scale = -(-_MIN_WIDTH // image.shape[1])
        picture = Image.fromarray(image.repeat(scale, axis=0).repeat(scale, axis=1))
        sides = picture.width, picture.height + _CAPTION_HEIGHT * (caption is not None)
        frame = Image.new("RGB", (sides[0] + -sides[0] % _BLOCK, sides[1] + -sides[1] % _BLOCK))
        frame.paste(picture)
        if caption:
            ImageDraw.Draw(frame).text((8, picture.height + 6), caption, "white", font_size=17)
        if self._encoder is None:
            self._encoder = imageio_ffmpeg.write_frames(str(self._path), frame.size, fps=self._rate)
            self._encoder.send(None)
        self._encoder.send(frame.tobytes())

    def __exit__(self, *exception: object) -> None:
        if self._encoder:
            self._encoder.close()
