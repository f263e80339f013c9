"""Reads a LeRobot dataset's `meta` folder, and finds the rows of each episode that it lists."""

import dataclasses
import glob
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pydantic

from acme_explore.data.formats import timing
from acme_explore.data.formats.folders import check_is_no_pointer, natural_order, path_inside
from acme_explore.data.formats.lerobot import INFO
from acme_explore.data.formats.parquet import open_parquet, to_numpy
from acme_explore.data.source import reading
from acme_explore.errors import InputError

# `str.format` would let a template read attributes, or ask for any amount of memory.
_PLACEHOLDER = re.compile(r"\{(\w+)(?::0?(\d)d)?\}")
Model = TypeVar("Model", bound=pydantic.BaseModel)
_RATE_TOLERANCE = 0.1


class Feature(pydantic.BaseModel):
    dtype: str
    shape: list[int] | None = None
    names: Any = None
    info: dict[str, Any] | None = pydantic.Field(
        None, validation_alias=pydantic.AliasChoices("info", "video_info")
    )

    @property
    def value_names(self) -> tuple[str, ...]:
        """Writers give a list, a list in a list, or lists under keys such as `motors`."""
        groups = list(self.names.values()) if isinstance(self.names, dict) else self.names
        if isinstance(self.names, dict) and all(isinstance(place, int) for place in groups):
            return tuple(sorted(self.names, key=self.names.__getitem__))  # A teleoperator's.
        groups = groups if isinstance(groups, list) else []
        names = [name for each in groups for name in (each if isinstance(each, list) else [each])]
        return tuple(names) if all(isinstance(name, str) for name in names) else ()

    @property
    def is_depth(self) -> bool:
        return any((self.info or {}).get(key) for key in ("is_depth_map", "video.is_depth_map"))

    @property
    def frame_size(self) -> tuple[int, int]:
        """A video's height and width. `shape` may have the channels first, or last."""
        size = [(self.info or {}).get(f"video.{key}") for key in ("height", "width")]
        shape = self.shape or []
        if not all(isinstance(length, int) for length in size):
            size = [*shape[1:]] if shape[:1] == [3] and shape[2:] != [3] else [*shape[:2]]
        if len(size) != 2 or not all(length and length > 0 for length in size):
            raise ValueError(f"a video has the shape {shape} in {INFO}")
        return int(size[0] or 0), int(size[1] or 0)


class Info(pydantic.BaseModel):
    codebase_version: str
    fps: float = pydantic.Field(gt=0, allow_inf_nan=False)
    features: dict[str, Feature]
    data_path: str
    video_path: str | None = None
    chunks_size: int = pydantic.Field(1000, gt=0)


class ListedEpisode(pydantic.BaseModel, extra="allow"):
    """An episode's entry in the metadata. In version 3, the extra fields place its videos."""

    episode_index: int
    length: int
    tasks: list[Any] | str | None = None

    @property
    def task(self) -> str:
        return self.tasks if isinstance(self.tasks, str) else "; ".join(map(str, self.tasks or ()))


class _VideoPlace(pydantic.BaseModel):
    chunk_index: int
    file_index: int
    from_timestamp: float = pydantic.Field(allow_inf_nan=False)


@dataclasses.dataclass(frozen=True)
class Metadata:
    root: Path
    info: Info
    episodes: Mapping[int, ListedEpisode]

    def data_files(self) -> list[Path]:
        """Returns every file that fits the template.

        Version 3 also names each episode's file, but LeRobot's converter and merger have written
        wrong names, and LeRobot itself reads all files.
        """
        template = self._inside(self.info.data_path).relative_to(self.root).as_posix()
        pattern = _PLACEHOLDER.sub("[0-9]*", glob.escape(template))
        return sorted(filter(Path.is_file, self.root.glob(pattern)), key=natural_order)

    def video(self, key: str, index: int) -> tuple[Path, float]:
        """Returns the file of an episode's video, and the second in it at which it starts."""
        chunk = index // self.info.chunks_size
        values: dict[str, Any] = {"video_key": key, "episode_index": index, "episode_chunk": chunk}
        if self.info.codebase_version.startswith("v3"):
            extra, prefix = self.episodes[index].model_extra or {}, f"videos/{key}/"
            place = {name.removeprefix(prefix): value for name, value in extra.items()}
            where = f"{self.root}: the video `{key}` of episode {index}, in meta/episodes,"
            values |= _validated(_VideoPlace, place, where).model_dump()
        name = _PLACEHOLDER.sub(
            lambda match: str(values.get(match[1], match[0])).zfill(int(match[2] or 0)),
            self.info.video_path or "videos",
        )
        return self._inside(name), values.get("from_timestamp", 0.0)

    def _inside(self, name: str) -> Path:
        return path_inside(self.root, name, self.root / INFO)


def read_metadata(root: Path) -> Metadata:
    with reading(root / INFO):
        content = json.loads((root / INFO).read_bytes())
    version = str(content.get("codebase_version")) if isinstance(content, dict) else None
    if not str(version).startswith(("v2.", "v3.")):
        raise InputError(
            f"{root / INFO} has the codebase_version {version!r:.50}, and LeRobot's v2 and v3 are "
            "read. Convert it with LeRobot, or read it with prior_reader=module:function."
        )
    info = _validated(Info, content, root / INFO)
    entries = _entries_v3(root) if info.codebase_version.startswith("v3") else _entries_v2(root)
    listed = [_validated(ListedEpisode, entry, file) for file, entry in entries]
    if not listed:
        raise InputError(
            f"{root} lists no episodes under meta/. Copy it again. If you recorded it, call "
            "finalize() on the dataset at the end."
        )
    return Metadata(root, info, {episode.episode_index: episode for episode in listed})


def _entries_v2(root: Path) -> Iterator[tuple[Path, Any]]:
    file = root / "meta/episodes.jsonl"
    with reading(file):
        lines = file.read_bytes().splitlines() if file.is_file() else []
        yield from [(file, json.loads(line)) for line in lines if line.strip()]


def _entries_v3(root: Path) -> Iterator[tuple[Path, Any]]:
    for file in sorted(root.glob("meta/episodes/*/*.parquet")):
        with reading(file), open_parquet(file) as table:
            names = [name for name in table.schema_arrow.names if not name.startswith("stats/")]
            entries = table.read(names, use_threads=False).to_pylist()
        yield from ((file, entry) for entry in entries)


def _validated(model: type[Model], content: Any, where: object) -> Model:
    try:
        return model.model_validate(content)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise InputError(
            f"{where} is not as LeRobot writes it: `{field}`: {first['msg']}. Copy it again."
        ) from error


class Span(NamedTuple):
    """Rows of an episode that follow one another in a Parquet file.

    Attributes:
      first_second: The timestamp of the first.
      continues: Whether the episode has more rows, after a gap.
    """

    episode: int
    file: Path
    start: int
    stop: int
    first_second: float
    continues: bool = False

    @property
    def length(self) -> int:
        return self.stop - self.start


class Spans(NamedTuple):
    """The rows of every listed episode, in the order of the files. See `Source` for the rest."""

    spans: list[Span]
    warnings: list[str]
    damage: list[str]


def episode_spans(metadata: Metadata) -> Spans:
    spans: dict[int, list[Span]] = {}
    names: list[str] = []
    periods: list[float] = []
    for file in metadata.data_files():
        for span in _spans_in(file, metadata.info.fps, names, periods):
            before = spans.setdefault(span.episode, [])
            if before and not before[-1].continues:
                raise InputError(
                    f"{file} holds rows of episode {span.episode}, apart from its others in "
                    f"{before[0].file.name}. Give each episode its own `episode_index`."
                )
            before.append(span)
    for index, episode in metadata.episodes.items():
        found = sum(span.length for span in spans.get(index, ()))
        if found != episode.length:
            raise InputError(
                f"{metadata.root}: episode {index} has {episode.length:,} rows according to meta/, "
                f"and {found:,} in the files {metadata.info.data_path}, so some are missing or "
                "truncated. Copy the dataset again, or mend the list of episodes in meta/."
            )
    listed = [span for index, own in spans.items() if index in metadata.episodes for span in own]
    if not listed:
        raise InputError(f"{metadata.root} is empty: its episodes have no rows.")

    warnings, damage = [], []
    if unlisted := len(spans.keys() - metadata.episodes.keys()):
        warnings.append(f"Left out {unlisted:,} episodes that meta/ does not list.")
    # The lengths in meta/ agree with the rows, so any frames between were removed on purpose.
    if cut := [span for span in listed if span.continues]:
        warnings.append(
            f"Frames are missing in {len(cut):,} places, where episodes are cut: first in episode "
            f"{cut[0].episode}, after {cut[0].length:,} rows."
        )
    if periods and abs(np.median(periods) * metadata.info.fps - 1) > _RATE_TOLERANCE:
        damage.append(
            f"{INFO} has an fps of {metadata.info.fps:g}, and the timestamps have "
            f"{1 / np.median(periods):.3g} rows a second. Mend the one that is wrong."
        )
    return Spans(listed, warnings, damage)


def _spans_in(file: Path, fps: float, names: list[str], periods: list[float]) -> Iterator[Span]:
    """Yields a file's episodes, cut at gaps, and adds the period of its timestamps to `periods`.

    It must have the columns `names`, which the first file fills.
    """
    with reading(file):
        check_is_no_pointer(file)
        with open_parquet(file) as parquet:
            stored = parquet.schema_arrow.names
            names += [] if names else stored
            for name in sorted({"episode_index", *names} - set(stored)):
                raise InputError(f"{file} has no column `{name}`. Store it in every file.")
            wanted = [n for n in ("episode_index", "frame_index", "timestamp") if n in stored]
            table = parquet.read(wanted, use_threads=False)
        if not len(table):
            return
        columns = {n: to_numpy(table[n].combine_chunks()).reshape(len(table)) for n in wanted}
    episode = columns["episode_index"]
    frame = columns.get("frame_index", np.arange(len(episode))).astype(np.int64)
    ends = np.diff(episode) != 0
    for row in np.flatnonzero(~ends & (np.diff(frame) < 1)):
        raise InputError(
            f"{file}: in episode {episode[row]}, frame {frame[row + 1]} follows frame "
            f"{frame[row]}. Store every row once, in the order of `frame_index`."
        )
    gaps = ~ends & (np.diff(frame) > 1)
    if "timestamp" in columns:
        seconds = np.nan_to_num(columns["timestamp"])
        periods += filter(None, [timing.period_of(seconds, ends | gaps)])
        gaps |= timing.breaks_in(seconds, ends | gaps)
    else:
        firsts = np.flatnonzero(np.append(True, ends))
        seconds = (frame - frame[firsts][np.append(0, np.cumsum(ends))]) / fps
    continues = np.append(gaps, False)
    for start, stop in itertools.pairwise([0, *(np.flatnonzero(ends | gaps) + 1), len(episode)]):
        place = int(start), int(stop), float(seconds[start])
        yield Span(int(episode[start]), file, *place, bool(continues[stop - 1]))
