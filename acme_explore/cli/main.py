"""The `acme-explore` command."""

import argparse
import contextlib
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from acme_explore.cli import cluster_commands
from acme_explore.cli.arguments import make_parser
from acme_explore.errors import InputError, RunFailed
from acme_explore.report.streams import OutputLost, lasting_output
from acme_explore.runtime.system.exiting import run_as_command
from acme_explore.runtime.system.interrupt import stop_signals


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit code, whether or not anyone reads its output."""
    if arguments is None:
        return run_as_command(lambda: main(sys.argv[1:]))
    try:
        with lasting_output():
            return _run(arguments)
    except OutputLost as error:
        with lasting_output():
            print(f"error: Cannot write the output: {error.strerror}.", file=sys.stderr)
        return 1


def _run(arguments: Sequence[str]) -> int:
    parser = make_parser()
    # argparse stops collecting key=value words at the first option, and leaves the rest over.
    options, leftover = parser.parse_known_args(arguments)
    unknown = [word for word in leftover if word.startswith("-") or "settings" not in options]
    if unknown:
        parser.error(
            f"unrecognized arguments: {' '.join(unknown)} (settings are written key=value)"
        )
    if leftover:
        options.settings += leftover

    # So that a robot is closed, also if a signal comes before a run's own handlers are in place.
    for number in set(stop_signals()) - {signal.SIGINT}:
        signal.signal(number, _exit_on_signal)
    try:
        with _refusing_unused(options):
            return options.command(options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except RunFailed as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _refusing_unused(options: argparse.Namespace) -> contextlib.AbstractContextManager[None]:
    """Has the typed settings refused if they have no effect. A sweep's may suit only some runs."""
    if getattr(options, "allow_unused", True) or options.command is cluster_commands.sweep:
        return contextlib.nullcontext()
    from acme_explore.config.unused import refusing

    keys = [word.partition("=")[0] for word in options.settings]
    return refusing(keys + ["actors"] * bool(getattr(options, "actors", None)))


def _exit_on_signal(number: int, frame: object) -> NoReturn:
    sys.exit(128 + number)
