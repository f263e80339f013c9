"""Minari's images, which it stores as a JPEG file per step."""

import io
from typing import Any

import h5py
import numpy as np
from PIL import Image

_JPEG_START = b"\xff\xd8\xff"
_MIN_JPEG_BYTES = 100


class JpegFrames:
    """An array-like view of stored JPEG frames, which decodes only the frames that are indexed."""

    dtype = np.dtype(np.uint8)

    def __init__(self, stored: h5py.Dataset) -> None:
        self._stored = stored
        self.shape = (len(stored), *_decode(stored[0]).shape)

    @staticmethod
    def holds_jpegs(stored: h5py.Dataset) -> bool:
        if h5py.check_vlen_dtype(stored.dtype) == np.uint8:
            could_be = stored.ndim == 1
        else:
            could_be = stored.dtype == np.uint8 and stored.ndim == 2
            could_be = could_be and stored.shape[1] > _MIN_JPEG_BYTES
        return could_be and len(stored) > 0 and stored[0][:3].tobytes() == _JPEG_START

    @classmethod
    def if_encoded(cls, stored: h5py.Dataset) -> Any:
        return cls(stored) if cls.holds_jpegs(stored) else stored

    def __getitem__(self, rows: Any) -> np.ndarray:
        return np.stack([_decode(frame) for frame in self._stored[rows]])


def _decode(frame: np.ndarray) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(frame.tobytes()), formats=["JPEG"]))
