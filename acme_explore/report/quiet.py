"""Keeps the output of third-party libraries off the terminal."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path
from typing import IO

_STDOUT, _STDERR = 1, 2


class LibraryOutput(contextlib.ExitStack):
    """Captures standard output and error at the descriptors, where native code writes too.

    `terminal` still reaches the user.
    """

    def __enter__(self) -> "LibraryOutput":
        super().__enter__()
        self.terminal: IO[str] = sys.stderr
        encoding = sys.stderr.encoding
        if sys.stderr is sys.__stderr__:
            self.terminal = self.enter_context(
                open(os.dup(_STDERR), "w", encoding=encoding, errors="replace")
            )
        self._captured = self.enter_context(tempfile.TemporaryFile())
        self._stdout = self.enter_context(contextlib.ExitStack())
        self._stdout.enter_context(contextlib.redirect_stdout(sys.__stdout__))
        self.enter_context(contextlib.redirect_stderr(sys.__stderr__))
        for descriptor, stack in (_STDOUT, self._stdout), (_STDERR, self):
            original = os.dup(descriptor)
            stack.callback(os.close, original)
            stack.callback(_redirect, descriptor, original)
            _redirect(descriptor, self._captured.fileno())
        return self

    def move_to(self, log: Path, *, release_stdout: bool) -> None:
        """Appends the captured output to `log`, and sends all later output there."""
        with log.open("ab") as file:
            for descriptor in _STDOUT, _STDERR:
                _redirect(descriptor, file.fileno())
            self._captured.seek(0)
            file.write(self._captured.read())
        if release_stdout:
            self._stdout.close()


def _redirect(descriptor: int, target: int) -> None:
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        with contextlib.suppress(OSError):  # The log's disk may be full.
            stream.flush()
    os.dup2(target, descriptor)
