"""metrics.jsonl: one JSON object per line, each with a `source` and its `env_steps`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acme_explore.files import write_atomically

Row = dict[str, Any]
RESTART = "restart"  # The source of the rows that are kept when a run returns to a checkpoint.


def read_rows(path: Path) -> list[Row]:
    """Returns the complete rows.

    The file of a live or killed run may end in a partial line, and a power cut may leave zeros in
    place of the last lines. Those are skipped. Other damage raises `ValueError`.
    """
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines if b"\0" not in line]


class MetricsFile:
    """Appends rows to metrics.jsonl."""

    def __init__(self, path: Path, start_step: int) -> None:
        """Keeps the rows up to `start_step`. Later rows describe work that will be repeated."""
        self.earlier_rows = [
            row
            for row in read_rows(path)
            if row["source"] == RESTART or (start_step and row["env_steps"] <= start_step)
        ]
        write_atomically(path, b"".join(map(_line, self.earlier_rows)))
        self._path, self._file = path, path.open("ab", buffering=0)

    def write(self, row: Mapping[str, Any]) -> None:
        unwritten = _line(row)
        while unwritten:  # A disk that fills takes part of a line, and raises only at the next try.
            unwritten = unwritten[self._file.write(unwritten) :]

    def commit(self) -> None:
        """Syncs the file, and closes and reopens it, since some mounts store only closed files."""
        os.fsync(self._file.fileno())
        self._file.close()
        self._file = self._path.open("ab", buffering=0)

    def close(self) -> None:
        self._file.close()


def _line(row: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(row)}\n".encode()
