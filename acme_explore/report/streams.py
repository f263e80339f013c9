"""Standard output and error that outlive their reader: a closed pipe, or a terminal that went."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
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
