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
        if isinstance(value, np.ndarray) and value.dtype == object:
            value = value.tolist()
        if is_sequence(value) and len(value) and all(isinstance(v, Mapping) for v in value):
            keys = dict.fromkeys(key for step in value for key in step)
            value = {key: [step.get(key) for step in value] for key in keys}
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
