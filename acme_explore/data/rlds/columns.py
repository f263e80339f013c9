"""Converts between a column of steps and the values that an example holds for it."""

import importlib.util
import io
import math
import zlib

import numpy as np
from PIL import Image

from acme_explore.data import limits
from acme_explore.data.episode import is_numeric
from acme_explore.data.rlds.features import TEXT, Feature
from acme_explore.data.rlds.tfrecord import Example, Values
from acme_explore.specs.task_spec import is_image

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_JPEG_COLOURS = {1: "GRAY", 3: "RGB"}
_HAS_SIMPLEJPEG = bool(importlib.util.find_spec("simplejpeg"))  # Python 3.15 has no wheel of it.


def feature_of(column: np.ndarray) -> Feature:
    """Returns how a column is stored. TFDS rounds float64 to float32 unless it stores bytes."""
    dtype, shape = column.dtype if is_numeric(column) else TEXT, column.shape[1:]
    if is_image(dtype, shape):
        return Feature(dtype, shape, "zlib")
    return Feature(dtype, shape, "bytes" if dtype == np.float64 else "none")


def encode(column: np.ndarray) -> Values:
    encoding = feature_of(column).encoding
    if encoding == "zlib":
        return [zlib.compress(row.tobytes(), 1) for row in column]
    if encoding == "bytes":
        rows = np.ascontiguousarray(column).reshape(len(column), -1)
        return rows.view(f"V{rows[0].nbytes}").ravel().tolist()
    return column.ravel() if is_numeric(column) else column.ravel().tolist()


def decode(example: Example, key: str, feature: Feature, where: str) -> np.ndarray:
    """Returns a column, or raises ValueError if the values do not fit the feature."""
    dtype, shape, encoding, _ = feature
    if encoding == "none" and dtype != TEXT:
        numbers = example.values(key, "float_list" if dtype.kind == "f" else "int64_list")
        return np.array(numbers).astype(dtype, copy=False).reshape(-1, *shape)
    rows = example.values(key, "bytes_list")
    if dtype == TEXT:
        return np.array(list(rows), object).reshape(-1, *shape)
    if encoding == "image":
        return _frames(rows, feature, where)
    size = dtype.itemsize * math.prod(shape)
    limits.check_episode_size(len(rows) * size, where)
    if encoding == "zlib":
        rows = [zlib.decompressobj().decompress(row, size + 1) for row in rows]
    if set(map(len, rows)) - {size}:
        raise ValueError(f"a step does not have {size:,} bytes")
    return np.frombuffer(b"".join(rows), dtype).reshape(-1, *shape)


def _frames(files: Values, feature: Feature, where: str) -> np.ndarray:
    frames = []
    for file in files:
        with Image.open(io.BytesIO(file), formats=("JPEG", "PNG", "BMP")) as image:
            channels = feature.shape[-1] or len(image.getbands())
            shape = image.height, image.width, channels
            if any(size not in (None, own) for size, own in zip(feature.shape, shape, strict=True)):
                raise ValueError(f"a frame has the shape {shape}")
            limits.check_episode_size(len(files) * math.prod(shape) * feature.dtype.itemsize, where)
            frames.append(_pixels(file, image, feature.dtype, channels).reshape(shape))
    return np.stack(frames) if frames else np.zeros(0, feature.dtype)


def _pixels(file: bytes, image: Image.Image, dtype: np.dtype, channels: int) -> np.ndarray:
    if image.mode.startswith("I") != (dtype == np.uint16):
        raise ValueError(f"a frame does not hold {dtype}")
    if dtype == np.uint16:
        return np.asarray(image, dtype)
    if dtype == np.float32:  # TFDS stores a float's four bytes as the four channels of a PNG.
        return np.asarray(image.convert("RGBA")).view(dtype)
    if image.format == "JPEG" and channels in _JPEG_COLOURS and _HAS_SIMPLEJPEG:
        import simplejpeg

        # These options give TensorFlow's pixels, which a stored run's fingerprint of its data
        # holds. Pillow's differ by a few levels.
        colours = _JPEG_COLOURS[channels]
        return simplejpeg.decode_jpeg(file, colours, fastdct=True, fastupsample=False)
    return np.asarray(image.convert(_MODES[channels]))
