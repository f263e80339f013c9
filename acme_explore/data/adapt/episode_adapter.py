"""`EpisodeAdapter`: applies the `prior_*` settings for stored observations and actions."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acme_explore.config.settings import Frame, PriorSettings
from acme_explore.data.adapt.cameras import CameraAdapter, Encode
from acme_explore.data.adapt.order import Layout, Order, flattened_keys, in_order, is_tuple
from acme_explore.data.episode import (
    LABELS,
    RECORDED_IN,
    Episode,
    entries_of,
    is_numeric,
    root,
    text,
    under,
)
from acme_explore.data.source import Source
from acme_explore.envs.task import Task
from acme_explore.envs.tasks import point_maze
from acme_explore.errors import InputError, NonFiniteError
from acme_explore.specs.task_spec import choose_keys, flatten_observation, is_image

Entries = Mapping[str, np.ndarray]
# The entries that by convention hold the whole state, if the environment observes one array.
_STATE_KEYS = ("state_observation", "observation")


class EpisodeAdapter:
    """Renames, selects and flattens an episode's entries, and changes their coordinate frame.

    With `for_training`, the result has only flat observations, flat actions and labels. Of the
    task's entries, it then reads only the `read_keys`, if there are any.

    Attributes:
      cameras: For training on a task with cameras, what has `encode` turn them into features. The
        settings and the other attributes are then about the rest of the observation.
      observation_keys: The selected entries of the observations, under their new names.
      unused: The paths of the stored columns that are dropped, which a reader may skip.
      is_own_recording: Whether the stored episodes carry `recorded_in`.
      orders: What puts the `observation`, and the `action` if there is one, in the task's order.
    """

    def __init__(
        self,
        source: Source,
        settings: PriorSettings,
        task: Task | None,
        *,
        for_training: bool,
        read_keys: Sequence[str] = (),
        encode: Encode | None = None,
    ) -> None:
        first = next(source.with_blank_cameras().episodes())
        self.is_own_recording = RECORDED_IN in first.metadata
        if (
            for_training
            and task
            and task.spec.cameras
            and (settings.prior_region or settings.prior_direction)
        ):
            raise InputError(
                "prior_region and prior_direction need positions, and a camera's features are "
                "none. Set them to null."
            )
        self._pixel_task = task if for_training and task and task.spec.pixels else None
        needs_positions = settings.prior_frame or settings.prior_region or settings.prior_direction
        if self._pixel_task and needs_positions:
            raise InputError(
                "prior_frame, prior_region and prior_direction need positions, and pixels=true has "
                "none. Set them to null."
            )
        if source.format == "generated":  # Generated data already matches the task.
            kept = {key: getattr(settings, key) for key in ("prior_rewards", "prior_actions")}
            settings = PriorSettings(**kept)
        self._name, self._settings, self._task = source.name, settings, task
        self._source, self._read_keys, self._frame = source, read_keys, self._find_frame()
        flatten = for_training or settings.prior_flatten
        self._flat_observations = flatten or _changes_observations(self._frame)
        self._flat_actions = flatten or bool(self._frame.action_matrix)
        self._flat_actions |= settings.prior_action_range is not None

        stored = entries_of(first.columns, "observation")
        self._stored_key = self._stored_keys_by_name(list(stored))
        observations = {new: stored[old] for new, old in self._stored_key.items()}
        self.cameras = None
        if for_training and task and task.spec.cameras:
            self.cameras = CameraAdapter(
                source,
                task,
                self._stored_key,
                stored,
                wanted=settings.prior_observation_keys,
                keys=read_keys or task.spec.observation_keys or [""],
                encode=encode,
            )
            self._task = task = self.cameras.state_task
        self.observation_keys = self._observation_keys(observations)
        actions = entries_of(first.columns, "action")
        self._action_keys = self._choose_actions(actions)
        names = entries_of(source.value_names, "observation")
        layout = Layout.of_entries(
            {key: observations[key] for key in self.observation_keys},
            {new: names[old] for new, old in self._stored_key.items() if old in names},
            bool(self.is_own_recording or settings.prior_observation_keys),
        )
        self.orders = {"observation": Order("observation", layout)}
        if chosen := {key: actions[key] for key in self._action_keys}:
            layout = Layout.of_entries(chosen, entries_of(source.value_names, "action"), True)
            self.orders["action"] = Order("action", layout)
        # A matrix puts the values in the environment's order, whatever the stored one is.
        is_matched = self._flat_observations and self.observation_keys
        if task and is_matched and not self._frame.observation_matrix:
            self.orders["observation"].match(task, may_lack_entries=bool(read_keys))
        is_continuous = chosen and self._flat_actions and not (task and task.spec.choices)
        if task and is_continuous and not self._frame.action_matrix:
            self.orders["action"].match(task)

        stored_keys = [self._stored_key[key] for key in self.observation_keys]
        stored_keys += self.cameras.used if self.cameras else []
        used = {
            *under("observation", dict.fromkeys(stored_keys)),
            *under("action", dict.fromkeys(self._action_keys)),
            *(LABELS if settings.prior_rewards else ()),
        }
        self.unused = {
            path
            for path in first.columns.keys() - used
            if for_training or root(path) in ("observation", "action", *LABELS)
        }

    @property
    def value_names(self) -> dict[str, Sequence[str]]:
        """The names that the source gives to values, by their paths in the adapted episodes."""
        is_flat = {"observation": self._flat_observations, "action": self._flat_actions}
        matrices = {"observation": self._frame.observation_matrix}
        matrices["action"] = self._frame.action_matrix
        found: dict[str, Sequence[str]] = {}
        for field, order in self.orders.items():
            if not is_flat[field]:
                found |= under(field, order.layout.names)
            elif order.layout.names and not matrices[field]:
                found[field] = order.layout.joined_names()
        return found

    def stated(self) -> dict[str, Any]:
        """Returns `Source.stated` for a copy of the adapted episodes."""
        names = {path: tuple(each) for path, each in self.value_names.items()}
        return dataclasses.replace(self._source, value_names=names).stated()

    def __call__(self, episode: Episode, index: int) -> Episode:
        """Returns the adapted episode. `index` is the episode's number in its source."""
        stored = entries_of(episode.columns, "observation")
        observations = {key: stored[self._stored_key[key]] for key in self.observation_keys}
        observations = self.orders["observation"](observations)
        stored = entries_of(episode.columns, "action")
        actions = self.orders["action"](stored) if self._action_keys else {}
        if self._pixel_task:
            observations = {"": self._as_frames(observations, self._pixel_task)}
        elif self.cameras:
            state = flattened(observations) if observations else np.zeros((episode.steps, 0))
            entries = entries_of(episode.columns, "observation")
            observations = {"": self.cameras(entries, self._observation_in_frame(state))}
        elif self._flat_observations:
            observations = {"": self._observation_in_frame(flattened(observations))}
        if self._flat_actions and actions:
            actions = {"": self._action_in_range(flattened(actions))}

        columns = {path: c for path, c in episode.columns.items() if path not in self.unused}
        adapted = episode.with_columns(columns).replacing("observation", observations)
        adapted = adapted.replacing("action", actions)
        if self._task and self._settings.prior_frame == "maze2d":
            # The mark keeps an imported copy from having its frame changed a second time.
            metadata = {RECORDED_IN: text(self._task.settings.env), **episode.metadata}
            return dataclasses.replace(adapted, metadata=metadata)
        return adapted

    def _find_frame(self) -> Frame:
        if self._settings.prior_frame != "maze2d":
            return self._settings.prior_frame or Frame()
        if self._task is None or self._task.maze is None or self._task.maze.in_d4rl_frame:
            raise InputError(
                "prior_frame=maze2d needs a point maze with a goal=[row,column]. Name one, or set "
                "prior_frame=null."
            )
        return Frame() if self.is_own_recording else point_maze.maze2d_frame(self._task.maze)

    def _stored_keys_by_name(self, keys: Sequence[str]) -> dict[str, str]:
        """Returns a map from each entry's key after `prior_rename` to its stored key."""
        new_key = dict(zip(keys, keys, strict=True))
        for old, new in self._settings.prior_rename.items():
            for key in self._choose(keys, [old], "prior_rename"):
                new_key[key] = new + key.removeprefix(old)
        if len(set(new_key.values())) < len(keys) or (keys != [""] and "" in new_key.values()):
            raise InputError(f"prior_rename must leave each entry of {self._name} its own name.")
        return {new: old for old, new in new_key.items()}

    def _observation_keys(self, entries: Entries) -> tuple[str, ...]:
        wanted: Sequence[str] | None = self._settings.prior_observation_keys
        if self.cameras and not (wanted := self.cameras.state_keys):
            return ()
        if wanted is None and self._flat_observations and "" not in entries:
            if task := self._task:
                wanted = self._read_keys or task.spec.observation_keys
                wanted = wanted or flattened_keys(list(entries), task)
            state = [key for key in _STATE_KEYS if key in entries and self._task]
            images = [key for key, c in entries.items() if is_image(c.dtype, c.shape[1:])]
            default_keys = images if self._pixel_task else vector_keys(entries)
            wanted = wanted or state[:1] or default_keys or None
        keys = self._choose(list(entries), wanted, "prior_observation_keys")
        return (
            self._require_numeric(entries, keys, "observation") if self._flat_observations else keys
        )

    def _choose_actions(self, entries: Entries) -> tuple[str, ...]:
        wanted = self._settings.prior_action_keys
        if not (entries and self._settings.prior_actions):
            return ()
        parts = self._task and tuple(key for key, *_ in self._task.spec.action_parts or ())
        if parts and wanted is None and set(parts) <= entries.keys():
            wanted = parts
        keys = self._choose(list(entries), wanted, "prior_action_keys", "action")
        if not self._flat_actions:
            return keys
        if wanted is None and len(keys) > 1 and not is_tuple(keys):
            raise InputError(
                f"{self._name} has dict actions. Set prior_action_keys to some of "
                f"{', '.join(keys)}, in the order in which the environment takes them."
            )
        return self._require_numeric(entries, keys, "action")

    def _choose(
        self,
        keys: Sequence[str],
        wanted: Sequence[str] | None,
        setting: str,
        field: str = "observation",
    ) -> tuple[str, ...]:
        if wanted and list(keys) == [""]:
            raise InputError(
                f"{self._name} has plain array {field}s, with no keys. Remove {setting}."
            )
        if wanted is None:
            return tuple(in_order(keys))
        groups = (choose_keys(keys, [key], where=self._name, what=field) for key in wanted)
        return tuple(key for group in groups for key in in_order(group))

    def _require_numeric(
        self, entries: Entries, keys: tuple[str, ...], field: str
    ) -> tuple[str, ...]:
        for key in keys:
            if not is_numeric(entries[key]):
                fix = f"Set prior_{field}_keys to some of {', '.join(entries)}." if key else ""
                raise InputError(f"{self._name}: `{field}/{key}` holds text, not numbers. {fix}")
        return keys

    def _as_frames(self, entries: Entries, task: Task) -> np.ndarray:
        """Returns encoded pixel frames. The entries are matched to the environment's by order."""
        assert task.spec.pixels
        keys, columns = task.spec.observation_keys or [""], list(entries.values())
        try:
            if len(keys) != len(columns):
                raise ValueError(f"It has {len(columns)} entries, and {len(keys)} are needed.")
            return task.spec.pixels.encode(
                dict(zip(keys, columns, strict=True)), columns[0].shape[:1]
            )
        except (ValueError, NonFiniteError) as error:
            raise InputError(
                f"The observations in {self._name} do not fit {task.settings.env}. {error} Use "
                "data from this environment, or set prior_observation_keys."
            ) from error

    def _observation_in_frame(self, observation: np.ndarray) -> np.ndarray:
        observation = self._multiplied(observation, self._frame.observation_matrix, "observation")
        offset = self._frame.observation_offset
        if offset is None:
            return observation
        if len(offset) != observation.shape[1]:
            raise self._shape_error("prior_frame.observation_offset", "values", observation)
        return (observation + offset).astype(np.float32)

    def _action_in_range(self, action: np.ndarray) -> np.ndarray:
        """Returns [T + 1, size] actions in the new frame, rescaled from `prior_action_range`."""
        action = self._multiplied(action, self._frame.action_matrix, "action")
        if self._settings.prior_action_range is None:
            return action
        low, high = map(np.array, self._settings.prior_action_range)
        if {low.size, high.size} - {1, action.shape[1]}:
            raise self._shape_error("prior_action_range", "values, or one, in each bound", action)
        if not (low < high).all():
            raise InputError("prior_action_range must be [low, high], with low below high.")
        fraction = (action - low) / (high - low)
        spec = self._task.spec if self._task else None
        if spec is None or spec.action_size != action.shape[1]:
            return (2 * fraction - 1).astype(np.float32)
        span = np.subtract(spec.action_high, spec.action_low)
        return (spec.action_low + fraction * span).astype(np.float32)

    def _multiplied(self, values: np.ndarray, matrix: Sequence | None, field: str) -> np.ndarray:
        if matrix is None:
            return values
        if set(map(len, matrix)) != {values.shape[1]}:
            raise self._shape_error(f"prior_frame.{field}_matrix", "values in each row", values)
        return (values @ np.transpose(matrix)).astype(np.float32)

    def _shape_error(self, setting: str, what: str, values: np.ndarray) -> InputError:
        return InputError(
            f"{self._name} does not fit the environment or the settings: for its shape "
            f"{values.shape[1:]}, {setting} needs {values.shape[1]} {what}. Mend it, or set "
            f"{setting.partition('.')[0]}=null."
        )


def vector_keys(entries: Entries) -> list[str]:
    """Returns the sorted keys of the entries that are neither text nor images."""
    return in_order(
        k for k, c in entries.items() if is_numeric(c) and not is_image(c.dtype, c.shape[1:])
    )


def flattened(entries: Entries) -> np.ndarray:
    """Returns [T + 1, size] values: the entries joined in order, as an environment's are."""
    steps = len(next(iter(entries.values())))
    return flatten_observation(entries, list(entries), (steps,))


def state_vectors(episode: Episode) -> np.ndarray:
    """Returns [T + 1, size] values, without images and text. The first two count as x and y."""
    entries = entries_of(episode.columns, "observation")
    vectors = {key: entries[key] for key in vector_keys(entries)}
    return flattened(vectors) if vectors else np.zeros((episode.steps, 0), np.float32)


def _changes_observations(frame: Frame) -> bool:
    return frame.observation_matrix is not None or frame.observation_offset is not None
