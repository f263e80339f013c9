"""Turns nested lists and dicts, as pickles hold them, into arrays by path."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_explore.data import limits
from acme_explore.data.formats import fields
from acme_explore.data.formats.episodic import Record

_EPISODE_METADATA = ("init_state_dict",)


class Stacker:
    """Collects `arrays` by path, and in `irregular` the paths of values that form no array."""

    def __init__(self, where: str) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.irregular: list[str] = []
        self._where = where
        self._visited = 0

    def add(self, path: str, value: Any) -> None:
        """Adds a value under `path`. A list of dicts, one per step, becomes an array per key."""
        self._visited += 1
        limits.check_nesting(path, self._visited, self._where)
        if _has_objects(value):
            value = value.tolist()
        if isinstance(value, list | tuple) and value and is_sequence(value[0]):
            size = 8 * len(value) * len(value[0])
            limits.check_memory(size, f"{self._where}: `{path}`", "Store it in HDF5.")
        if isinstance(value, list) and (fields.is_telling(path) or "final_info" in path):
            value = _filled([_filled(v.tolist() if _has_objects(v) else v) for v in value])
        if is_sequence(value) and len(value) and all(map(_are_dicts, value)):
            value = list(map(_by_key, value))  # Each step has a dict for each environment.
        if _are_dicts(value):
            value = _by_key(value)
        if isinstance(value, Mapping):
            for key, inner in value.items():
                self.add(f"{path}/{key}", inner)
        elif (array := self._array(path, value)) is not None:
            self.arrays[path] = array
        else:
            self.irregular.append(path)

    def _array(self, path: str, value: Any) -> np.ndarray | None:
        # A pickle can name one list many times over, so measure before stacking.
        shape, inner = [], value
        while isinstance(inner, list | tuple) and inner:
            shape.append(len(inner))
            limits.check_nesting(path + "/0" * len(shape), 0, self._where)
            inner = inner[0]
        size = math.prod(shape) * getattr(inner, "nbytes", 8)
        limits.check_memory(size, f"{self._where}: `{path}`", "Store it in HDF5.")
        try:
            array = np.asarray(value)
        except (ValueError, OverflowError):
            return None
        return array if array.dtype.kind in "biufSU" else None


def is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _has_objects(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _are_dicts(value: Any) -> bool:
    return is_sequence(value) and len(value) > 0 and all(isinstance(v, Mapping) for v in value)


def _by_key(steps: Any) -> dict[Any, list[Any]]:
    keys = dict.fromkeys(key for step in steps for key in step)
    return {key: [step.get(key) for step in steps] for key in keys}


def _filled(steps: Any) -> Any:
    """Puts zeros where a list has None: some of an info is reported only where it applies."""
    if not isinstance(steps, list):
        return steps
    example = next((step for step in steps if step is not None), None)
    if example is None:
        return None
    if isinstance(example, list):
        blank: Any = [_blank(each) for each in example]
    else:
        blank = _blank(example)
    return [blank if step is None else step for step in steps]


def _blank(example: Any) -> Any:
    """Returns None for what is not plainly numbers, whose entries are filled in their turn."""
    if isinstance(example, Mapping):
        return {}
    is_plain = isinstance(example, np.ndarray | np.generic | int | float)
    return np.zeros_like(example) if is_plain else None


def record_of(episode: Any, where: str) -> Record:
    """Makes a record from a dict with a sequence for each field."""
    if not isinstance(episode, Mapping):
        raise fields.UnknownLayout(
            f"{where} is not a dict. Store each episode as one, with `observations` and `actions`."
        )
    steps, metadata = Stacker(where), Stacker(where)
    for key, value in episode.items():
        could_be_steps = is_sequence(value) or isinstance(value, Mapping)
        per_step = fields.field_of(str(key)) or (could_be_steps and key not in _EPISODE_METADATA)
        if value is not None:
            (steps if per_step else metadata).add(str(key), value)
    return Record(steps.arrays, metadata.arrays, steps.irregular + metadata.irregular)
