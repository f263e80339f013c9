"""The robot's own copy of the chunks that the learner's checkpoints do not hold yet."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from acme_explore.errors import check_format_version
from acme_explore.files import write_atomically
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.storage.bundle import UNREADABLE, Bundle

FORMAT_VERSION = 1


class UnsavedSteps:
    """Keeps chunks in memory and in a folder, by the number of each one's first step.

    Attributes:
      end: The number of the step after the newest chunk.
    """

    def __init__(self, folder: Path) -> None:
        """Reads what an earlier launch left in `folder`."""
        self._folder, self.end = folder, 0
        self._chunks: dict[int, Chunk] = {}
        folder.mkdir(parents=True, exist_ok=True)
        for path in sorted(folder.glob("step_*.safetensors")):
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
        write_atomically(self._path(first), stored.encode())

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
            with contextlib.suppress(OSError):
                self._path(first).unlink()

    def _path(self, first: int) -> Path:
        return self._folder / f"step_{first:010d}.safetensors"
