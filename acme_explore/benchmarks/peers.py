"""Runs other libraries as baselines, each in a virtual environment of its own.

SBX needs a newer JAX than this package does, and RLtools brings MKL.
"""

import contextlib
import glob
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from acme_explore.benchmarks.measuring import Workload
from acme_explore.errors import InputError
from acme_explore.utils.files import cache_folder

_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))"


class Peer(NamedTuple):
    """A library to compare with. Its flags and its folder have its `name` in lower case."""

    name: str
    requirements: tuple[str, ...]
    size: str
    needs_newer_python: bool = False


SBX = Peer("SBX", ("sbx-rl",), "some GB, with PyTorch", needs_newer_python=True)
RLTOOLS = Peer("RLtools", ("rltools[mkl]", "gymnasium"), "1 GB; it needs a C++ compiler")


def find_python(peer: Peer, given: str | None, *, install: bool) -> str:
    """Returns the interpreter of an environment that has the library."""
    key = peer.name.lower()
    if given:
        if not (found := shutil.which(os.path.expanduser(given))):
            raise InputError(f"--{key}-python {given} is not a program. Give the path of a python.")
        return found
    folder = cache_folder() / key
    if not (folder / "installed").exists():
        if not install:
            raise InputError(
                f"This benchmark needs {peer.name} in an environment of its own. Add "
                f"--install-{key} to fetch it into {folder} ({peer.size}), or name one with "
                f"--{key}-python."
            )
        python = _newer_python() if peer.needs_newer_python else sys.executable
        _install(peer, [python, "-m", "venv", "--clear", str(folder)])
        _install(peer, [str(folder / "bin/pip"), "install", "--quiet", *peer.requirements])
        (folder / "installed").touch()
    return str(folder / "bin/python")


@contextlib.contextmanager
def running(
    peer: Peer, python: str, work: Mapping[str, Any], worker: str
) -> Iterator[tuple[Workload, dict[str, str]]]:
    """Starts a worker on all cores, and yields its compiled workload and library versions."""
    command = [python, "-I", str(Path(__file__).with_name(f"{worker}_worker.py")), json.dumps(work)]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):

        def read_reply() -> Any:
            assert process.stdout
            if line := process.stdout.readline():
                return json.loads(line)
            errors.seek(0)
            raise InputError(f"{peer.name} failed under {python}: {_last_line(errors.read())}")

        def train(seconds: float) -> float:
            print(seconds, file=process.stdin, flush=True)
            return read_reply()

        try:
            yield train, read_reply()
        finally:
            process.kill()


def _newer_python() -> str:
    pyenv = os.environ.get("PYENV_ROOT", os.path.expanduser("~/.pyenv"))
    on_path = map(shutil.which, ("python3", "python3.13", "python3.12", "python3.11"))
    for python in filter(None, (*on_path, *sorted(glob.glob(f"{pyenv}/versions/3.*/bin/python")))):
        if subprocess.run([python, "-c", _NEW_ENOUGH], capture_output=True).returncode == 0:
            return python
    raise InputError("The newest JAX needs Python 3.11 or later. Install one, or use --sbx-python.")


def _install(peer: Peer, command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise InputError(f"Installing {peer.name} failed: {_last_line(result.stderr)}")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
