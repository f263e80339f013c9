"""The errors that users see."""

import difflib
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """The user's input was refused. The message names the cause and the fix."""


class RunFailed(RuntimeError):
    """A node raised, died or hung. The message has the node's name and traceback."""

    def __init__(self, node: str, details: str) -> None:
        super().__init__(f"Node '{node}' failed.\n{details.rstrip()}")
        self.node = node


class RunInterrupted(KeyboardInterrupt):
    """A signal stopped the run, which has saved what it could and can be resumed."""

    def __init__(self, signal_number: int, summary: dict[str, Any]) -> None:
        super().__init__()
        self.signal_number = signal_number
        self.summary = summary


class NonFiniteError(ArithmeticError):
    """A loss, a weight or a value from the environment is NaN or infinite."""


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """Returns a sentence naming the known word nearest to a misspelt one, or `otherwise`."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f"Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else otherwise


def check_format_version(found: object, supported: int, what: object) -> None:
    """Refuses a stored file whose format this release does not know."""
    if found != supported:
        raise InputError(
            f"{what} has format version {found}, and this release reads version {supported}. "
            "Use the release that wrote it, or a newer one."
        )


def printable(line: str) -> str:
    """Escapes control characters, since names from a data file must not control the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
