"""`CameraAdapter`: finds the environment's cameras in the data, and has their frames encoded."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from acme_explore.data.episode import entries_of
from acme_explore.data.source import Source, Video
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.specs.cameras import STORED_FEATURES, View, frame_size, matching, own_words
from acme_explore.specs.task_spec import choose_keys

Entries = Mapping[str, np.ndarray]
_LEROBOT_STATE = "state"
_SHAPE_TOLERANCE = 0.03


class Frames(NamedTuple):
    """One camera's frames of an episode, which are read only as they are needed."""

    camera: int
    column: np.ndarray
    video: Video | None
    view: View
    side: int

    def small(self, steps: slice = slice(None)) -> Iterator[np.ndarray]:
        column = self.column[steps]
        frames = self.video.frames(column) if self.video else column
        return (self.view.small(frame, self.side) for frame in frames)


# Returns the [T + 1, features] features of the frames.
Encode = Callable[[Frames], np.ndarray]


def stored_entries(
    task: Task, observations: np.ndarray, frames: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Returns a run's [N, size] observations by entry, with any frames that it has kept."""
    spec = task.spec
    assert spec.cameras
    parts = np.split(observations, np.cumsum(spec.entry_sizes), axis=1)
    entries = dict(zip(spec.observation_keys or [""], parts, strict=False))
    for index, key in enumerate(spec.cameras.keys):
        entries[_features_key(task, key)] = entries.pop(key)
        if frames is not None:
            entries[key or "image"] = frames[:, index]
    return entries


def _features_key(task: Task, camera: str) -> str:
    """Features mean something only to a task with the same reduction, so the key names that."""
    digest = task.reduction.digest if task.reduction else "unfitted"
    return f"{STORED_FEATURES}{digest}/{camera or 'image'}"


class CameraAdapter:
    """Puts each camera's features among the other values of the observations.

    Args:
      stored: The stored key of each of the data's entries, by its key after `prior_rename`.
      first: The entries of an episode, by their stored keys.
      wanted: The setting `prior_observation_keys`.
      keys: The environment's entries that are read.
      encode: Without it the features are zeros, and no frame is read.

    Attributes:
      state_task: The task without its cameras, to which the other entries are adapted.
      state_keys: The data's entries for that task.
      used: The stored keys of the cameras that must be read.
    """

    def __init__(
        self,
        source: Source,
        task: Task,
        stored: Mapping[str, str],
        first: Entries,
        *,
        wanted: Sequence[str] | None,
        keys: Sequence[str],
        encode: Encode | None,
    ) -> None:
        assert task.spec.cameras
        self._name, self._task, self._spec = source.name, task, task.spec.cameras
        self._keys, self._encode = keys, encode
        self._videos = entries_of(source.videos, "observation")
        self.warnings: list[str] = []
        sizes = {key: self._size_of(old, first[old]) for key, old in stored.items()}
        chosen = choose_keys(list(stored), wanted, where=source.name)
        cameras = [key for key in chosen if sizes[key]]

        self._encoded = {
            key: stored[own]
            for key in self._spec.keys
            if (own := _features_key(task, key)) in stored
        }
        # A run has cropped the frames that it keeps beside their features.
        is_cropped = any(key.startswith(STORED_FEATURES) for key in stored)
        self._cameras: dict[str, tuple[str, View]] = {}
        if not self._encoded:
            found = self._match(cameras, is_listed=bool(wanted), has_features=is_cropped)
            for view, key in zip(self._spec.views, found, strict=True):
                size = sizes[key]
                assert size
                if is_cropped:
                    view = View(view.key, size, (0, 0, *size))
                self._check_shape(view, key, size)
                self._cameras[view.key] = stored[key], view
        self.used = [*self._encoded.values()]
        self.used += [key for key, _ in self._cameras.values()] if encode else []

        spec = task.spec.without_cameras()
        self.state_task = dataclasses.replace(task, spec=spec)
        others = [key for key in chosen if not (sizes[key] or key.startswith(STORED_FEATURES))]
        needed = [key for key in keys if key not in self._spec.keys]
        self.state_keys = others if wanted else _state_keys(needed, others)

    def __call__(self, stored: Entries, state: np.ndarray) -> np.ndarray:
        """Returns [T + 1, size] observations, from an episode's entries and its flat `state`."""
        spec = self._task.spec
        sizes = dict(zip(spec.observation_keys or [""], spec.entry_sizes, strict=True))
        needed = [key for key in self._keys if key not in self._spec.keys]
        if state.shape[1] != (size := sum(sizes[key] for key in needed)):
            raise InputError(
                f"{self._name} does not fit the environment. Beside its cameras it has "
                f"{state.shape[1]} observation values ({', '.join(self.state_keys) or 'none'}), "
                f"and {self._task.settings.env} has {size} ({', '.join(needed) or 'none'}). Use "
                "data from this environment, or set observation_keys or prior_observation_keys."
            )
        split = np.split(state, np.cumsum([sizes[key] for key in needed], dtype=int), axis=1)
        parts = dict(zip(needed, split, strict=False))
        parts |= {key: stored[own] for key, own in self._encoded.items()}
        for index, (key, (own, view)) in enumerate(self._cameras.items()):
            parts[key] = np.zeros((len(state), self._spec.features))
            if self._encode:
                frames = Frames(index, stored[own], self._videos.get(own), view, self._spec.side)
                parts[key] = self._encode(frames)
        return np.concatenate([parts[key] for key in self._keys], axis=1, dtype=np.float32)

    def _size_of(self, key: str, column: np.ndarray) -> tuple[int, int] | None:
        video = self._videos.get(key)
        return video.size if video else frame_size(column.dtype, column.shape[1:])

    def _match(self, found: list[str], *, is_listed: bool, has_features: bool) -> list[str]:
        """Returns the data's key for each of the environment's cameras."""
        keys = self._spec.keys
        matches = [matching(key, found) for key in keys]
        if len({each[0] for each in matches if len(each) == 1}) == len(keys):
            return [each[0] for each in matches]
        is_unnamed = len(found) == 1 and not (own_words(found[0]) and own_words(keys[0]))
        if len(found) == len(keys) and (is_listed or is_unnamed):
            return found
        if has_features and not found:
            raise InputError(
                f"{self._name} holds another run's features, and no frames. Name that run in "
                "from_run, or train it with keep_frames=true."
            )
        listed = ", ".join(key or "one image" for key in found) or "none, as uint8 images"
        fix = (
            "Rename them, as in prior_rename={images/laptop: front}, or leave" if found else "Leave"
        )
        raise InputError(
            f"The cameras of {self._task.settings.env} are {', '.join(keys) or 'one image'}, and "
            f"{self._name} has {listed}. {fix} cameras out with observation_keys."
        )

    def _check_shape(self, view: View, key: str, size: tuple[int, int]) -> None:
        if abs(size[0] * view.size[1] / (size[1] * view.size[0]) - 1) <= _SHAPE_TOLERANCE:
            return
        found = (
            f"`{key or 'observation'}` is {size[0]} by {size[1]} pixels in the data and "
            f"{view.size[0]} by {view.size[1]} in {self._task.settings.env}"
        )
        if view.is_cropped:
            raise InputError(
                f"{self._name}: {found}, so image_crop would take another part of each. If the "
                "data is cropped already, crop the environment's frames in a wrapper instead."
            )
        self.warnings.append(
            f"{found}. Both are stretched to a square, so they must show the same."
        )


def _state_keys(needed: Sequence[str], available: Sequence[str]) -> list[str]:
    """Returns the data's entries for the environment's. LeRobot joins a robot's own in `state`."""
    by_path = {key.replace(".", "/"): key for key in available}
    paths = (key.removeprefix("observation.").replace(".", "/") for key in needed)
    others = _LEROBOT_STATE if _LEROBOT_STATE in available else None
    found = (
        key if key in available else by_path.get(path, others or key)
        for key, path in zip(needed, paths, strict=True)
    )
    return list(dict.fromkeys(found))
