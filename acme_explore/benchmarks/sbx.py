"""Runs SBX and Stable-Baselines3 as baselines, in a separate virtual environment.

SBX needs a newer JAX than this package does.
"""

import contextlib
import glob
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acme_explore.benchmarks.measuring import Workload
from acme_explore.errors import InputError
from acme_explore.files import cache_folder

_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))"


def find_python(given: str | None, *, install: bool) -> str:
    """Returns the interpreter of an environment that has SBX."""
    if given:
        if not (found := shutil.which(os.path.expanduser(given))):
            raise InputError(f"--sbx-python {given} is not a program. Give the path of a python.")
        return found
    folder = cache_folder() / "sbx"
    if not (folder / "installed").exists():
        if not install:
            raise InputError(
                "This benchmark needs SBX in an environment of its own. Add --install-sbx to fetch "
                f"it into {folder} (some GB, with PyTorch), or name one with --sbx-python."
            )
        _run([_newer_python(), "-m", "venv", "--clear", str(folder)])
        _run([str(folder / "bin/pip"), "install", "--quiet", "sbx-rl"])
        (folder / "installed").touch()
    return str(folder / "bin/python")


@contextlib.contextmanager
def running(
    python: str, work: Mapping[str, Any], worker: str = "sbx"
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
            raise InputError(f"SBX failed under {python}: {_last_line(errors.read())}")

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


def _run(command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise InputError(f"Installing SBX failed: {_last_line(result.stderr)}")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
