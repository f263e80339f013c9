"""Commands whose output nobody reads: a closed pipe, a closed descriptor, a terminal that went."""

import contextlib
import os
import subprocess
import sys

import pytest
from helpers import CORRIDOR, ONLINE, SUPPORT, summary

COMMAND = sys.executable, "-m", "acme_explore"


@contextlib.contextmanager
def unread(kind):
    """Yields a descriptor whose other end is closed."""
    other_end, descriptor = os.pipe() if kind == "pipe" else os.openpty()
    os.close(other_end)
    yield descriptor
    os.close(descriptor)


def run(*words, shell="", **streams):
    command = ["sh", "-c", f'exec "$@" {shell}', "sh", *COMMAND, *map(str, words)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, cwd=SUPPORT, text=True, timeout=300, **streams)


@pytest.mark.parametrize("kind", ["pipe", "terminal"])
def test_a_command_keeps_its_exit_code_and_prints_no_traceback(kind):
    with unread(kind) as descriptor:
        result = run("presets", stdout=descriptor)
        assert (result.returncode, result.stderr) == (0, "")
        assert run("presets", "nonesuch", stdout=descriptor, stderr=descriptor).returncode == 2


def test_an_error_does_not_move_to_standard_output_when_standard_error_is_closed():
    result = run("presets", "nonesuch", shell="2>&-")
    assert (result.returncode, result.stdout) == (2, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_that_a_full_disk_loses_is_a_failure():
    result = run("presets", shell=">/dev/full")
    assert result.returncode == 1
    assert result.stderr == "error: Cannot write the output: No space left on device.\n"


@pytest.mark.runs
@pytest.mark.parametrize(
    ("trouble", "shell", "code", "status"),
    [
        ("null", "", 0, "finished"),
        pytest.param("raise", "", 1, "failed", marks=pytest.mark.slow),
        pytest.param("null", "<&- >&- 2>&-", 0, "finished", marks=pytest.mark.slow),
    ],
)
def test_a_run_ends_as_it_would_have(tmp_path, trouble, shell, code, status):
    kwargs = f"env_kwargs={{trouble: {trouble}, trouble_at: {50 if code else 'null'}}}"
    words = "train", CORRIDOR, ONLINE, "max_steps=100", kwargs, "--launch=single", "--out", tmp_path
    with unread("pipe") as pipe:
        assert run(*words, shell=shell, stdout=pipe, stderr=pipe).returncode == code
    assert summary(tmp_path)["status"] == status
