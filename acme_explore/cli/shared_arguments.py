"""Arguments that several commands take."""

import argparse
from typing import Any

from acme_explore.utils.installation import DEFAULT_LAUNCH

HELP_FORMATTER = argparse.RawDescriptionHelpFormatter


def add_command(subparsers: Any, name: str, command: object, summary: str) -> Any:
    parser = subparsers.add_parser(
        name, help=summary, description=summary, formatter_class=HELP_FORMATTER, allow_abbrev=False
    )
    parser.set_defaults(command=command)
    return parser


def add_source(parser: argparse.ArgumentParser, **options: Any) -> None:
    parser.add_argument(
        "source", metavar="PRESET|FILE.yaml", help="the settings to start from", **options
    )


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "settings", nargs="*", metavar="key=value", help="changes; see `presets --settings`"
    )
    parser.add_argument(
        "--allow-unused", action="store_true", help="only warn of a change that has no effect"
    )


def add_launch_type(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--launch",
        choices=("local_mp", "local_mt", "single"),
        default=DEFAULT_LAUNCH,
        help="a process or a thread per node, or repeatable lockstep; by default %(default)s",
    )


def add_resume(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--resume", action="store_true", help="continue the run in DIR")
    parser.add_argument(
        "--auto-resume",
        action="store_const",
        const="auto",
        dest="resume",
        help="the same if DIR holds a run, and a new run if not",
    )


def count(word: str) -> int:
    """Reads 1000, 1_000 or 1e3. argparse shows this function's name in its error."""
    if not float(word).is_integer():
        raise ValueError(word)
    return int(float(word))


def seeds(words: str) -> list[int]:
    return [int(word) for word in words.split(",")]
