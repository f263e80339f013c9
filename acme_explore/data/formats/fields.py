"""What all formats share: the spellings of fields, their checks, their types and unread arrays."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from acme_explore.data.episode import entries_of, is_numeric, is_success_flag, root
from acme_explore.errors import InputError

# Arrays here need only a shape, a dtype and slices, so that files are checked before they are read.
Arrays = Mapping[str, Any]
T = TypeVar("T")

_SPELLINGS = {
    "observation": ("observations", "obs"),
    "next_observation": ("next_observations", "next_obs", "obs_next"),
    "action": ("actions", "acts", "acs", "act"),
    "reward": ("rewards", "rews", "rew"),
    "discount": (),
    "masks": (),
    "terminal": ("terminals", "terminations", "terminated"),
    "timeout": ("timeouts", "truncations", "truncated", "time_outs"),
    "done": ("dones",),
    "episode_end": ("episode_terminals", "is_last"),
    "episode_start": ("episode_starts", "is_first"),
}
_FIELD_OF = {name: field for field, names in _SPELLINGS.items() for name in (field, *names)}
TASK_ENDS = ("terminal", "timeout", "done")
END_FLAGS = (*TASK_ENDS, "episode_end", "episode_start")
SCALARS = ("reward", "discount", *END_FLAGS)
_SUCCESSOR_TOLERANCE = 1e-6

# The last observation of an episode, which an environment that resets itself reports apart.
FINAL = "final_observation"
_FINAL = re.compile(r"((infos?|extras)/)?(final|terminal)_(obs|observations?)(?=/|$)")
# Entries of a step's info that change what its row means.
GYM_TIME_LIMIT = "TimeLimit.truncated"
ISAAC_TIME_LIMIT = "time_outs"
INTERVENTION_FLAG = "is_intervention"
OPERATORS_ACTIONS = ("intervene_action", "teleop_action", "action_intervention")
_TELLING_INFOS = (GYM_TIME_LIMIT, ISAAC_TIME_LIMIT, INTERVENTION_FLAG, *OPERATORS_ACTIONS)


class UnknownLayout(InputError):
    """The data may be whole, and in a layout that no reader here knows."""


def field_of(path: str) -> str | None:
    """Returns the field that a stored path spells, or None for a path such as `infos/qpos`."""
    return _FIELD_OF.get(root(path))


@functools.lru_cache(4096)
def is_info(path: str, names: tuple[str, ...]) -> bool:
    """Returns whether a path is one of `names`, at any depth of an info but not of a field."""
    return not field_of(path) and any(f"/{path}".endswith((f"/{n}", f".{n}")) for n in names)


def is_telling(path: str) -> bool:
    """Returns whether an array that is no field changes what the fields mean, so is always read."""
    return bool(_FINAL.match(path)) or is_info(path, _TELLING_INFOS)


def respelled(arrays: Mapping[str, T]) -> dict[str, T]:
    """Renames the final observation to `FINAL`, and TorchRL's `next/reward` and so on to fields.

    TorchRL's flags outside `next` are about the row's own observation, and are dropped.
    """
    renamed, outcomes = {}, {}
    for path, array in arrays.items():
        field = field_of(path[5:]) if path.startswith(("next/", "next.")) else None
        if field == "observation" or field in SCALARS:
            (inner,) = by_field({path[5:]: array})
            outcomes[f"next_{inner}" if field == "observation" else inner] = array
        else:
            final = _FINAL.match(path)
            renamed[FINAL + path[final.end() :] if final else path] = array
    replaced = set(map(field_of, outcomes))
    replaced |= set(TASK_ENDS) if replaced & set(TASK_ENDS) else set()
    return {
        path: array
        for path, array in renamed.items()
        if field_of(path) not in replaced
        if not (is_success_flag(path) and f"next/{path}" in renamed)
    } | outcomes


def names_for(arrays: Arrays, field: str) -> list[str]:
    """Returns the stored paths that belong to a field."""
    return [path for path in arrays if field_of(path) == field]


def by_field(arrays: Mapping[str, T]) -> dict[str, T]:
    """Renames `observations/state` to `observation/state`, and so on."""
    return {
        (field_of(path) or root(path)) + path.removeprefix(root(path)): array
        for path, array in arrays.items()
    }


def check_fields(arrays: Arrays, where: object) -> None:
    """Refuses fields that are missing, ambiguous, or not a row per step."""
    if not names_for(arrays, "observation"):
        found = ", ".join(list(dict.fromkeys(map(root, arrays)))[:8]) or "nothing"
        raise UnknownLayout(
            f"{where} has no `observations`, only {found}. Store them by that name."
        )
    for name in _SPELLINGS:
        spellings = sorted(set(map(root, names_for(arrays, name))))
        if len(spellings) > 1:
            raise InputError(f"{where} has both `{'` and `'.join(spellings)}`. Keep one of them.")
    for path, array in arrays.items():
        field = field_of(path)
        may_be_text = field is None or (field not in SCALARS and "/" in path)
        if field and not (array.shape and (may_be_text or is_numeric(array))):
            raise InputError(f"{where}: `{path}` must be an array of numbers, a row per step.")
        if field in SCALARS and ("/" in path or np.prod(array.shape[1:]) != 1):
            raise InputError(
                f"{where}: `{path}` has shape {array.shape}. Store one number per step in "
                f"`{root(path)}`."
            )
    if "is_terminal" in arrays:
        raise InputError(
            f"{where} has `is_terminal`, which in RLDS and Dreamer comes one step after the action "
            "that ended the task. Store `terminals`, true on that action's own row. That row must "
            "hold the observation before the action, and the reward after it."
        )
    _check_successors(by_field(arrays), where)


def _check_successors(arrays: Arrays, where: object) -> None:
    shapes, next_shapes = (
        {key: array.shape[1:] for key, array in entries_of(arrays, name).items()}
        for name in ("observation", "next_observation")
    )
    if next_shapes and next_shapes != shapes:
        found, expected = (each.get("", each) for each in (next_shapes, shapes))
        raise InputError(
            f"{where}: a row of `next_observations` has shape {found}, and a row of "
            f"`observations` {expected}. Store them alike."
        )


def check_regular(irregular: Iterable[str], where: object, advice: str = "") -> None:
    """Refuses a field among the paths of values that form no array."""
    for path in filter(field_of, irregular):
        raise InputError(
            f"{where}: `{path}` must hold numbers, with one shape in every step.{advice}"
        )


def mismatch(where: object, arrays: Arrays, path: str, other: str) -> InputError:
    return InputError(
        f"{where}: `{path}` has shape {arrays[path].shape}, which does not go with `{other}` of "
        f"shape {arrays[other].shape}. Store one row per step in each."
    )


def is_storable(array: Any) -> bool:
    """Returns whether an array holds numbers or text. Object arrays that get here hold text."""
    return array.dtype.kind in "biufSUO"


def stored_dtype(dtype: np.dtype) -> np.dtype:
    """Returns the type that episodes hold: numbers in native order, and text as bytes objects."""
    if dtype.kind not in "biuf":
        return np.dtype(object)
    return np.dtype(f"{dtype.kind}{min(dtype.itemsize, 8)}")


def loaded(path: str, array: np.ndarray, where: object) -> np.ndarray:
    """Returns stored rows in the types that episodes use, with flags as booleans."""
    if array.dtype.kind == "U":
        array = np.char.encode(array, "utf-8", "replace")
    array = array.astype(stored_dtype(array.dtype), copy=False)
    field = field_of(path)
    if field in END_FLAGS and not np.isfinite(array).all():
        raise InputError(f"{where}: `{path}` holds NaN. Store flags as true and false, or 1 and 0.")
    if field in END_FLAGS:
        return array.reshape(-1) != 0
    return array.reshape(-1) if field in SCALARS else array


def differs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns [N] flags for the rows of two arrays that differ by more than rounding."""
    if first.dtype.kind == second.dtype.kind == "f":
        coarser = min(first.dtype, second.dtype, key=lambda dtype: dtype.itemsize)
        first, second = first.astype(coarser), second.astype(coarser)
        unequal = ~np.isclose(first, second, rtol=0, atol=_SUCCESSOR_TOLERANCE, equal_nan=True)
    else:
        unequal = first != second
    return unequal.any(axis=tuple(range(1, unequal.ndim)))


def successor_jumps(rows: Mapping[str, np.ndarray]) -> np.ndarray:
    """Returns [N - 1] flags for the rows whose `next_observation` is not the next row's."""
    observations = entries_of(rows, "observation")
    jumps = np.zeros(len(next(iter(observations.values()))) - 1, bool)
    for key, successors in entries_of(rows, "next_observation").items():
        jumps |= differs(successors[: len(jumps)], observations[key][1:])
    return jumps


@dataclasses.dataclass(frozen=True)
class Deferred:
    """An array that calls `read(start, stop)` for its rows when it is sliced."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[int, int], np.ndarray]

    def __getitem__(self, rows: Any) -> np.ndarray:
        start, stop, _ = (slice(None) if rows is ... else rows).indices(self.shape[0])
        return self.read(start, stop)


def rows_of(array: Any, first: int, count: int) -> Deferred:
    """Returns `count` rows of an array from row `first`, unread."""
    return Deferred(
        (count, *array.shape[1:]),
        array.dtype,
        lambda start, stop: array[first + start : first + stop],
    )
