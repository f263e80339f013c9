"""Finds the rows of each episode in a LeRobot dataset, and checks them against the metadata."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acme_explore.data.formats import timing
from acme_explore.data.formats.lerobot import INFO
from acme_explore.data.formats.lerobot.metadata import Metadata
from acme_explore.data.formats.parquet import open_parquet, to_numpy
from acme_explore.data.source import reading
from acme_explore.errors import InputError

_RATE_TOLERANCE = 0.1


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
        with file.open("rb") as content:
            if content.read(64).startswith(b"version https://git-lfs"):
                raise InputError(f"{file} is a Git LFS pointer, not the data. Run `git lfs pull`.")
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
