"""Reads LeRobot's versions 2 and 3 as episodes."""

import contextlib
import dataclasses
import functools
import itertools
import json
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from acme_explore.data import limits
from acme_explore.data.episode import CUT_AT_GAP, RECORDED_IN, root, text
from acme_explore.data.formats import fields, lerobot
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.fields import Deferred
from acme_explore.data.formats.lerobot import cameras
from acme_explore.data.formats.lerobot.index import Metadata, Span, episode_spans, read_metadata
from acme_explore.data.formats.parquet import NotNumbers, ParquetRows, open_parquet, to_numpy
from acme_explore.data.source import Source, Video, reading
from acme_explore.errors import InputError, check_format_version
from acme_explore.specs.cameras import frame_size

_BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")
# What follows a row's action. Each may have the prefix `next.`.
_OUTCOMES = {"reward": "reward", "discount": "discount", "success": "success"}
_OUTCOMES |= {"done": "done", "truncated": "timeout", "terminated": "terminal"}


class _Column(NamedTuple):
    """A stored column's path in an episode, and the shape and type of one row."""

    path: str
    shape: tuple[int, ...]
    dtype: np.dtype


def open_lerobot(folder: Path) -> Source:
    with reading(folder):
        dataset = _Dataset(read_metadata(Path(os.path.abspath(folder))))

    def opened(videos: Mapping[str, Video]) -> Source:
        with reading(folder):
            source = episodic_source(str(folder), "lerobot", lambda: dataset.records(videos))
        source = source.noting(dataset.warnings, dataset.damage)
        stated = {"rate_hz": dataset.rate_hz, "value_names": dataset.value_names()}
        return dataclasses.replace(source, videos=videos, **stated)  # type: ignore[arg-type]

    return dataclasses.replace(
        opened({}), streamed=functools.cache(lambda: opened(dataset.videos()))
    )


class _Dataset:
    """A dataset whose files have been checked against its metadata."""

    def __init__(self, metadata: Metadata) -> None:
        self._metadata, self._root = metadata, metadata.root
        self._spans, self.warnings, self.damage = episode_spans(metadata)
        self._firsts = np.cumsum([0, *(span.length for span in self._spans)])
        self._has_gaps = any(span.continues for span in self._spans)
        self._longest = max(episode.length for episode in metadata.episodes.values())
        with open_parquet(self._spans[0].file) as file:
            schema = file.schema_arrow
        limits.check_nesting("", len(schema), self._root)
        self._images = [field.name for field in schema if _holds_images(field.type)]
        features = metadata.info.features
        videos = [key for key, feature in features.items() if feature.dtype == "video"]
        self._videos = [key for key in videos if self._has_video(key)]
        notes = self._read_notes()
        skipped = *_BOOKKEEPING, *videos, *notes.get("copies", ())
        keys = [key for key in schema.names if key not in skipped]
        self._paths = _paths([*keys, *self._videos], [*self._images, *self._videos])
        self._export = notes if notes and self._is_unchanged(notes, keys) else None
        self._columns = dict(self._describe(keys))
        # The first exports did not note whether their 30 was the run's rate.
        has_rate = notes.get("has_rate", not notes or metadata.info.fps != 30)
        self.rate_hz = metadata.info.fps if has_rate else None

    def value_names(self) -> dict[str, tuple[str, ...]]:
        features = self._metadata.info.features
        return {
            column.path: features[key].value_names
            for key, column in self._columns.items()
            if root(column.path) in ("observation", "action") and key in features
            if column.shape == (len(features[key].value_names),)
        }

    def videos(self) -> dict[str, Video]:
        features = self._metadata.info.features
        sizes = {key: features[key].frame_size for key in self._videos}
        for key in () if self._export else self._images:  # An export's are small.
            column = self._columns[key]
            if size := frame_size(column.dtype, column.shape):
                sizes[key] = size
        return {
            self._paths[key]: Video(size, functools.partial(self._frames, key))
            for key, size in sizes.items()
        }

    def _frames(self, key: str, numbers: np.ndarray) -> Iterator[np.ndarray]:
        if not len(numbers):
            return
        index = int(np.searchsorted(self._firsts, numbers[0], side="right")) - 1
        span, steps = self._spans[index], numbers - self._firsts[index]
        if key in self._videos:
            yield from self._video_frames(key, span, steps)
            return
        with contextlib.closing(ParquetRows(span.file)) as rows:
            for row in span.start + steps:
                yield self._values(rows, key, row, row + 1)[0]

    def records(self, numbered: Collection[str]) -> Iterator[Record]:
        """Yields the episodes. The cameras at the paths `numbered` hold their frames' numbers."""
        with contextlib.closing(ParquetRows(self._root / lerobot.FINAL_OBSERVATIONS)) as finals:
            numbers = itertools.count()
            for file, spans in itertools.groupby(self._spans, lambda span: span.file):
                with contextlib.closing(ParquetRows(file)) as rows:
                    for span in spans:
                        record = self._record(span, rows, finals, number := next(numbers))
                        frames = self._firsts[number] + np.arange(span.length)
                        yield record._replace(
                            arrays={**record.arrays, **dict.fromkeys(numbered, frames)}
                        )

    def _record(self, span: Span, rows: ParquetRows, finals: ParquetRows, number: int) -> Record:
        arrays: dict[str, Any] = {}
        for key, column in self._columns.items():
            parts = [(rows, span.start, span.stop)]
            if self._export and root(column.path) == "observation":
                parts.append((finals, number, number + 1))
            arrays[column.path] = self._deferred(key, column, parts)
        arrays |= {self._paths[key]: self._video(key, span) for key in self._videos}
        _replace_flags(arrays, self._metadata.episodes[span.episode].length == self._longest)
        if self._export:
            return Record(arrays, {RECORDED_IN: text(self._export[RECORDED_IN])})
        metadata = {"task": text(self._metadata.episodes[span.episode].task)}
        return Record(
            arrays, metadata | ({CUT_AT_GAP: np.array(span.continues)} if self._has_gaps else {})
        )

    def _deferred(
        self, key: str, column: _Column, parts: list[tuple[ParquetRows, int, int]]
    ) -> Deferred:
        def read(start: int, stop: int) -> np.ndarray:
            pieces = []
            for rows, first, last in parts:
                values = self._values(rows, key, first, last)
                if key in self._images and self._export:
                    values = values[..., : column.shape[-1]]  # A grey camera is stored in colour.
                if values[0].size != np.prod(column.shape) or not _fits(values, column.dtype):
                    raise InputError(
                        f"{rows.path}: `{key}` is {values.dtype} {values.shape[1:]}, but "
                        f"{column.dtype} {column.shape} in the first episode. Store it alike in "
                        "all episodes, with no empty cells."
                    )
                pieces.append(values.reshape(-1, *column.shape))
            return np.concatenate(pieces)[start:stop]

        count = sum(last - first for _, first, last in parts)
        return Deferred((count, *column.shape), column.dtype, read)

    def _values(self, rows: ParquetRows, key: str, start: int, stop: int) -> np.ndarray:
        where = f"{rows.path}: `{key}`"
        with reading(where):
            cells = rows.read(key, start, stop)
            if key in self._images:
                return cameras.image_frames(cells.to_pylist(), self._root, where)
            try:
                return to_numpy(cells)
            except NotNumbers as error:
                raise InputError(f"{where} {error}. Store one shape in every row.") from error

    def _describe(self, keys: list[str]) -> Iterator[tuple[str, _Column]]:
        """Yields each column as its first row shows it. Converters often misstate it in `info`."""
        first, left_out = self._spans[0], []
        with contextlib.closing(ParquetRows(first.file)) as rows:
            for key in keys:
                path = self._paths[key]
                try:
                    example = self._values(rows, key, first.start, first.start + 1)
                except InputError as error:
                    if root(path) == "action" or not isinstance(error.__cause__, NotNumbers):
                        raise
                    left_out.append(key)
                    continue
                shape = example.shape[1:]
                if self._export:
                    path, shape = self._export["columns"][key]
                elif root(path) in ("observation", "action") and example.dtype.kind == "f":
                    shape = shape or (1,)  # LeRobot stores a vector of one value as a scalar.
                yield key, _Column(str(path), tuple(shape), example.dtype)
        if left_out:
            self.warnings.append(f"Left out, as not numbers: {', '.join(left_out)}.")

    def _has_video(self, key: str) -> bool:
        """Returns whether a video is read. Datasets are often downloaded without theirs."""
        if self._metadata.info.features[key].is_depth:
            self.warnings.append(f"Left out `{key}`, since videos of depth are not read.")
            return False
        places = [(*self._metadata.video(key, span.episode), span) for span in self._spans]
        if not any(file.is_file() for file, _, _ in places):
            self.warnings.append(f"Left out `{key}`, since its video files are missing.")
            return False
        # Some versions of LeRobot's merger gave episodes one another's places.
        places = [(file, start + span.first_second, span) for file, start, span in places]
        for (file, start, span), (other, later, after) in itertools.pairwise(sorted(places)):
            overlaps = (later - start) * self._metadata.info.fps < span.length - 1.5
            if file == other and span.episode != after.episode and overlaps:
                self.warnings.append(
                    f"Left out `{key}`, since meta/episodes gives the frames of episode "
                    f"{span.episode} to another episode too."
                )
                return False
        return True

    def _video(self, key: str, span: Span) -> Deferred:
        shape = *self._metadata.info.features[key].frame_size, 3

        def read(start: int, stop: int) -> np.ndarray:
            frames = self._video_frames(key, span, np.arange(start, stop))
            return np.fromiter(frames, np.dtype((np.uint8, shape)), stop - start)

        return Deferred((span.length, *shape), np.dtype(np.uint8), read)

    def _video_frames(self, key: str, span: Span, steps: np.ndarray) -> Iterator[np.ndarray]:
        info, (file, seconds) = self._metadata.info, self._metadata.video(key, span.episode)
        return cameras.video_frames(
            file,
            start_seconds=seconds + span.first_second,
            steps=steps,
            fps=info.fps,
            size=info.features[key].frame_size,
        )

    def _read_notes(self) -> dict[str, Any]:
        """Returns what `data export` noted, with the episodes' lengths then, or nothing."""
        path = self._root / lerobot.FINAL_OBSERVATIONS
        if not path.is_file():
            return {}
        with reading(path), open_parquet(path) as file:
            notes = json.loads((file.schema_arrow.metadata or {})[lerobot.FINAL_OBSERVATIONS_KEY])
            check_format_version(notes["version"], lerobot.FINAL_OBSERVATIONS_VERSION, path)
            lengths = file.read(["length"], use_threads=False)["length"].to_pylist()
        return notes | {"lengths": lengths}

    def _is_unchanged(self, notes: dict[str, Any], keys: list[str]) -> bool:
        has_same_rows = notes["lengths"] == [span.length for span in self._spans]
        if has_same_rows and set(keys) == set(notes["columns"]) and not self._videos:
            return True
        name = Path(lerobot.FINAL_OBSERVATIONS).name
        self.warnings.append(f"Left out {name}, since the dataset was changed after it.")
        return False


def _holds_images(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {field.name for field in kind} == {"bytes", "path"}


def _fits(values: np.ndarray, dtype: np.dtype) -> bool:
    return dtype.kind == "f" or np.can_cast(values.dtype, dtype)


def _paths(keys: list[str], camera_keys: list[str]) -> dict[str, str]:
    """Returns the path in an episode of each feature: `observation/state`, `action` and so on."""
    plain_action = next((key for key in ("action", "actions") if key in keys), None)
    paths = {}
    for key in keys:
        first, _, rest = key.partition(".")
        # An entry cannot be both an array and a group, so a name that extends another keeps dots.
        extends = any(rest and key.startswith(f"{k}.") for k in keys if k != first)
        entry = rest if extends else rest.replace(".", "/")
        outcome = key.removeprefix("next.")
        if first in ("observation", "observations"):
            paths[key] = f"observation/{entry or key}"
        elif key in camera_keys or (key == "state" and "observation.state" not in keys):
            paths[key] = f"observation/{key}"  # As in OpenPI's datasets.
        elif key == plain_action or (first in ("action", "actions") and not plain_action):
            paths[key] = f"action/{entry}" if entry else "action"
        elif outcome in _OUTCOMES and (key != outcome or f"next.{key}" not in keys):
            paths[key] = _OUTCOMES[outcome]
        else:
            paths[key] = f"infos/{key}"
    return paths


def _replace_flags(arrays: dict[str, Any], is_longest: bool) -> None:
    """Replaces `done` and `timeout` by `terminal`, where the data tells it from a time limit.

    Only an episode's last row can be terminal. Push-T flags the last two as done. LeRobot's
    recorder for HIL-SERL stores no cause, and there a success ends the episode on its reward. The
    longest episodes may have met the time limit, at which a dense reward is often the highest.
    """
    done, timeout = arrays.pop("done", None), arrays.pop("timeout", None)
    success, reward = arrays.get("success"), arrays.get("reward")
    if done is None or "terminal" in arrays or all(a is None for a in (timeout, success, reward)):
        return

    def last(flag: Deferred) -> bool:
        return bool(fields.loaded("done", flag[...], "A flag")[-1])

    def has_ended_task() -> bool:
        if timeout is not None:
            return not last(timeout)
        if success is not None:
            return last(success)
        assert reward is not None
        *others, paid = reward[...].ravel()
        others = others or [0.0]
        return bool(paid > max(others) + is_longest * (max(others) - min(others)))

    def read(start: int, stop: int) -> np.ndarray:
        terminal = np.zeros(done.shape[0], bool)
        terminal[-1] = last(done) and has_ended_task()
        return terminal[start:stop]

    arrays["terminal"] = Deferred(done.shape[:1], np.dtype(bool), read)
