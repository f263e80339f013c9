"""metrics.jsonl: one JSON object per line, each with a `source` and its `env_steps`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acme_explore.utils.files import write_atomically

Row = dict[str, Any]
RESTART = "restart"  # The source of the rows that are kept when a run returns to a checkpoint.


def read_rows(path: Path, source: str | None = None) -> list[Row]:
    """Returns the complete rows, or only those of one `source`.

    The file of a live or killed run may end in a partial line, and a power cut may leave zeros in
    place of the last lines. Those are skipped. Other damage raises `ValueError`.
    """
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    word = (source or "").encode()  # Most lines are then passed over without parsing.
    rows = [json.loads(line) for line in lines if word in line and b"\0" not in line]
    return [row for row in rows if row["source"] == source] if source else rows


class MetricsFile:
    """Appends rows to metrics.jsonl."""

    def __init__(self, path: Path, start_step: int) -> None:
        """Keeps the rows up to `start_step`. Later work is repeated, so its rows are set aside."""
        self.earlier_rows: list[Row] = []
        later: list[Row] = []
        for row in read_rows(path):
            is_kept = row["source"] == RESTART or (start_step and row["env_steps"] <= start_step)
            (self.earlier_rows if is_kept else later).append(row)
        if later:
            with path.with_suffix(".set-aside.jsonl").open("ab") as file:
                file.writelines(map(_line, later))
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
