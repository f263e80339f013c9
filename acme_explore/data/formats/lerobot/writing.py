"""Writes a run's episodes in LeRobot's version 3, one at a time, with their statistics."""

import contextlib
import io
import itertools
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from acme_explore.data.episode import RECORDED_IN, Episode, root
from acme_explore.data.formats import lerobot
from acme_explore.data.formats.parquet import from_numpy
from acme_explore.data.validate.ranges import EvenSample
from acme_explore.specs.cameras import STORED_FEATURES

Statistics = dict[str, np.ndarray]

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SAMPLE_VALUES = 10**6  # Of one feature, from which its quantiles over all episodes are taken.
_MIN_SAMPLE_ROWS = 200
_FILE_MB = 100
_FILES_IN_A_CHUNK = 1000
_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_STATE, _ENVIRONMENT_STATE = "observation.state", "observation.environment_state"
_DEFAULT_FPS = 30


def write_lerobot(folder: Path, episodes: Iterable[Episode], *, fps: float | None) -> None:
    """Writes episodes that this package recorded. The environment's name is the task's text.

    Cameras become PNG images, since a video would change their pixels. LeRobot needs a rate, so
    one is made up if `fps` is None, and is then not read back.
    """
    episodes = (episode for episode in episodes if episode.transitions)
    first = next(episodes)
    env = first.metadata[RECORDED_IN].item().decode()
    keys = {path: _key(path, column) for path, column in first.columns.items()}
    copies = _copies(first, keys)
    keys = {path: f"{key}_entry" if key in copies else key for path, key in keys.items()}
    entries: list[dict[str, Any]] = []
    statistics: dict[str, FeatureStatistics] = {}
    notes = {
        "version": lerobot.FINAL_OBSERVATIONS_VERSION,
        RECORDED_IN: env,
        "has_rate": fps is not None,
        "copies": list(copies),
        "columns": {key: [path, first.columns[path].shape[1:]] for path, key in keys.items()}
        | {"next.done": ["done", []], "next.truncated": ["timeout", []]},
    }
    fps = fps or _DEFAULT_FPS
    with (
        contextlib.closing(_Appender(folder, _DATA_PATH)) as data,
        contextlib.closing(_Appender(folder, lerobot.FINAL_OBSERVATIONS, notes)) as finals,
    ):
        for index, episode in enumerate(itertools.chain([first], episodes)):
            start = entries[-1]["dataset_to_index"] if entries else 0
            rows = _rows(episode, keys, index=index, start=start, fps=fps)
            rows |= {key: _joined(episode, paths)[:-1] for key, paths in copies.items()}
            place = data.append(rows)
            last = {
                keys[path]: _stored(column[-1:])
                for path, column in episode.columns.items()
                if root(path) == "observation"
            }
            finals.append(last | {"length": np.array([episode.transitions])})
            statistics = statistics or {k: FeatureStatistics(_is_image(v)) for k, v in rows.items()}
            own = {key: statistics[key].add(values) for key, values in rows.items()}
            entries.append(_entry(index, env, start, episode.transitions, place, own))

    file = folder / "meta/episodes/chunk-000/file-000.parquet"
    file.parent.mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(entries), file)
    pq.write_table(_tasks(env), folder / "meta/tasks.parquet")
    overall = {key: each.overall() for key, each in statistics.items()}
    info = {
        "codebase_version": "v3.0",
        "robot_type": None,
        "total_episodes": len(entries),
        "total_frames": entries[-1]["dataset_to_index"],
        "total_tasks": 1,
        "chunks_size": _FILES_IN_A_CHUNK,
        "data_files_size_in_mb": _FILE_MB,
        "video_files_size_in_mb": 2 * _FILE_MB,
        "fps": fps,
        "splits": {"train": f"0:{len(entries)}"},
        "data_path": _DATA_PATH,
        "video_path": None,
        "features": {key: _feature(values) for key, values in rows.items()},
    }
    for name, content in (lerobot.INFO, info), ("meta/stats.json", overall):
        (folder / name).write_text(json.dumps(content, indent=4, default=np.ndarray.tolist))


class _Appender:
    """Appends row groups to a Parquet file, or to numbered files if `template` has numbers."""

    def __init__(self, folder: Path, template: str, notes: Any = None) -> None:
        self._folder, self._template = folder, template
        self._metadata = notes and {lerobot.FINAL_OBSERVATIONS_KEY: json.dumps(notes)}
        self._writer: pq.ParquetWriter | None = None
        self._path: Path | None = None
        self._number = self._bytes = 0

    def append(self, rows: Mapping[str, np.ndarray]) -> dict[str, int]:
        """Writes the rows, and returns the numbers of their chunk and file."""
        table = pa.table({key: _column(values) for key, values in rows.items()})
        if self._bytes and self._bytes + table.nbytes > _FILE_MB * 2**20:
            self._number, self._bytes = self._number + 1, 0
        chunk_index, file_index = divmod(self._number, _FILES_IN_A_CHUNK)
        place = {"chunk_index": chunk_index, "file_index": file_index}
        path = self._folder / self._template.format(**place)
        if self._writer is None or path != self._path:
            self.close()
            path.parent.mkdir(parents=True, exist_ok=True)
            schema = table.schema.with_metadata(self._metadata or {})
            self._writer, self._path = pq.ParquetWriter(path, schema), path
        self._writer.write_table(table)
        self._bytes += table.nbytes
        return place

    def close(self) -> None:
        if self._writer:
            self._writer.close()


class FeatureStatistics:
    """One feature's statistics. An image's are [3, 1, 1], for pixels from 0 to 1."""

    def __init__(self, is_image: bool) -> None:
        self._is_image = is_image
        self._episodes: list[Statistics] = []
        self._sample: EvenSample | None = None

    def add(self, values: np.ndarray) -> Statistics:
        """Adds an episode's rows, and returns their own statistics."""
        count = np.array([len(values)])
        if self._is_image:
            frames = values[:: max(1, len(values) // 100)]
            values = frames.reshape(-1, 3, 1, 1) / 255
        values = values.reshape(len(values), *(values.shape[1:] or (1,))).astype(np.float64)
        if self._sample is None:
            self._sample = EvenSample(max(_MIN_SAMPLE_ROWS, _SAMPLE_VALUES // values[0].size))
        self._sample.add(values)
        moments = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
        self._episodes.append(moments | {"count": count})
        return self._episodes[-1] | _quantiles(values)

    def overall(self) -> Statistics:
        assert self._sample
        each = {name: np.stack([e[name] for e in self._episodes]) for name in self._episodes[0]}
        counts = each["count"][:, 0]
        mean = np.average(each["mean"], axis=0, weights=counts)
        variance = np.average(each["std"] ** 2 + (each["mean"] - mean) ** 2, axis=0, weights=counts)
        return {
            "min": each["min"].min(axis=0),
            "max": each["max"].max(axis=0),
            "mean": mean,
            "std": np.sqrt(variance),
            "count": counts.sum(keepdims=True),
            **_quantiles(self._sample.all()),
        }


def _quantiles(values: np.ndarray) -> Statistics:
    found = np.quantile(values, list(_QUANTILES.values()), axis=0)
    return dict(zip(_QUANTILES, found, strict=True))


def _is_image(values: np.ndarray) -> bool:
    return values.dtype == np.uint8 and values.ndim == 4 and values.shape[-1] in (1, 3)


def _stored(column: np.ndarray) -> np.ndarray:
    """Gives a grey camera three equal channels, as the encoders of LeRobot's policies need."""
    return column.repeat(3 // column.shape[-1], axis=-1) if _is_image(column) else column


def _copies(episode: Episode, keys: Mapping[str, str]) -> dict[str, list[str]]:
    """Returns the features that LeRobot's policies need besides, with the paths that each joins.

    They find the robot's state by one name, and need a camera or the environment's state.
    """
    seen = {path: c for path, c in sorted(episode.columns.items()) if root(path) == "observation"}
    vectors = [path for path, column in seen.items() if column.ndim <= 2]
    if any(map(_is_image, seen.values())):  # A policy of LeRobot's has its own encoder.
        vectors = [p for p in vectors if not p.startswith(f"observation/{STORED_FEATURES}")]
    needed = [_STATE] + [_ENVIRONMENT_STATE] * (not any(map(_is_image, seen.values())))
    return {key: vectors for key in needed if vectors and [keys[p] for p in vectors] != [key]}


def _joined(episode: Episode, paths: list[str]) -> np.ndarray:
    parts = [episode.columns[path].reshape(episode.steps, -1) for path in paths]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _key(path: str, column: np.ndarray) -> str:
    """Returns the name that LeRobot's policies expect for a column."""
    field, _, entry = path.partition("/")
    entry = entry.replace("/", ".")
    if field != "observation":
        return field if field == "action" else f"next.{field}"
    if _is_image(column):
        return f"observation.images.{entry.removeprefix('images.') or 'camera'}"
    return f"observation.{entry or 'state'}"


def _rows(
    episode: Episode, keys: Mapping[str, str], *, index: int, start: int, fps: float
) -> dict[str, np.ndarray]:
    frame = np.arange(episode.transitions, dtype=np.int64)
    return {
        **{keys[path]: _stored(column[:-1]) for path, column in episode.columns.items()},
        "next.done": frame == frame[-1],
        "next.truncated": (frame == frame[-1]) & (not episode.terminated),
        "timestamp": (frame / fps).astype(np.float32),
        "frame_index": frame,
        "episode_index": np.full_like(frame, index),
        "index": start + frame,
        "task_index": np.zeros_like(frame),
    }


def _column(values: np.ndarray) -> pa.Array:
    if _is_image(values):
        return pa.array([{"bytes": _png(frame), "path": None} for frame in values], _IMAGE)
    return from_numpy(values[:, 0] if values.shape[1:] == (1,) else values)


def _png(frame: np.ndarray) -> bytes:
    content = io.BytesIO()
    Image.fromarray(frame).save(content, "PNG", compress_level=1)
    return content.getvalue()


def _feature(values: np.ndarray) -> dict[str, Any]:
    if _is_image(values):
        names = ["height", "width", "channels"]
        return {"dtype": "image", "shape": values.shape[1:], "names": names}
    return {"dtype": values.dtype.name, "shape": values.shape[1:] or (1,), "names": None}


def _entry(
    index: int,
    task: str,
    start: int,
    length: int,
    place: Mapping[str, int],
    statistics: Mapping[str, Statistics],
) -> dict[str, Any]:
    """Returns an episode's row of `meta/episodes`."""
    return {
        "episode_index": index,
        "tasks": [task],
        "length": length,
        **{f"data/{name}": number for name, number in place.items()},
        "dataset_from_index": start,
        "dataset_to_index": start + length,
        **{
            f"stats/{key}/{name}": value.tolist()
            for key, figures in statistics.items()
            for name, value in figures.items()
        },
        "meta/episodes/chunk_index": 0,
        "meta/episodes/file_index": 0,
    }


def _tasks(task: str) -> pa.Table:
    """Returns the table of tasks. LeRobot reads it with pandas, and takes the text as its index."""
    types = {"task_index": ("int64", "int64"), "task": ("unicode", "object")}
    columns = [
        {"name": name, "field_name": name, "pandas_type": a, "numpy_type": b, "metadata": None}
        for name, (a, b) in types.items()
    ]
    pandas = {"index_columns": ["task"], "column_indexes": [], "columns": columns}
    return pa.table({"task_index": [0], "task": [task]}, metadata={"pandas": json.dumps(pandas)})
