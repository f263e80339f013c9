"""Quotes shell commands, and runs the tools that submit jobs. The engines share it."""

import shlex
import shutil
import subprocess
from collections.abc import Sequence

from acme_explore.errors import InputError


def quote_path(path: str) -> str:
    """Quotes all but a leading `~/`, which only the other host's shell can expand."""
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)


def with_input(command: Sequence[str], text: str) -> str:
    """Returns shell text that runs `command` with `text`, unexpanded, as its input."""
    end = "END"
    while end in text.splitlines():
        end += "_"
    return f"{shlex.join(command)} <<'{end}'\n{text}{end}\n"


def require(tool: str) -> None:
    if not shutil.which(tool):
        raise InputError(f"{tool} is not on the path. Install it, or look first with --dry-run.")


def submit(command: Sequence[str], text: str) -> str:
    """Runs `command` with `text` as its input, and returns its output."""
    require(command[0])
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    if result.returncode:
        raise InputError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout
