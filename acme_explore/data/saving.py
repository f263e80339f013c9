"""`DatasetWriter`: writes an RLDS dataset atomically to a folder that the user names."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from acme_explore.data.episode import Episode
from acme_explore.data.validate.inspection import Totals
from acme_explore.errors import InputError
from acme_explore.utils.files import scratch_folder

_TOTALS = "totals.json"


class DatasetWriter:
    """Writes one dataset to `out`, unless the dataset that `stamp` identifies is already there.

    The constructor refuses a folder that holds anything else, before any work is done.
    `write_files` writes another format, and takes the arguments of `write_dataset`.
    """

    def __init__(
        self,
        out: str | Path,
        stamp: str | None = None,
        write_files: Callable[..., None] | None = None,
    ) -> None:
        self.path = Path(os.path.realpath(os.path.expanduser(out)))
        self._stamp, self._write_files = stamp, write_files or _write_rlds
        if self.path == Path.cwd() or os.path.ismount(self.path):
            raise InputError(f"{self.path} cannot be replaced. Give a new folder in it as --out.")
        if self._is_occupied() and not self._stored_totals():
            raise self._occupied_error()

    def write(
        self, splits: Callable[[], Mapping[str, Iterable[Episode]]], origin: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Writes the dataset. Returns its `path`, and each split's totals under `splits`."""
        try:
            figures = self._stored_totals() or self._write(splits(), origin)
        except OSError as error:
            # Another process may have finished the same dataset first.
            if not (figures := self._stored_totals() or {}):
                problem = f"Cannot write {self.path}: {error.strerror}. Choose another --out."
                raise (
                    self._occupied_error() if self._is_occupied() else InputError(problem)
                ) from error
        return {"path": str(self.path), "splits": figures}

    def _write(self, splits: Mapping[str, Iterable[Episode]], origin: Mapping[str, Any]) -> dict:
        totals = {split: Totals() for split in splits}
        counted = {split: totals[split].counting(episodes) for split, episodes in splits.items()}
        with scratch_folder(self.path) as scratch:
            self._write_files(scratch, _dataset_name(self.path), counted, origin)
            figures = {split: each.figures() for split, each in totals.items()}
            record = {"stamp": self._stamp, "splits": figures}
            (scratch / _TOTALS).write_text(json.dumps(record, indent=2), "utf-8")
            for file in filter(Path.is_file, scratch.rglob("*")):
                with file.open("rb") as written:
                    os.fsync(written.fileno())
            scratch.rename(self.path)
        return figures

    def _is_occupied(self) -> bool:
        try:
            return os.path.exists(self.path) and any(self.path.iterdir())
        except OSError:
            return True

    def _stored_totals(self) -> dict[str, Any] | None:
        try:
            record = json.loads((self.path / _TOTALS).read_bytes())
            return record["splits"] if self._stamp and record["stamp"] == self._stamp else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _occupied_error(self) -> InputError:
        return InputError(f"{self.path} already holds something else. Choose another --out.")


def _write_rlds(*arguments: Any) -> None:
    from acme_explore.data.rlds.writing import write_dataset

    write_dataset(*arguments)


def _dataset_name(folder: Path) -> str:
    """Returns the folder's name as a lower-case identifier, which TFDS requires."""
    name = "_".join(re.findall(r"[a-z0-9]+", folder.name.lower()))[:100]
    return name if name[:1].isalpha() else f"data_{name}".rstrip("_")
