"""Standard output and error: they outlive their reader, and libraries' output stays off them."""

import contextlib
import errno
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

STDOUT, STDERR = 1, 2
# A pipe or socket without a reader, a terminal that has hung up, and a descriptor not for writing.
_NO_READER = (errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.EBADF)


class OutputLost(OSError):
    """Standard output is a file that cannot be written, so a command's result is incomplete."""


class _Descriptor(io.FileIO):
    """Drops what nobody reads. Of other errors it keeps the first, for its owner to report."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _NO_READER:
                self.error = self.error or error
            return len(data)


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython) and hasattr(ipython.get_ipython(), "kernel")  # type: ignore[union-attr]


def writes_to(stream: IO[str] | None, descriptor: int) -> bool:
    """Returns whether a stream is that descriptor's, and not a test's or an editor's capture."""
    with contextlib.suppress(AttributeError, OSError, ValueError):
        return stream is not None and stream.fileno() == descriptor
    return False


@contextlib.contextmanager
def open_quietly(descriptor: int, like: IO[str] | None, *, strict: bool = False) -> Iterator[Any]:
    """Yields a text stream whose writes never raise, with the encoding of `like`.

    With `strict`, leaving the block raises `OutputLost` if text was lost that had a reader.
    """
    raw = _Descriptor(descriptor, "w", closefd=False)
    encoding = getattr(like, "encoding", None)
    errors = getattr(like, "errors", None) or "backslashreplace"
    stream = io.TextIOWrapper(io.BufferedWriter(raw), encoding, errors, line_buffering=True)
    try:
        yield stream
    finally:
        stream.flush()  # It stays open, since a library's log handler may have kept it.
    if strict and raw.error:
        raise OutputLost(raw.error.errno, raw.error.strerror)


@contextlib.contextmanager
def lasting_output() -> Iterator[None]:
    """Makes `print` go on, silently, once nobody reads standard output or error."""
    fill_closed_descriptors()
    with contextlib.ExitStack() as stack:
        if sys.stderr is None or writes_to(sys.stderr, STDERR):
            errors = stack.enter_context(open_quietly(STDERR, sys.stderr))
            stack.enter_context(contextlib.redirect_stderr(errors))
        if sys.stdout is None or writes_to(sys.stdout, STDOUT):
            output = stack.enter_context(open_quietly(STDOUT, sys.stdout, strict=True))
            stack.enter_context(contextlib.redirect_stdout(output))
        yield


def fill_closed_descriptors() -> None:
    """Opens the null device as each standard descriptor that is closed, as after `>&-`.

    Otherwise the next file to be opened, such as a checkpoint, would receive the output.
    """
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= STDERR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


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
        fill_closed_descriptors()
        _flush()
        if sys.stderr is None or writes_to(sys.stderr, STDERR):
            self.callback(os.close, copy := os.dup(STDERR))
            self.terminal = self.enter_context(open_quietly(copy, sys.stderr))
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
