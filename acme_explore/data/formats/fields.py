"""Code that all formats share: the spellings of fields, and the assembly of rows into episodes."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from acme_explore.data.episode import Episode, entries_of, is_numeric, pad_last_step, root
from acme_explore.errors import InputError

# Arrays here need only a shape, a dtype and slices, so that files are checked before they are read.
Arrays = Mapping[str, Any]
T = TypeVar("T")

_SPELLINGS = {
    "observation": ("observations", "obs"),
    "next_observation": ("next_observations", "next_obs"),
    "action": ("actions", "acts", "acs"),
    "reward": ("rewards", "rews"),
    "discount": (),
    "masks": (),
    "terminal": ("terminals", "terminations", "terminated"),
    "timeout": ("timeouts", "truncations", "truncated"),
    "done": ("dones",),
    "episode_end": ("episode_terminals", "is_last"),
    "episode_start": ("episode_starts", "is_first"),
}
_FIELD_OF = {name: field for field, names in _SPELLINGS.items() for name in (field, *names)}
END_FLAGS = ("terminal", "timeout", "done", "episode_end", "episode_start")
_SCALARS = ("reward", "discount", *END_FLAGS)
_SUCCESSOR_TOLERANCE = 1e-6


class UnknownLayout(InputError):
    """The data may be whole, and in a layout that no reader here knows."""


def field_of(path: str) -> str | None:
    """Returns the field that a stored path spells, or None for a path such as `infos/qpos`."""
    return _FIELD_OF.get(root(path))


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
        may_be_text = field is None or (field not in _SCALARS and "/" in path)
        if field and not (array.shape and (may_be_text or is_numeric(array))):
            raise InputError(f"{where}: `{path}` must be an array of numbers, a row per step.")
        if field in _SCALARS and ("/" in path or np.prod(array.shape[1:]) != 1):
            raise InputError(
                f"{where}: `{path}` has shape {array.shape}. Store one number per step in "
                f"`{root(path)}`."
            )
    if "is_terminal" in arrays:
        raise InputError(
            f"{where} has `is_terminal`, which in RLDS comes one step after the action that ended "
            "the task. Store `terminals`, true on that action's own row."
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
    return array.reshape(-1) if field in _SCALARS else array


def successor_jumps(rows: Mapping[str, np.ndarray]) -> np.ndarray:
    """Returns [N - 1] flags for the rows whose `next_observation` is not the next row's."""
    observations = entries_of(rows, "observation")
    jumps = np.zeros(len(next(iter(observations.values()))) - 1, bool)
    for key, successors in entries_of(rows, "next_observation").items():
        stored, following = successors[: len(jumps)], observations[key][1:]
        if stored.dtype.kind == following.dtype.kind == "f":
            coarser = min(stored.dtype, following.dtype, key=lambda dtype: dtype.itemsize)
            stored, following = stored.astype(coarser), following.astype(coarser)
            differs = ~np.isclose(
                stored, following, rtol=0, atol=_SUCCESSOR_TOLERANCE, equal_nan=True
            )
        else:
            differs = stored != following
        jumps |= differs.any(axis=tuple(range(1, differs.ndim)))
    return jumps


def assemble(rows: Mapping[str, np.ndarray], count: int, **details: Any) -> Episode:
    """Returns an episode made from `count` rows, whose arrays are named by field.

    No observation is invented. If the source has no final observation, the episode ends with the
    observation of the last row.
    """
    columns = {path: c for path, c in rows.items() if root(path) not in END_FLAGS}
    masks = columns.get("masks")
    if masks is not None and masks.size == len(masks) and "discount" not in rows:
        # Where SERL and OGBench store `masks`, their other flags say only where episodes end.
        columns["discount"] = columns.pop("masks").reshape(-1).astype(np.float32)
    elif "terminal" in rows or "reward" in rows:
        discount = columns.get("discount", np.ones(count, np.float32))
        columns["discount"] = discount * ~rows.get("terminal", np.zeros(count, bool))
    for path in names_for(rows, "next_observation"):
        observed = path.removeprefix("next_")
        columns[observed] = np.concatenate([columns[observed][:count], columns.pop(path)[-1:]])

    steps = len(next(iter(entries_of(columns, "observation").values())))
    columns = {
        path: pad_last_step(column) if len(column) < steps else column[:steps]
        for path, column in columns.items()
    }
    return Episode(columns, ends_unobserved=steps == count, **details)
