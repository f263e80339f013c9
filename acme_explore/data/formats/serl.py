"""Reads the pickles of SERL and HIL-SERL: one flat list, with a dict for each transition."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acme_explore.data.episode import GYM_HIL_SUCCESSES
from acme_explore.data.formats import fields
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.python_values import record_of
from acme_explore.data.formats.resets import without_resets
from acme_explore.data.source import Source
from acme_explore.errors import InputError

_FLAG_FIELDS = ("done", "masks", "terminal", "timeout")


def is_transition(item: Any) -> bool:
    """Returns whether a list's item is one step, as opposed to a dict of an episode's arrays."""
    if not isinstance(item, Mapping):
        return False
    if "next_observations" not in item:
        return _is_number(_field(item, "reward")) and _field(item, "next_observation") is not None
    is_one_step = any(_is_number(item.get(key)) for key in ("dones", "masks", "rewards"))
    has_one_action = getattr(item.get("actions"), "ndim", None) == 1
    return is_one_step or (has_one_action and getattr(item.get("masks"), "shape", None) == (1,))


def open_transitions(transitions: Sequence[Any], name: str) -> Source:
    for index, transition in enumerate(transitions):
        if not isinstance(transition, Mapping):
            raise InputError(f"{name}: transition {index} is not a dict. Store each as one.")
    # Other recorders store Gymnasium's flags in the same kind of list.
    field_of = {key: fields.field_of(str(key)) for each in transitions for key in each}
    flag_keys = [key for key, field in field_of.items() if field in _FLAG_FIELDS]
    stopped, ends = ~_flag(transitions, "masks", 1, name), np.zeros(len(transitions), bool)
    for key in (key for key in flag_keys if key != "masks"):
        flagged = _flag(transitions, key, 0, name)
        ends |= flagged
        stopped |= flagged & (field_of[key] == "terminal" and "masks" not in field_of)
    flagged_fields = {field_of[key] for key in flag_keys}
    if flagged_fields == {"done", "timeout"}:  # As Stable-Baselines3 stores them.
        timeouts = (key for key in flag_keys if field_of[key] == "timeout")
        stopped = ends & ~_flag(transitions, next(timeouts), 0, name)
    # HIL-SERL's robots report their time limit as `done`, so `masks` is 0 there too.
    is_untold = flagged_fields == {"done", "masks"} and (stopped == ends).all()
    is_paid = _is_paid(transitions, ends) if is_untold else np.ones_like(ends)
    terminal = stopped & np.array(list(map(_has_succeeded, transitions, is_paid)))
    ends |= stopped
    bounds = sorted({0, *(np.flatnonzero(ends) + 1), len(transitions)})

    def records() -> Iterator[Record]:
        for start, stop in itertools.pairwise(bounds):
            steps = transitions[start:stop]
            keys = dict.fromkeys(key for step in steps for key in step if key not in flag_keys)
            columns = {key: [step.get(key) for step in steps] for key in keys}
            record = record_of(columns, f"{name}, from transition {start}")
            flags = {"terminals": terminal[start:stop], "timeouts": (ends & ~terminal)[start:stop]}
            arrays = _without_stacking_axis(record.arrays)
            yield record._replace(arrays=arrays | flags)

    return without_resets(episodic_source(name, "serl", records))


def _field(transition: Mapping[str, Any], field: str) -> Any:
    return next((v for key, v in transition.items() if fields.field_of(str(key)) == field), None)


def _is_number(value: Any) -> bool:
    is_scalar_array = isinstance(value, np.ndarray) and not value.ndim
    return isinstance(value, int | float | np.number | np.bool_) or is_scalar_array


def _scalar(value: Any) -> float | None:
    """Returns a number, or the one that an array holds. Returns None for anything else."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return value if isinstance(value, int | float) and value == value else None


def _flag(transitions: Sequence[Any], key: str, default: int, name: str) -> np.ndarray:
    values = [_scalar(transition.get(key, default)) for transition in transitions]
    if None in values:
        raise InputError(
            f"{name}: `{key}` of transition {values.index(None)} is not one number. Store it as "
            "true or false, or 1 or 0."
        )
    return np.array([value != 0 for value in values])


def _has_succeeded(transition: Mapping[str, Any], default: bool) -> bool:
    """Returns what the info says, which HIL-SERL's buffers do not keep."""
    infos = transition.get("infos", transition.get("info"))
    infos = infos if isinstance(infos, Mapping) else {}
    told = [_scalar(infos.get(key)) for key in GYM_HIL_SUCCESSES]
    return any(told) or (default and told[0] != 0)


def _is_paid(transitions: Sequence[Any], ends: np.ndarray) -> np.ndarray:
    """Returns which steps have a reward above 0, or beyond those of all steps that end nothing."""
    rewards = np.array([_scalar(_field(each, "reward")) for each in transitions], float)
    usual = rewards[~ends] if not ends.all() else np.zeros(1)
    return ~((rewards <= min(0, usual.max())) & (rewards >= usual.min()))


def _without_stacking_axis(arrays: fields.Arrays) -> dict[str, np.ndarray]:
    """Removes the axis of length 1 that SERL's frame stacking puts before every entry."""
    seen = [*fields.names_for(arrays, "observation"), *fields.names_for(arrays, "next_observation")]
    if not all(arrays[path].ndim > 2 and arrays[path].shape[1] == 1 for path in seen):
        return dict(arrays)
    return {**arrays, **{path: arrays[path][:, 0] for path in seen}}
