"""Child processes, which pause and die with their parent, and their environment."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType

import psutil

from acme_explore.runtime.system import native

STACK_SECONDS = 0.2  # For a process to write its stacks.
KILL_SECONDS = 5.0  # For a killed process to be gone.

_EXEC_CHILD = Path(__file__).with_name("exec_child.py")
_LOG_TAIL_LINES = 30
_LOG_LINE_LENGTH = 200


class NodeProcess:
    """A node's process, which writes its output to `log` and dies with the supervisor.

    It runs in its own session, so that Ctrl-C reaches only the supervisor. It inherits the open
    files in `descriptors`. With `offline`, it has a network of its own, which leads nowhere.
    """

    def __init__(
        self,
        command: Sequence[str],
        variables: Mapping[str, str],
        log: Path,
        offline: bool,
        descriptors: Sequence[int] = (),
    ) -> None:
        self._log = log
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                child_command(command, offline),
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                start_new_session=True,
            )
        self.pid = self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def describe_exit(self) -> str:
        return describe_exit(self._process.returncode, self._log)

    def log_stacks(self) -> None:
        """Has the process write each thread's stack to its log, even from inside native code."""
        self._process.send_signal(signal.SIGUSR2)
        time.sleep(STACK_SECONDS)

    def kill(self) -> None:
        """Ends the process and whatever it started."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=KILL_SECONDS)


def describe_exit(code: int, log: Path) -> str:
    """Returns how a process ended, followed by the last lines of its log."""
    how = f"exited with code {code}"
    if code < 0:
        how = f"was ended by signal {-code} ({signal.strsignal(-code)})"
    tail = log.read_text("utf-8", errors="replace").splitlines()[-_LOG_TAIL_LINES:]
    lines = (line[:_LOG_LINE_LENGTH] for line in tail)
    return "\n".join([f"Its process {how}. The end of {log}:", *lines])


def child_command(command: Sequence[str], offline: bool = False) -> list[str]:
    """Wraps a command so that it dies with this process.

    With `offline`, the command also gets a network namespace of its own.
    """
    if sys.platform != "linux":  # Only Linux can tie a process to its parent.
        return list(command)
    script = [sys.executable, "-I", "-S", str(_EXEC_CHILD)]
    return [*script, str(os.getpid()), str(int(offline)), *command]


def python_path() -> str:
    """Returns a PYTHONPATH with which a child can import whatever this process can."""
    return os.pathsep.join(map(os.path.abspath, sys.path))


def node_environment(device: str, threads: int | None, scratch: str) -> dict[str, str]:
    """Returns a node's environment variables."""
    variables = {
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "TF_CPP_MIN_LOG_LEVEL": "2",
        **os.environ,
        "PYTHONPATH": python_path(),
        "PYTHONUNBUFFERED": "1",
        "PYTHONFAULTHANDLER": "1",
        "TMPDIR": scratch,
    }
    if library := native.find_libpython():
        folders = (os.environ.get("LD_LIBRARY_PATH"), str(library.parent))
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    variables |= native.jax_environment(threads, device)
    return variables | ({"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {})


@contextlib.contextmanager
def pausing_children() -> Iterator[None]:
    """Makes Ctrl-Z suspend every descendant with this process, and `fg` or `bg` resume them.

    The terminal cannot reach them, since they run in sessions of their own.
    """
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "SIGTSTP"):
        yield
        return
    before = signal.signal(signal.SIGTSTP, _pause)
    try:
        yield
    finally:
        signal.signal(signal.SIGTSTP, before or signal.SIG_DFL)


def _pause(number: int, frame: FrameType | None) -> None:
    paused: set[psutil.Process] = set()
    try:
        # It repeats, since a child may start another before it is suspended.
        while running := set(psutil.Process().children(recursive=True)) - paused:
            paused |= running
            for process in running:
                with contextlib.suppress(psutil.Error):
                    process.suspend()
        signal.raise_signal(signal.SIGSTOP)  # It returns when this process is resumed.
    finally:
        for process in paused:
            with contextlib.suppress(psutil.Error):
                process.resume()
