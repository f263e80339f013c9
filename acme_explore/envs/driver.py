"""One process drives a robot at a time, and closes it however that process ends."""

import contextlib
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.wrappers import layers
from acme_explore.errors import InputError
from acme_explore.utils.files import digest_of

_STOP_SIGNALS = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"


def lock_name(settings: TaskSettings, env: Any = None) -> str | None:
    """Returns what tells a robot from others, or None for a built-in simulator.

    Without `robot_name`, that is the module of `env=`, or of the innermost layer once it is made.
    Another class, wrapper or entry of `env_kwargs` may well drive the same machine.
    """
    from acme_explore.envs.tasks import catalog

    if settings.env in catalog.TASKS:
        return None
    if settings.robot_name:
        return f"robot_name={settings.robot_name}"
    if env is not None:
        return type(layers(env)[-1]).__module__
    module = settings.env.rpartition(":")[0]
    return settings.env if module in ("", "gym", "gymnasium") else module


@contextlib.contextmanager
def locked(name: str | None, *, shared: bool = False) -> Iterator[None]:
    """Holds a robot's lock. Commands that only read its spaces may share it.

    It locks a folder and not a file, since the machine's other users can then open it too.
    """
    folder = Path(tempfile.gettempdir(), f"acme-explore-robot-{digest_of(name)}")
    if not name or (shared and not folder.exists()):
        yield
        return
    if os.name != "posix":
        raise InputError("control_hz needs Linux or macOS. On Windows, use WSL.")
    import fcntl

    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o755)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"The robot ({name}) is in use by another command on this machine. Wait for that "
                "one, or stop it. If they are two robots, give each its own robot_name."
            ) from None
        # Closing is not enough if the robot's driver has forked.
        cleanup.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield


@contextlib.contextmanager
def handling(names: Sequence[str], handler: Callable[[int], Any]) -> Iterator[None]:
    """Handles those of the signals that are not ignored. Only the main thread can."""
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in names if hasattr(signal, name)):
                if (before := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                    restore.callback(signal.signal, number, before)
                    signal.signal(number, lambda number, frame: handler(number))
        yield


def unwinding_on_signals() -> contextlib.AbstractContextManager[None]:
    """Makes a signal that would end or suspend the process unwind it, which closes the robot."""

    def unwind(number: int) -> NoReturn:
        raise KeyboardInterrupt if number == signal.SIGTSTP else SystemExit(128 + number)

    numbers = {name: getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)}
    unhandled = [name for name in numbers if signal.getsignal(numbers[name]) == signal.SIG_DFL]
    return handling(unhandled, unwind)


@contextlib.contextmanager
def postponing_signals() -> Iterator[None]:
    """Holds signals back until the block has succeeded, so that none cuts the parking short."""
    arrived: list[int] = []
    with handling(_STOP_SIGNALS, arrived.append):
        yield
    for number in arrived[:1]:
        signal.raise_signal(number)
