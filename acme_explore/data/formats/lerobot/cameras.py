"""Decodes LeRobot's cameras: a stretch of a video, or an image file in each row."""

import contextlib
import io
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from acme_explore.data.formats.folders import check_is_no_pointer, path_inside
from acme_explore.data.source import first_line, reading
from acme_explore.errors import InputError

_DECODING_SECONDS = 600  # For one frame.
# FFmpeg would also follow a playlist, to other files or to the network.
_ONLY_THIS_FILE = "-protocol_whitelist", "file", "-format_whitelist", "mov,matroska,avi"


def video_frames(
    path: Path, *, start_seconds: float, steps: np.ndarray, fps: float, size: tuple[int, int]
) -> Iterator[np.ndarray]:
    """Yields a [height, width, 3] frame for each of `steps`, as it is decoded.

    The steps are counted at the rate `fps` from `start_seconds`, and do not fall.
    """
    import imageio_ffmpeg

    if not path.is_file():
        raise InputError(
            f"{path} is missing. Copy the dataset again, or leave this camera out of "
            "prior_observation_keys."
        )
    header = f"P6\n{size[1]} {size[0]}\n255\n".encode()
    frame_bytes = len(header) + size[0] * size[1] * 3
    stride = int(np.gcd.reduce(steps - steps[0])) or 1
    repeats = np.bincount((steps - steps[0]) // stride)
    # Stored times are rounded, so the exact time could fall just after the first frame.
    seek = max(0.0, start_seconds + (steps[0] - 0.25) / fps)
    command = [
        *(imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", "-xerror", *_ONLY_THIS_FILE),
        *("-ss", f"{seek:.6f}", "-i", f"file:{path}", "-vf", f"fps={fps},framestep={stride}"),
        *("-frames:v", str(len(repeats)), "-pix_fmt", "rgb24", "-c:v", "ppm"),
        *("-f", "image2pipe", "-"),
    ]
    with reading(path), _output_of(command, path) as read:
        for index, repeat in enumerate(repeats):
            content = read(frame_bytes)
            if content and not content.startswith(header):
                found = b" by ".join(content[:32].split()[2:0:-1]).decode()
                raise InputError(
                    f"{path} has frames of {found} pixels, and meta/info.json says {size[0]} by "
                    f"{size[1]}. Mend meta/info.json."
                )
            if len(content) < frame_bytes:
                raise InputError(
                    f"{path} has {steps[0] + index * stride:,} frames from second "
                    f"{start_seconds:.2f}, and the episode has {steps[-1] + 1:,} rows. Copy the "
                    "dataset again, or leave this camera out of prior_observation_keys."
                )
            yield from [
                np.frombuffer(content, np.uint8, offset=len(header)).reshape(*size, 3)
            ] * repeat


@contextlib.contextmanager
def _output_of(command: list[str], path: Path) -> Iterator[Callable[[int], bytes]]:
    """Yields a function that reads FFmpeg's output, and raises `ValueError` if FFmpeg failed."""

    def read(size: int) -> bytes:
        assert process.stdout
        (deadline := threading.Timer(_DECODING_SECONDS, process.kill)).start()
        try:
            content = process.stdout.read(size)
            has_failed = len(content) < size and process.wait()
        finally:
            deadline.cancel()
        if has_failed:
            check_is_no_pointer(path)
            errors.seek(0)
            message = errors.read().decode(errors="replace") or "FFmpeg hung or was killed"
            raise ValueError(first_line(ValueError(message)))
        return content

    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            yield read
        finally:
            process.kill()


def image_frames(cells: Iterable[Mapping[str, Any] | None], root: Path, where: str) -> np.ndarray:
    """Returns [N, height, width, channels] frames. A cell has a file's bytes, or else its path."""
    frames = []
    for cell in cells:
        if not (cell and (cell.get("bytes") or cell.get("path"))):
            raise InputError(f"{where} has a row with no image. Save the dataset again.")
        content = cell.get("bytes") or path_inside(root, cell["path"], where).read_bytes()
        try:
            image = Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "TIFF"])
        except Image.DecompressionBombError as error:
            raise ValueError(first_line(error)) from error
        pixels = np.asarray(image.convert("RGB") if image.mode == "P" else image)
        frames.append(np.atleast_3d(pixels))
    return np.stack(frames)
