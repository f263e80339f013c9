"""A process that works on one kind of device, since JAX chooses its device once, as it starts."""

import multiprocessing
import os
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent import futures
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
_LOG_TAIL = 2000  # Characters.


class WorkFailed(Exception):
    """A worker raised, died or ran out of time."""


class Worker:
    """Runs functions in order, in a process with these environment `variables`.

    Each worker has its own cache in `folder`, so none is handed another's pre-trained weights.
    """

    def __init__(self, folder: Path, variables: Mapping[str, str], deadline: float) -> None:
        folder.mkdir()
        self.folder, self._deadline, self._log = folder, deadline, folder / "output.log"
        self._log.touch()
        variables = {**variables, "ACME_EXPLORE_CACHE": str(folder / "cache")}
        context, others = multiprocessing.get_context("spawn"), multiprocessing.active_children()
        self._pool = futures.ProcessPoolExecutor(1, context, _begin, (variables, self._log))
        self._pool.submit(int)  # Starts the process.
        self._processes = set(multiprocessing.active_children()) - set(others)

    def start(self, function: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        """Queues a call, and returns the function that waits for its result."""
        future: futures.Future[T] = futures.Future()
        try:
            future = self._pool.submit(_call, function, *arguments)
        except futures.BrokenExecutor as error:
            future.set_exception(error)

        def wait() -> T:
            try:
                return future.result(max(0, self._deadline - time.monotonic()))
            except futures.TimeoutError as error:
                raise WorkFailed("The time ran out.") from error
            except futures.BrokenExecutor as error:
                raise WorkFailed(f"The process died.\n{self.last_output()}") from error

        return wait

    def last_output(self) -> str:
        return self._log.read_text(errors="replace")[-_LOG_TAIL:]

    def close(self) -> None:
        for process in self._processes:
            process.kill()  # A call that hangs on a device answers no other signal.
        self._pool.shutdown(cancel_futures=True)


def _begin(variables: Mapping[str, str], log: Path) -> None:
    os.environ.update(variables)
    with log.open("a") as file:
        for descriptor in 1, 2:
            os.dup2(file.fileno(), descriptor)


def _call(function: Callable[..., T], *arguments: Any) -> T:
    try:
        return function(*arguments)
    except Exception:  # Not every exception can be sent to another process.
        raise WorkFailed(traceback.format_exc()) from None
