"""Reads data that is made of Python's objects: a dict of arrays, episodes or transitions.

They come from a pickle such as DAPG's, from AWAC's and COG's `.npy`, from a user's reader, or from
the caller's memory.
"""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from acme_explore.data import limits
from acme_explore.data.formats import fields
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.fields import UnknownLayout
from acme_explore.data.formats.flat import dict_source
from acme_explore.data.formats.npz import NpyArray
from acme_explore.data.formats.python_values import is_sequence, record_of
from acme_explore.data.formats.resets import without_resets
from acme_explore.data.formats.safe_pickle import load_pickle
from acme_explore.data.formats.serl import is_transition, open_transitions
from acme_explore.data.source import Source, first_line
from acme_explore.errors import InputError
from acme_explore.utils import given
from acme_explore.utils.import_paths import import_user_function

_NAME = f"{given.PREFIX}prior"


def open_pickle(path: Path) -> Source:
    limits.check_memory(path.stat().st_size, f"The pickle {path}", "Store it in HDF5 or .npz.")
    with path.open("rb") as file:
        content = _unpickled(file, path)
        # A recorder that saves as it goes appends one list after another.
        while isinstance(content, list) and file.peek(1).startswith(b"\x80"):
            more = _unpickled(file, path)
            content += more if isinstance(more, list) else [more]
    return _open_loaded(content, path, lambda first: "dapg")


def _unpickled(file: IO[bytes], path: Path) -> Any:
    try:
        return load_pickle(file, str(path))
    except InputError as error:
        raise UnknownLayout(str(error)) from error


def open_npy(path: Path) -> Source:
    with path.open("rb") as file:
        array = NpyArray(file, path.stat().st_size, str(path))
        if not array.dtype.hasobject:
            raise UnknownLayout(
                f"{path} is a single array of shape {array.shape}, which holds no episodes. Save "
                "`observations`, `actions` and `timeouts` together, with numpy.savez."
            )
        content = array.whole()
    return _open_loaded(content, path, lambda first: "cog" if _has_image(first) else "awac")


def open_with_reader(path: Path, reader: str) -> Source:
    """Opens a file with `reader`, the import path of a function from a path to episode dicts."""
    function = import_user_function(reader, setting="prior_reader")

    def episodes() -> Iterator[Any]:
        try:
            yield from function(path)
        except Exception as error:
            raise InputError(
                f"prior_reader={reader} failed on {path} with {type(error).__name__}: "
                f"{first_line(error)}."
            ) from error

    return without_resets(episodic_source(str(path), reader, lambda: _records(episodes(), path)))


def _open_loaded(content: Any, path: Path, format_of: Callable[[Record], str]) -> Source:
    if isinstance(content, np.ndarray) and content.ndim == 0:
        content = content.item()
    if isinstance(content, Mapping):  # D4RL's arrays, saved as one dict.
        return dict_source(str(path), "d4rl", record_of(content, str(path)))
    if not is_sequence(content):
        raise UnknownLayout(
            f"{path} holds a {type(content).__name__}. Store a list of episode dicts."
        )
    if not len(content):
        raise InputError(f"{path} is empty: it holds a list with no episodes.")
    if is_transition(content[0]):
        return open_transitions(content, str(path))
    format = format_of(next(_records(content, path)))
    return without_resets(episodic_source(str(path), format, lambda: _records(content, path)))


def _records(episodes: Iterable[Any], path: Path) -> Iterator[Record]:
    for index, episode in enumerate(episodes):
        yield record_of(episode, f"{path}, episode {index}")


def _has_image(record: Record) -> bool:
    return "observations/image" in record.arrays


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
