"""Passes a run's metrics to the user's callbacks and Acme loggers."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from acme_explore.errors import InputError, suggest
from acme_explore.report.recorder import MetricsLogger, measurements
from acme_explore.runtime.system.interrupt import Interrupt

Callback = Callable[[dict[str, Any]], object]
_SOURCES = ("evaluation", "episode", "learner")


class Logger(Protocol):
    """What is used of Acme's `Logger`."""

    def write(self, data: Any, /) -> object: ...


class Callbacks:
    """Shows each evaluation to the callbacks, and stops the run if one returns True or raises.

    Attributes:
      stopped: Whether a callback stopped the run, before any signal did.
      on_stop: Takes the evaluation for which a callback returned True.
      error: The first exception of a callback, to be raised once the run has saved.
    """

    name = "A callback"

    def __init__(self, callbacks: Callback | Iterable[Callback], interrupt: Interrupt) -> None:
        self._callbacks = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
        self._interrupt = interrupt
        self.stopped = False
        self.on_stop: Callable[[dict[str, Any]], None] = lambda evaluation: None
        self.error: BaseException | None = None
        if not all(map(callable, self._callbacks)):
            raise InputError(
                "callbacks must be functions that take an evaluation, such as "
                "`lambda evaluation: evaluation['success'] >= 0.9`. An Acme Logger goes in logger=."
            )

    def write(self, row: Mapping[str, Any]) -> None:
        if row["source"] != "evaluation" or self.stopped:
            return
        with _saving_on_interrupt(self._interrupt):
            answers = [self._asks_to_stop(callback, row) for callback in self._callbacks]
            if (any(answers) or self.error) and not self._interrupt.signal_number:
                self.stopped = True
                self._interrupt.stop()
                if any(answers):
                    self.on_stop(dict(row))

    def rewind(self, env_steps: int) -> None:
        """Does nothing, so callbacks see the repeated evaluations again."""

    def close(self) -> None:
        pass

    def _asks_to_stop(self, callback: Callback, row: Mapping[str, Any]) -> bool:
        try:
            answer: Any = callback({key: value for key, value in row.items() if key != "source"})
        except (Exception, SystemExit) as error:
            self.error = self.error or error
            return False
        # A lambda that plots or saves returns something too, and must not stop the run.
        is_flag = isinstance(answer, bool) or getattr(answer, "dtype", None) == np.bool_
        return is_flag and bool(np.all(answer))


@contextlib.contextmanager
def _saving_on_interrupt(interrupt: Interrupt) -> Iterator[None]:
    """Takes a KeyboardInterrupt from the user's code for a first Ctrl-C, so that the run saves."""
    try:
        yield
    except KeyboardInterrupt:
        if interrupt.was_signalled:
            raise
        interrupt.stop()


def adapt_loggers(
    logger: Logger | Mapping[str, Logger] | None, interrupt: Interrupt
) -> list[MetricsLogger]:
    """Returns a `MetricsLogger` for one Acme logger, or for each in a mapping by source."""
    if logger is None:
        return []
    if not isinstance(logger, Mapping):
        return [_AcmeLogger(logger, "evaluation", interrupt, with_learner=True)]
    for source in logger.keys() - set(_SOURCES):
        hint = suggest(str(source), _SOURCES, f"The sources are {', '.join(_SOURCES)}.")
        raise InputError(f"logger has the key '{source}', which is no source of metrics. {hint}")
    return [
        _AcmeLogger(each, source, interrupt, with_learner=False) for source, each in logger.items()
    ]


class _AcmeLogger:
    """Writes the rows of one source, as numbers alone.

    Acme's `CSVLogger` takes its columns from the first row, and `TFSummaryLogger` takes no text.
    """

    def __init__(
        self, logger: Logger, source: str, interrupt: Interrupt, with_learner: bool
    ) -> None:
        if isinstance(logger, type) or not hasattr(logger, "write"):
            raise InputError(
                "logger must be an Acme Logger, or another object with a method write(data), or a "
                f"dict of them by source. It is {logger!r:.80}."
            )
        self.name = f"The logger {type(logger).__name__}"
        self._logger, self._source, self._with_learner = logger, source, with_learner
        self._learner: dict[str, Any] = {}
        self._interrupt = interrupt

    def write(self, row: Mapping[str, Any]) -> None:
        if row["source"] == self._source:
            values = {"env_steps": row["env_steps"]} | measurements(row) | self._learner
            with _saving_on_interrupt(self._interrupt):
                self._logger.write(values)
        elif row["source"] == "learner" and self._with_learner:
            self._learner = measurements(row, "learner/")

    def rewind(self, env_steps: int) -> None:
        self._learner = {}

    def close(self) -> None:
        """Leaves the logger open, since its owner may give it to another run."""
        if flush := getattr(self._logger, "flush", None):
            flush()
