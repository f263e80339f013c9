"""Takes apart arrays that have an axis of environments or of episodes beside that of steps.

Stable-Baselines3, CleanRL, Isaac Lab and ManiSkill put the steps first. TorchRL and arrays of whole
episodes put them second.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from acme_explore.data import limits
from acme_explore.data.episode import entries_of, is_numeric
from acme_explore.data.formats import fields
from acme_explore.data.formats.fields import Arrays, Deferred, rows_of
from acme_explore.errors import InputError

_SAMPLE_BYTES = 64 * 2**20
_HOW_TO_JOIN = (
    "Add `next_observations`, or store each environment's rows end to end, with `timeouts` true "
    "on its last."
)


class Batch(NamedTuple):
    """Arrays whose first two axes have the lengths `shape`.

    Attributes:
      step_axis: Which of the two counts steps.
      is_by_episode: Whether the other counts whole episodes, and not environments that are reset.
    """

    shape: tuple[int, ...]
    step_axis: int
    is_by_episode: bool

    @property
    def size(self) -> int:
        return self.shape[1 - self.step_axis]

    def members(self, stored: Arrays, name: str) -> Iterator[dict[str, Any]]:
        """Yields the arrays of each environment or episode, without those that lack its axis."""
        axis = 1 - self.step_axis
        arrays = {p: a for p, a in stored.items() if a.shape[axis : axis + 1] == (self.size,)}
        size_bytes = limits.declared_bytes(arrays.values())
        if axis and self.size == 1:
            yield {path: _only_environment(array) for path, array in arrays.items()}
            return
        if axis:  # One environment's rows lie all over the file.
            limits.check_memory(size_bytes, name, "Store each environment's rows end to end.")
            arrays = {path: np.asarray(a[:]).swapaxes(0, 1) for path, a in arrays.items()}
        else:
            limits.check_episode_size(size_bytes // self.size, name)
        for index in range(self.size):
            yield {path: array[index : index + 1][0] for path, array in arrays.items()}

    def logs(self, stored: Arrays, name: str) -> Iterator[dict[str, Any]]:
        """Yields each environment's rows. One observation more makes `next_observations`."""
        steps = self.shape[self.step_axis]
        for arrays in self.members(stored, name):
            seen = fields.names_for(arrays, "observation")
            if all(arrays[path].shape[0] == steps + 1 for path in seen):
                for path, array in fields.by_field({p: arrays.pop(p) for p in seen}).items():
                    arrays |= {
                        path: rows_of(array, 0, steps),
                        f"next_{path}": rows_of(array, 1, steps),
                    }
            yield arrays


def _only_environment(array: Any) -> Deferred:
    shape = array.shape[0], *array.shape[2:]
    return Deferred(shape, array.dtype, lambda start, stop: array[start:stop][:, 0])


def find_batch(stored: Arrays, name: str) -> Batch | None:
    """Returns how arrays are batched, or None if they have a row for each step."""
    if (shape := _batch_shape(stored)) is None:
        return None
    seen = stored[fields.names_for(stored, "observation")[0]].shape
    if shape[1] == seen[1] == 1:
        return Batch(shape, 0, False)
    sample = _sample(stored)
    flags = _flags(stored, shape)
    # A flag may stay on from a success to the episode's end.
    is_by_episode = flags is None or not (flags[:, :-1] & ~flags[:, 1:]).any()
    axis = _stated_axis(shape, seen, sample, flags)
    if axis is None:
        is_ordered = [_is_ordered(sample, axis) for axis in (0, 1)]
        if is_ordered[0] != is_ordered[1]:
            axis = is_ordered.index(True)
        elif is_by_episode:
            axis = 1
        else:
            raise InputError(
                f"{name} has flags of shape {shape}, and does not show which axis counts steps and "
                f"which environments. {_HOW_TO_JOIN}"
            )
    return Batch(shape, axis, is_by_episode and axis == 1)


def _batch_shape(stored: Arrays) -> tuple[int, ...] | None:
    """Returns the two axes that every field starts with. Observations may have a step more."""
    shapes = {path: array.shape for path, array in stored.items() if fields.field_of(path)}
    scalars = [shapes[path] for path in shapes if fields.field_of(path) in fields.SCALARS]
    seen = [shapes[path] for path in fields.names_for(stored, "observation")]
    vectors = [shapes[path] for path in fields.names_for(stored, "action")] or seen
    if not seen or any(math.prod(shape[2:]) != 1 for shape in scalars):
        return None
    is_camera = vectors is seen and stored[fields.names_for(stored, "observation")[0]].dtype == "u1"
    if not scalars and len(vectors[0]) < (5 if is_camera else 3):
        return None
    shape = (vectors if "action" in map(fields.field_of, stored) else scalars or seen)[0][:2]
    if len(shape) < 2 or 0 in shape:
        return None
    is_one_step = vectors is not seen and len(vectors[0]) > 2 and seen[0][:2] == (shape[0], 2)
    if shape[1] == 1 and not is_one_step:
        # Rewards of shape (steps, 1) are usual without such an axis too.
        has_axis = scalars and all(len(each) > 2 for each in seen)
        return shape if has_axis and {each[1:2] for each in shapes.values()} == {(1,)} else None
    fitting = shape, (shape[0] + 1, shape[1]), (shape[0], shape[1] + 1)
    return shape if all(each[:2] in fitting for each in shapes.values()) else None


def _sample(stored: Arrays) -> dict[str, np.ndarray]:
    """Returns the first rows of the observations, and of the next ones."""
    paths = fields.names_for(stored, "observation") + fields.names_for(stored, "next_observation")
    arrays = {path: stored[path] for path in paths if is_numeric(stored[path])}
    row_bytes = limits.declared_bytes(arrays.values()) // stored[paths[0]].shape[0]
    rows = max(2, _SAMPLE_BYTES // max(1, row_bytes))
    return fields.by_field({path: np.asarray(array[:rows]) for path, array in arrays.items()})


def _flags(stored: Arrays, shape: tuple[int, ...]) -> np.ndarray | None:
    """Returns which steps a flag marks as ends, if there are flags."""
    flags = [
        np.nan_to_num(array[:]).reshape(shape) != 0
        for path, array in stored.items()
        if fields.field_of(path) in fields.END_FLAGS and array.shape[:2] == shape
    ]
    if fields.names_for(stored, "episode_start") and flags:
        starts = np.any(flags, axis=0)
        starts[:, 0] &= not starts[:, 0].all()  # Every whole episode has this one.
        return starts
    return np.any(flags, axis=0) if flags else None


def _stated_axis(
    shape: tuple[int, ...],
    seen: tuple[int, ...],
    sample: dict[str, np.ndarray],
    flags: np.ndarray | None,
) -> int | None:
    """Returns the axis of steps, if the shapes, the next observations or the flags prove it."""
    if seen[:2] != shape or shape[0] == 1:
        return int(seen[0] == shape[0])
    now, following = (entries_of(sample, name) for name in ("observation", "next_observation"))
    if following and {k: a.shape for k, a in following.items()} == {
        k: a.shape for k, a in now.items()
    }:
        shares = [_share_that_follows(now, following, axis) for axis in (0, 1)]
        if shares[0] != shares[1]:
            return int(np.argmax(shares))
    if flags is not None:
        # Environments can all end in one step. None ends in every step.
        all_end = flags.all(axis=1).any(), flags.all(axis=0).any()
        if all_end[0] != all_end[1]:
            return int(all_end[1])
    return None


def _share_that_follows(
    now: dict[str, np.ndarray], following: dict[str, np.ndarray], axis: int
) -> float:
    differs = []
    for key, array in now.items():
        before, after = following[key].swapaxes(0, axis)[:-1], array.swapaxes(0, axis)[1:]
        differs.append(fields.differs(*(a.reshape(-1, *a.shape[2:]) for a in (before, after))))
    return 1 - float(np.any(differs, axis=0).mean())


def _is_ordered(sample: dict[str, np.ndarray], axis: int) -> bool:
    """Returns whether neighbours on an axis are far more alike than others, as only steps are."""
    near = far = 0.0
    for array in entries_of(sample, "observation").values():
        with np.errstate(all="ignore"):
            values = np.nan_to_num(array.swapaxes(0, axis).astype(np.float32), posinf=0, neginf=0)
            near += np.abs(values[1:] - values[:-1]).mean()
            lags = range(1, len(values), max(1, len(values) // 8))
            far += max(np.abs(values[lag:] - values[:-lag]).mean() for lag in lags)
    return bool(near < far / 2)
