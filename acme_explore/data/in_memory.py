"""Opens prior data that is already in Python: a dict of arrays, episodes or transitions."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from acme_explore.data.formats import fields
from acme_explore.data.formats.episodic import episodic_source
from acme_explore.data.formats.flat import dict_source
from acme_explore.data.formats.python_values import record_of
from acme_explore.data.formats.resets import without_resets
from acme_explore.data.formats.serl import is_transition, open_transitions
from acme_explore.data.source import Source
from acme_explore.errors import InputError
from acme_explore.utils import given

_NAME = f"{given.PREFIX}prior"


def name_sources(prior: Any) -> tuple[str | list[str], dict[str, Source]]:
    """Returns the setting `prior` for one source or several, and the ones in memory by name."""
    if _is_name(prior):
        return os.fspath(prior), {}
    if not isinstance(prior, Mapping):
        prior = _items(prior)  # A generator can be read only once.
    if isinstance(prior, Mapping) or all(map(_is_episode, prior)):
        return _NAME, {_NAME: _open_given(prior, _NAME)}
    names = [os.fspath(p) if _is_name(p) else f"{_NAME}_{i}" for i, p in enumerate(prior)]
    pairs = zip(names, prior, strict=True)
    return names, {name: _open_given(each, name) for name, each in pairs if not _is_name(each)}


def _open_given(content: Any, name: str) -> Source:
    if isinstance(content, Mapping):
        record = record_of(content, name)
        advice = " Give episodes of different lengths as a list of dicts."
        fields.check_regular(record.irregular, name, advice)
        return dict_source(name, "arrays", record)
    items = _items(content)
    if is_transition(items[0]):
        return open_transitions(items, name)
    records = [record_of(each, f"{name}, episode {i}") for i, each in enumerate(items)]
    return without_resets(episodic_source(name, "episodes", lambda: records))


def _items(content: Any) -> list[Any]:
    is_array = getattr(content, "dtype", np.dtype(object)) != np.dtype(object)
    if is_array or isinstance(content, bytes) or not isinstance(content, Iterable):
        raise InputError(
            f"prior holds a value of type {type(content).__name__}. Give a dict of arrays, such as "
            '{"observations": ..., "actions": ..., "timeouts": ...}, a list of episode dicts, or '
            "a path."
        )
    if not (items := [_as_dict(each) for each in content]):
        raise InputError("prior holds no episodes. To train without prior data, leave it out.")
    return items


def _as_dict(episode: Any) -> Any:
    """Returns the fields of a dataclass, such as Minari's episodes, or of a named tuple."""
    if dataclasses.is_dataclass(episode):
        return {field.name: getattr(episode, field.name) for field in dataclasses.fields(episode)}
    return episode._asdict() if hasattr(episode, "_asdict") else episode


def _is_name(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_episode(item: Any) -> bool:
    """Returns whether an item of a list is one episode, and not the flat arrays of several."""
    if not isinstance(item, Mapping):
        return False
    for key, stored in item.items():
        if (field := fields.field_of(str(key))) in fields.END_FLAGS:
            flags = np.ravel(stored).astype(bool)
            ends = flags[::-1] if field == "episode_start" else flags
            if (ends[:-1] & ~ends[1:]).any():  # A flag may stay on from a success to the end.
                return False
    return True
