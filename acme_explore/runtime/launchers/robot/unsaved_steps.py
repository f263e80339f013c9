"""The robot's own copy of the chunks that the learner's checkpoints do not hold yet."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from acme_explore.errors import check_format_version
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.storage.bundle import UNREADABLE, Bundle
from acme_explore.utils.files import cache_folder, write_atomically

FORMAT_VERSION = 1


class UnsavedSteps:
    """Keeps chunks in memory and in a folder, by the number of each one's first step.

    What the folder's disk cannot take goes to the cache, which may be on another.

    Attributes:
      end: The number of the step after the newest chunk.
      lost: The number of steps that no disk has taken.
    """

    def __init__(self, folder: Path) -> None:
        """Reads what an earlier launch left in `folder`."""
        self._folder, self.end, self.lost = folder, 0, 0
        self._spare = cache_folder() / "robot" / folder.name
        self._chunks: dict[int, Chunk] = {}
        folder.mkdir(parents=True, exist_ok=True)
        paths = (path for each in (folder, self._spare) for path in each.glob("step_*.safetensors"))
        for path in sorted(paths, key=lambda path: path.name):
            try:
                info, item = Bundle.decode(path.read_bytes())
                version, first, chunk = info["format_version"], info["step"], Chunk.from_item(item)
            except UNREADABLE:  # `align` closes the gap.
                path.replace(path.with_suffix(".damaged"))
                continue
            check_format_version(version, FORMAT_VERSION, path)
            self._chunks[first], self.end = chunk, first + chunk.length

    def add(self, chunk: Chunk) -> None:
        """Appends a chunk. If the disk raises `OSError`, the chunk is still kept in memory."""
        first, self.end = self.end, self.end + chunk.length
        self._chunks[first] = chunk
        stored = Bundle({"format_version": FORMAT_VERSION, "step": first}, chunk.to_item())
        try:
            write_atomically(self._folder / _name(first), stored.encode())
        except OSError:
            try:
                self._spare.mkdir(parents=True, exist_ok=True)
                write_atomically(self._spare / _name(first), stored.encode())
            except OSError:
                self.lost += chunk.length
            raise

    def since(self, step: int) -> Iterator[tuple[int, Chunk]]:
        """Yields the unbroken run of chunks that starts at `step`, each with its first step."""
        while chunk := self._chunks.get(step):
            yield step, chunk
            step += chunk.length

    def align(self, step: int) -> None:
        """Numbers the chunks from `step` on without a gap, in case files were lost."""
        if step + sum(chunk.length for _, chunk in self.since(step)) != self.end:
            later = [chunk for first, chunk in self._chunks.items() if first >= step]
            self.forget_before(self.end)
            self.end = step
            for chunk in later:
                self.add(chunk)

    def forget_before(self, step: int) -> None:
        for first in [first for first, each in self._chunks.items() if first + each.length <= step]:
            del self._chunks[first]
            for folder in self._folder, self._spare:
                with contextlib.suppress(OSError):
                    (folder / _name(first)).unlink()


def _name(first: int) -> str:
    return f"step_{first:010d}.safetensors"
