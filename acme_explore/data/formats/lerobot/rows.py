"""Finds the rows of each episode in a LeRobot dataset, and checks them against the metadata."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acme_explore.data.formats.lerobot.metadata import Metadata
from acme_explore.data.formats.parquet import open_parquet, to_numpy
from acme_explore.data.source import reading
from acme_explore.errors import InputError


class Span(NamedTuple):
    """An episode's rows in a Parquet file, and the timestamp of the first."""

    episode: int
    file: Path
    start: int
    stop: int
    first_second: float

    @property
    def length(self) -> int:
        return self.stop - self.start


def episode_spans(metadata: Metadata) -> tuple[list[Span], list[str]]:
    """Returns the rows of every listed episode, in the order of the files, and warnings."""
    spans: dict[int, Span] = {}
    names: list[str] = []
    for file in metadata.data_files():
        for span in _spans_in(file, names):
            if span.episode in spans:
                raise InputError(
                    f"{file} holds rows of episode {span.episode}, apart from its others in "
                    f"{spans[span.episode].file.name}. Give each episode its own `episode_index`."
                )
            spans[span.episode] = span
    for index, episode in metadata.episodes.items():
        found = spans[index].length if index in spans else 0
        if found != episode.length:
            raise InputError(
                f"{metadata.root}: episode {index} has {episode.length:,} rows according to meta/, "
                f"and {found:,} in the files {metadata.info.data_path}, so some are missing or "
                "truncated. Copy the dataset again, or mend the list of episodes in meta/."
            )
    listed = [span for index, span in spans.items() if index in metadata.episodes]
    if not listed:
        raise InputError(f"{metadata.root} is empty: its episodes have no rows.")
    unlisted = len(spans) - len(listed)
    return listed, [f"Left out {unlisted:,} episodes that meta/ does not list."] * bool(unlisted)


def _spans_in(file: Path, names: list[str]) -> Iterator[Span]:
    """Yields a file's episodes. It must have the columns `names`, which the first file fills."""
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
    frame = columns.get("frame_index", np.arange(len(episode)))
    is_first = np.diff(episode) != 0
    for row in np.flatnonzero(~is_first & (np.diff(frame) != 1)):
        raise InputError(
            f"{file}: in episode {episode[row]}, frame {frame[row + 1]} follows frame "
            f"{frame[row]}. Store every row once, in the order of `frame_index`."
        )
    seconds = np.nan_to_num(columns.get("timestamp", np.zeros(len(episode))))
    for start, stop in itertools.pairwise([0, *(np.flatnonzero(is_first) + 1), len(episode)]):
        yield Span(int(episode[start]), file, int(start), int(stop), float(seconds[start]))
