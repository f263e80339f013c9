"""Leaves every thread's stack behind when an abort or a segmentation fault ends the process."""

import contextlib
import faulthandler
from collections.abc import Iterator
from pathlib import Path
from typing import IO

_STDERR = 2


@contextlib.contextmanager
def logging_crashes(log: Path) -> Iterator[None]:
    with log.open("a") as file, showing_crashes(file):
        yield


@contextlib.contextmanager
def showing_crashes(stream: IO[str]) -> Iterator[None]:
    was_enabled = faulthandler.is_enabled()
    with contextlib.suppress(OSError, ValueError):  # A notebook's stream has no descriptor.
        faulthandler.enable(stream)
    try:
        yield
    finally:
        faulthandler.disable()
        if was_enabled:
            faulthandler.enable(_STDERR)
