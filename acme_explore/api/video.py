"""Records `eval --video`: through the agent's cameras, from above, or as the task renders."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dm_env
import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageDraw

from acme_explore.envs.chain import SUBTASK
from acme_explore.envs.environment import Environment
from acme_explore.envs.maze import BODY_COLOUR, GOAL_COLOUR, TopView
from acme_explore.envs.task import Task
from acme_explore.envs.task_info import Goal
from acme_explore.errors import InputError
from acme_explore.runtime.acme_compat import Adder
from acme_explore.specs.pixels import PixelSpec
from acme_explore.specs.task_spec import DESIRED
from acme_explore.utils.files import scratch_folder
from acme_explore.utils.installation import require_extra

View = Callable[[np.ndarray], np.ndarray]  # From the agent's observation to an image.
_MAZE_WIDTH = 480
_BODY_RADIUS = 0.14  # In cells.
_MIN_WIDTH = 480
_CAPTION_HEIGHT = 32
_BLOCK = 16  # Video players need a frame's sides to be multiples of this.


@contextlib.contextmanager
def record_video(
    task: Task, video: Path, captions: bool
) -> Iterator[tuple[Environment, "VideoAdder"]]:
    """Yields an environment, and the adder that records it. The file appears only when complete."""
    path = video.expanduser().absolute()
    if path.suffix.lower() != ".mp4":
        raise InputError(f"--video writes an MP4, so its name must end in .mp4, not {path.name}.")
    if path.exists():
        raise InputError(f"{path} already exists. Remove it, or choose another --video.")
    with contextlib.ExitStack() as cleanup:
        environment, view = _environment_and_view(task)
        cleanup.enter_context(environment)
        try:
            partial = cleanup.enter_context(scratch_folder(path)) / "video.mp4"
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        with VideoWriter(partial, environment.frames_per_second) as writer:
            yield environment, VideoAdder(environment, view, writer, captions)
        partial.replace(path)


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


class VideoAdder(Adder):
    """An Acme adder that writes each step as a video frame, in place of adding it to replay."""

    def __init__(
        self, environment: Environment, view: View, writer: VideoWriter, captions: bool
    ) -> None:
        self._environment, self._view = environment, view
        self._writer, self._captions = writer, captions
        self._episode = 0

    def reset(self) -> None:
        self._episode, self._steps, self._return = self._episode + 1, 0, 0.0

    def add_first(self, timestep: dm_env.TimeStep) -> None:
        self.reset()
        self._add_frame(timestep, succeeded=False)

    def add(self, action: np.ndarray, next_timestep: dm_env.TimeStep, extras: Any = None) -> None:
        self._steps += 1
        self._return += next_timestep.reward
        self._add_frame(next_timestep, succeeded=bool(self._environment.success))

    def _add_frame(self, timestep: dm_env.TimeStep, succeeded: bool) -> None:
        caption = f"episode {self._episode}   step {self._steps}   return {self._return:,.1f}"
        if self._environment.task_info.chain:
            caption += f"   {self._environment.info[SUBTASK]}"
        caption += "   success" * succeeded
        self._writer.add(self._view(timestep.observation), caption if self._captions else None)


def _environment_and_view(task: Task) -> tuple[Environment, View]:
    if task.spec.pixels:
        return task.make_environment(), _camera_view(task.spec.pixels)
    if task.spec.cameras:
        seeing = task.make_environment()
        return seeing, lambda observation: np.hstack(list(seeing.small_frames()))
    if task.task_info.goal:
        return task.make_environment(), _maze_view(task, task.task_info.goal)
    kwargs = {**task.settings.env_kwargs, "render_mode": "rgb_array"}
    settings = dataclasses.replace(task.settings, env_kwargs=kwargs)
    try:
        environment = dataclasses.replace(task, settings=settings).make_environment()
        environment.reset()
        if np.shape(environment.render())[2:] != (3,):
            raise ValueError("render() gave no RGB image")
    except Exception as error:
        if "pygame" in str(error):
            require_extra("video", f"A video of {settings.env}")
        raise InputError(
            f"{settings.env} cannot be filmed: {error}\nIt must take render_mode='rgb_array'. For "
            "MuJoCo without a display, set MUJOCO_GL=egl, or osmesa after installing libosmesa6."
        ) from error
    return environment, lambda observation: environment.render()


def _camera_view(pixels: PixelSpec) -> View:
    """Returns a view of each camera's newest frame, side by side."""
    height = max(camera.shape[0] for camera in pixels.cameras)

    def view(observation: np.ndarray) -> np.ndarray:
        images = pixels.images(observation[None, -pixels.frame_bytes :])
        coloured = (
            image[0][..., [0, 1, 2] if image.shape[-1] >= 3 else [0, 0, 0]] for image in images
        )
        return np.hstack([np.pad(c, ((0, height - len(c)), (0, 0), (0, 0))) for c in coloured])

    return view


def _maze_view(task: Task, goal: Goal) -> View:
    """Returns a view of a maze from above, which marks the agent and its goal.

    If the agent does not observe the goal, the mark is at the middle of the goal's possible places.
    """
    maze = goal.maze
    top_view = TopView(maze, -(-_MAZE_WIDTH // maze.shape[1]))
    is_shown = DESIRED in (task.spec.observation_keys or ())
    columns = task.spec.columns([DESIRED], task.settings.env) if is_shown else None

    def view(observation: np.ndarray) -> np.ndarray:
        place = goal.usual_place if columns is None else observation[columns]
        image = top_view.draw(place, goal.radius, GOAL_COLOUR)
        return top_view.draw(observation[:2], _BODY_RADIUS * maze.cell_size, BODY_COLOUR, image)

    return view
