"""Decodes LeRobot's cameras: a stretch of a video, or an image file in each row."""

import io
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from acme_explore.data.formats.folders import check_is_no_pointer, path_inside
from acme_explore.data.source import first_line, reading
from acme_explore.errors import InputError

_DECODING_SECONDS = 600  # For one episode, whose frames are at most 500 MB.
# FFmpeg would also follow a playlist, to other files or to the network.
_ONLY_THIS_FILE = "-protocol_whitelist", "file", "-format_whitelist", "mov,matroska,avi"


def video_frames(
    path: Path, *, start_seconds: float, count: int, fps: float, size: tuple[int, int]
) -> np.ndarray:
    """Returns [count, height, width, 3] frames, one for each step at the rate `fps`."""
    import imageio_ffmpeg

    if not path.is_file():
        raise InputError(
            f"{path} is missing. Copy the dataset again, or leave this camera out of "
            "prior_observation_keys."
        )
    header = np.frombuffer(f"P6\n{size[1]} {size[0]}\n255\n".encode(), np.uint8)
    frame_bytes = len(header) + size[0] * size[1] * 3
    # Stored times are rounded, so the exact time could fall just after the first frame.
    seek = max(0.0, start_seconds - 0.25 / fps)
    command = [
        *(imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", "-xerror", *_ONLY_THIS_FILE),
        *("-ss", f"{seek:.6f}", "-i", f"file:{path}", "-vf", f"fps={fps}"),
        *("-frames:v", str(count), "-fs", str(count * frame_bytes)),
        *("-pix_fmt", "rgb24", "-c:v", "ppm", "-f", "image2pipe", "-"),
    ]
    with reading(path):
        try:
            done = subprocess.run(command, capture_output=True, timeout=_DECODING_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise ValueError(f"decoding took over {_DECODING_SECONDS} s") from error
        if done.returncode:
            check_is_no_pointer(path)
            raise ValueError(first_line(ValueError(done.stderr.decode(errors="replace"))))
    if done.stdout and not done.stdout.startswith(header.tobytes()):
        found = b" by ".join(done.stdout[:32].split()[2:0:-1]).decode()
        raise InputError(
            f"{path} has frames of {found} pixels, and meta/info.json says {size[0]} by "
            f"{size[1]}. Mend meta/info.json."
        )
    if len(done.stdout) != count * frame_bytes:
        raise InputError(
            f"{path} has {len(done.stdout) // frame_bytes:,} frames from second "
            f"{start_seconds:.2f}, and the episode has {count:,} rows. Copy the dataset again, or "
            "leave this camera out of prior_observation_keys."
        )
    frames = np.frombuffer(done.stdout, np.uint8).reshape(count, frame_bytes)
    return frames[:, len(header) :].reshape(count, *size, 3)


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
