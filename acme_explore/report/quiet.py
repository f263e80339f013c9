"""Keeps the output of third-party libraries off the terminal."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path
from typing import IO

from acme_explore.report import streams
from acme_explore.report.notebook import in_notebook
from acme_explore.report.streams import STDERR, STDOUT


class LibraryOutput(contextlib.ExitStack):
    """Captures standard output and error at the descriptors, where native code writes too.

    `terminal` still reaches the user. In a notebook nothing is captured, because the kernel has
    redirected the descriptors itself, and other cells' threads write to them too.
    """

    def __enter__(self) -> "LibraryOutput":
        super().__enter__()
        self.terminal: IO[str] = sys.stderr
        self._captured: IO[bytes] | None = None
        if in_notebook():
            return self
        streams.fill_closed_descriptors()
        _flush()
        if sys.stderr is None or streams.writes_to(sys.stderr, STDERR):
            self.callback(os.close, copy := os.dup(STDERR))
            self.terminal = self.enter_context(streams.open_quietly(copy, sys.stderr))
        self._captured = self.enter_context(tempfile.TemporaryFile())
        self._stdout = self.enter_context(contextlib.ExitStack())
        self._stdout.enter_context(contextlib.redirect_stdout(sys.__stdout__))
        self.enter_context(contextlib.redirect_stderr(sys.__stderr__))
        for descriptor, stack in (STDOUT, self._stdout), (STDERR, self):
            original = os.dup(descriptor)
            stack.callback(os.close, original)
            stack.callback(_redirect, descriptor, original)
            _redirect(descriptor, self._captured.fileno())
        return self

    def move_to(self, log: Path, *, release_stdout: bool) -> None:
        """Appends the captured output to `log`, and sends all later output there."""
        if not self._captured:
            return
        with log.open("ab") as file:
            for descriptor in STDOUT, STDERR:
                _redirect(descriptor, file.fileno())
            self._captured.seek(0)
            file.write(self._captured.read())
        if release_stdout:
            self.release_stdout()

    def release_stdout(self) -> None:
        """Gives standard output back to the terminal."""
        if self._captured:
            self._stdout.close()


def _redirect(descriptor: int, target: int) -> None:
    _flush()
    os.dup2(target, descriptor)


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)):
        with contextlib.suppress(OSError):  # The log's disk may be full.
            stream.flush()
