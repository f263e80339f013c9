"""The cameras whose frames a frozen encoder turns into features, and their crops and sizes."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

SMALLEST_SIDE = 32  # A smaller array of bytes is rather a grid of codes, as in MiniGrid.
Crop = tuple[int, int, int, int]  # Top, left, height and width, as LeRobot gives them.
STORED_FEATURES = "image_features_"  # Begins the entries that hold them in a run's experience.
_GENERIC_WORDS = {"observation", "observations", "image", "images", "img", "pixels", "rgb"}
_GENERIC_WORDS |= {"cam", "camera", "cameras"}


@dataclasses.dataclass(frozen=True)
class View:
    """The part of one camera that the agent sees. `size` is its frames' height and width."""

    key: str
    size: tuple[int, int]
    crop: Crop

    @property
    def is_cropped(self) -> bool:
        return self.crop[2:] != self.size

    def small(self, frame: np.ndarray, side: int) -> np.ndarray:
        """Returns the crop as [side, side, 3] bytes. For a frame of another size it is scaled."""
        from PIL import Image

        frame = frame.reshape(shape := _squeezed(frame.shape))
        frame = frame.transpose(1, 2, 0) if has_channels_first(shape) else frame
        top, left, height, width = self.crop
        corners = np.array([[top, left], [top + height, left + width]])
        (top, left), (bottom, right) = np.rint(corners / self.size * frame.shape[:2]).astype(int)
        picture = Image.fromarray(frame[top : max(bottom, top + 1), left : max(right, left + 1)])
        return np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR).convert("RGB"))


@dataclasses.dataclass(frozen=True)
class CameraSpec:
    """In a flat observation, `features` values stand in the place of each camera.

    Attributes:
      side: The height and width to which each crop is resized.
      weights: The SHA-256 of the encoder's file. For a function, its import path.
    """

    views: tuple[View, ...]
    side: int
    features: int
    weights: str

    @property
    def keys(self) -> list[str]:
        return [view.key for view in self.views]


def frame_size(dtype: Any, shape: Sequence[int]) -> tuple[int, int] | None:
    """Returns the height and width of a grey or colour frame, and None for any other array."""
    lengths = _squeezed(shape)
    if len(lengths) == 3 and 3 in (lengths[0], lengths[2]):
        lengths = lengths[1:] if has_channels_first(lengths) else lengths[:2]
    is_frame = dtype == np.uint8 and len(lengths) == 2 and min(lengths) > 3
    return (lengths[0], lengths[1]) if is_frame else None


def has_channels_first(shape: Sequence[int]) -> bool:
    return len(lengths := _squeezed(shape)) == 3 and lengths[0] == 3


def matching(name: str, keys: Iterable[str]) -> list[str]:
    """Returns the keys that name the same camera, as `pixels/front` and `images/front` do."""
    keys = list(keys)
    return [name] if name in keys else [key for key in keys if own_words(key) == own_words(name)]


def own_words(key: str) -> list[str]:
    """Returns the words of a camera's key that tell it from other cameras."""
    words = re.findall(r"[^\W\d_]+|\d+", key.lower())
    return [word for word in words if word not in _GENERIC_WORDS]


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [int(length) for length in shape if length != 1]
