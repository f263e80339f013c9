"""Puts the data's entries, axes and values in the environment's order, where both are known."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from acme_explore.envs.task import Task
from acme_explore.specs.task_spec import flatten_observation, is_image

Shape = tuple[int, ...]
Names = Sequence[str]

# A part of a tuple is `3` in d3rlpy's files and in `Declared`, and `_index_3` in Minari's.
_TUPLE_PART = re.compile(r"(?:_index_)?([0-9]{1,9})")
_MAX_CHANNELS = 4
_CHANNELS_LAST, _CHANNELS_FIRST = (1, 2, 0), (2, 0, 1)
_NAMES_SHOWN = 8


def in_order(keys: Iterable[str]) -> list[str]:
    """Returns the keys sorted, with the parts of a tuple by their numbers."""
    return sorted(keys, key=_comparable)


def is_tuple(keys: Sequence[str]) -> bool:
    """Returns whether the keys are the parts of one tuple, whose order is thus known."""
    parents, _, parts = zip(*(key.rpartition("/") for key in keys), strict=True)
    return len(set(parents)) == 1 and all(map(_TUPLE_PART.fullmatch, parts))


def flattened_keys(keys: Sequence[str], task: Task) -> list[str]:
    """Returns the keys of the parts that the environment flattens, if the data has them all."""
    by_name = {_comparable(key): key for key in keys}
    wanted = [_comparable(key) for key, _ in task.declared.flattened]
    return [by_name[key] for key in wanted] if set(wanted) <= by_name.keys() else []


def _comparable(key: str) -> str:
    matches = ((_TUPLE_PART.fullmatch(part), part) for part in key.split("/"))
    return "/".join(match[1].zfill(9) if match else part for match, part in matches)


class Layout(NamedTuple):
    """The entries of an observation or an action, in order. A plain array has the key "".

    Attributes:
      names: The names of the values, for the entries that have them.
      is_order_known: Whether the user or this package chose the order in which they are joined.
      images: The keys of the entries that are images.
    """

    shapes: dict[str, Shape]
    names: Mapping[str, Names]
    is_order_known: bool = True
    images: Sequence[str] = ()

    @classmethod
    def of_entries(
        cls, entries: Mapping[str, np.ndarray], names: Mapping[str, Names], is_order_known: bool
    ) -> "Layout":
        shapes = {key: column.shape[1:] for key, column in entries.items()}
        images = [key for key, column in entries.items() if is_image(column.dtype, shapes[key])]
        names = {key: names[key] for key in entries if key in names}
        return cls(shapes, names, is_order_known or is_tuple(list(entries)), images)

    @classmethod
    def of_task(cls, task: Task, field: str) -> "Layout":
        spec, declared = task.spec, task.declared
        if field == "action":
            return cls({"": spec.action_shape}, {"": declared.action_names})
        keys = spec.observation_keys or [""]
        entries = list(zip(keys, spec.entry_shapes, spec.entry_dtypes, strict=False))
        return cls(
            {key: shape for key, shape, _ in entries},
            declared.observation_names,
            bool(task.settings.observation_keys or task.settings.goal_rollouts),
            [key for key, shape, dtype in entries if is_image(np.dtype(dtype), shape)],
        )

    def joined_names(self) -> list[str]:
        """Returns each value's name, or "". An entry of one value is named by its key."""
        names: list[str] = []
        for key, shape in self.shapes.items():
            size = math.prod(shape)
            names += self.names.get(key) or ([key] if size == 1 else [""] * size)
        return names


class Order:
    """Rearranges the entries of one field. Until `match` is called, it changes nothing.

    Attributes:
      layout: The entries as they come out.
      warnings: What was rearranged, and what may be in another order than the environment's.
      refusals: What is in another order for certain, and cannot be mended.
    """

    def __init__(self, field: str, layout: Layout) -> None:
        self.layout, self._field, self._keys = layout, field, list(layout.shapes)
        self.warnings: list[str] = []
        self.refusals: list[str] = []
        self._axes: dict[str, Shape] = {}
        self._columns: dict[str, list[int]] = {}
        self._joins = self._keeps_bytes = False

    def __call__(self, entries: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Returns [T + 1, ...] entries in the environment's order."""
        result = {key: entries[key] for key in self._keys}
        for key, axes in self._axes.items():
            result[key] = np.transpose(result[key], (0, *(axis + 1 for axis in axes)))
        if self._keeps_bytes:
            result = {key: column.reshape(len(column), -1) for key, column in result.items()}
        if self._joins:
            result = {"": flatten_observation(result, self._keys, result[self._keys[0]].shape[:1])}
        for key, columns in self._columns.items():
            result[key] = result[key].reshape(len(result[key]), -1)[:, columns]
        return result

    @property
    def is_changed(self) -> bool:
        """Whether the values come out otherwise than by joining the sorted entries as they are."""
        is_sorted = self._keys == sorted(self._keys)
        return bool(self._axes or self._columns or self._keeps_bytes or not is_sorted)

    def match(self, task: Task, *, may_lack_entries: bool = False) -> None:
        """Works out how the entries must be rearranged for the task.

        With `may_lack_entries`, one array may stand for some of the environment's entries.
        """
        self._env, wanted = task.settings.env, Layout.of_task(task, self._field)
        parts = wanted.shapes
        if self._field == "observation":
            parts = dict(task.declared.flattened) or parts
            # An image is scaled to [0, 1], unless the environment gives its bytes as a vector.
            is_vector = not (task.spec.pixels or task.spec.observation_keys or wanted.images)
            self._keeps_bytes = bool(self.layout.images and is_vector and 255 in task.declared.high)
        by_key = self._match_keys(parts)
        pairs = by_key or _by_position(self._keys, parts)
        for key, part in pairs.items():
            is_picture = key in self.layout.images or part in wanted.images
            self._match_axes(key, parts[part], is_picture, is_same_entry=bool(by_key))

        if len(self._keys) == len(wanted.shapes):
            entries = by_key if parts is wanted.shapes and by_key else None
            for key, entry in (entries or _by_position(self._keys, wanted.shapes)).items():
                self._match_names(key, self.layout.names.get(key), wanted.names.get(entry))
        elif not (self._match_joined_names(wanted) or by_key or may_lack_entries):
            self._warn_of_sorting(wanted)

    def _match_keys(self, parts: Mapping[str, Shape]) -> dict[str, str]:
        """Orders the entries as the environment's of the same keys, and returns those by key."""
        own = {_comparable(key): key for key in self._keys}
        pairs = {own[_comparable(part)]: part for part in parts if _comparable(part) in own}
        if len(pairs) < len(self._keys) or ("" in pairs and len(parts) > 1):
            return {}
        if list(pairs) != self._keys:
            self._keys = list(pairs)
            self.layout = self.layout._replace(shapes={k: self.layout.shapes[k] for k in pairs})
            self.warnings.append(
                f"The entries are joined in the order of {self._env}: {listed(self._keys)}."
            )
        return pairs

    def _match_axes(self, key: str, wanted: Shape, is_picture: bool, is_same_entry: bool) -> None:
        """A vector stands for any array of its size, and axes of length 1 change no order."""
        shape = self.layout.shapes[key]
        found = f"`{self._path(key)}` has shape {shape} in the data and {wanted} in {self._env}."
        if axes := _moved_channels(shape, wanted, is_picture):
            self._axes[key] = axes
            self.warnings.append(f"{found} Its channels are moved.")
            return
        own, others = ([length for length in each if length != 1] for each in (shape, wanted))
        is_same_size = math.prod(own) == math.prod(others)
        if own == others or (is_same_size and min(len(own), len(others)) < 2):
            return
        if key in self.layout.names and not is_same_size:  # The names may choose some values.
            return
        is_certain = sorted(own) == sorted(others) or (is_same_entry and not is_same_size)
        (self.refusals if is_certain else self.warnings).append(
            f"{found} Both are read row by row, so their values come in different orders. Store "
            "the data with the environment's axes."
        )

    def _match_names(self, key: str, names: Names | None, wanted: Names | None) -> None:
        if not names or not wanted or list(names) == list(wanted):
            return
        is_unique = len(set(names)) == len(names) and len(set(wanted)) == len(wanted)
        if is_unique and set(wanted) <= set(names):
            self._columns[key] = [list(names).index(name) for name in wanted]
            self.layout = self.layout._replace(
                shapes={**self.layout.shapes, key: (len(wanted),)},
                names={**self.layout.names, key: wanted},
            )
            self.warnings.append(
                f"The values of `{self._path(key)}` are taken by name, in the order of "
                f"{self._env}: {listed(wanted)}."
            )
            return
        found = (
            f"The values of `{self._path(key)}` are named {listed(names)}, and those of "
            f"{self._env} {listed(wanted)}."
        )
        if is_misplaced(names, wanted):
            self.refusals.append(
                f"{found} Give the same values the same names, or map them with prior_frame."
            )
        else:
            self.warnings.append(f"{found} They are matched by position.")

    def _match_joined_names(self, wanted: Layout) -> bool:
        """Matches values by name across entries. Returns whether the names settle their order."""
        names, wanted_names = self.layout.joined_names(), wanted.joined_names()
        if "" in (*names, *wanted_names) or not set(names) & set(wanted_names):
            return False
        self._joins, self.layout = True, Layout({"": (len(names),)}, {"": names})
        self._match_names("", names, wanted_names)
        return True

    def _warn_of_sorting(self, wanted: Layout) -> None:
        if len(wanted.shapes) == 1 and not self.layout.is_order_known:
            self.warnings.append(
                f"The data's entries are joined in sorted order ({', '.join(self._keys)}), and "
                f"{self._env} gives one array, whose order may differ. State the order with "
                "prior_observation_keys."
            )
        is_stated = self.layout.is_order_known or wanted.is_order_known
        if len(self._keys) == 1 and len(wanted.shapes) > 1 and not is_stated:
            self.warnings.append(
                f"The entries of {self._env} are joined in sorted order "
                f"({', '.join(wanted.shapes)}), and the data has one array, whose order may "
                "differ: FlattenObservation keeps the order of its Dict. State the data's order "
                "with observation_keys."
            )

    def _path(self, key: str) -> str:
        return f"{self._field}/{key}".rstrip("/")


def is_misplaced(names: Names, others: Names) -> bool:
    """Returns whether two lists of names hold the same name in different places."""
    shared = set(names) & set(others) - {""}
    pairs = zip(names, others, strict=False)
    return any(name != other and name in shared and other for name, other in pairs)


def _by_position(keys: Sequence[str], parts: Mapping[str, Shape]) -> dict[str, str]:
    return dict(zip(keys, parts, strict=True)) if len(keys) == len(parts) else {}


def _moved_channels(shape: Shape, wanted: Shape, is_picture: bool) -> Shape | None:
    """Returns the axes that turn an image with channels first into one with them last, or back."""
    if len(shape) == 4 and shape[0] == 1:  # A stack of one frame.
        axes = _moved_channels(shape[1:], wanted, is_picture)
        return axes and (0, *(axis + 1 for axis in axes))
    wanted = wanted[1:] if len(wanted) == 4 and wanted[0] == 1 else wanted
    if len(shape) != 3 or shape == wanted:
        return None
    for order, channels in (_CHANNELS_LAST, shape[0]), (_CHANNELS_FIRST, shape[2]):
        fits = tuple(shape[axis] for axis in order) == wanted and channels <= _MAX_CHANNELS
        if fits and (is_picture or sorted(shape)[1] > _MAX_CHANNELS):
            return order
    return None


def listed(names: Names) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + f" and {more:,} more" * (more > 0)
