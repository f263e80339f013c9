"""What stands between the agent and an environment that has `control_hz`."""

import contextlib
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import numpy as np

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.action_limits import ActionLimiter, Limits, limits_without_data, state_of
from acme_explore.envs.spec import TaskSpec
from acme_explore.errors import InputError, NonFiniteError
from acme_explore.files import digest_of

_WILD_FACTOR = 1000
_NO_BOUND = 1e9  # A larger bound stands for infinity.


class Guard:
    """The last check of a robot's actions, and the first of its readings.

    Attributes:
      limits: Those of the policy that acts. They apply from the next episode.
    """

    def __init__(self, spec: TaskSpec, settings: TaskSettings, observation_space: object) -> None:
        self.limits: Limits | None = None
        if settings.max_action_change is not None:
            self.limits = limits_without_data(spec, stated_change(settings, spec))
        self._spec = spec
        self._limiter: ActionLimiter | None = None
        self._declared = max(1.0, _largest_bound(observation_space))
        self._largest_reading: float | None = None

    def begin_episode(self) -> None:
        self._limiter = ActionLimiter(self.limits, self._spec) if self.limits else None

    def read(self, observation: np.ndarray) -> None:
        """Takes each flat observation. One that no sensor could have measured raises."""
        largest = float(np.abs(state_of(self._spec, observation)).max(initial=0.0))
        usual = max(self._declared, self._largest_reading or largest)
        if largest > _WILD_FACTOR * usual:
            raise NonFiniteError(
                f"The robot's observation holds {largest:g}, where nothing has exceeded {usual:g} "
                "so far, so that step is not stored. Check the sensor. If such a value is right, "
                "declare it in the bounds of observation_space."
            )
        self._largest_reading, self._observation = max(usual, largest), observation

    def checked(self, action: np.ndarray) -> np.ndarray:
        """Returns the environment's own action for one in [-1, 1], within the limits."""
        if not np.isfinite(action).all():
            raise NonFiniteError(f"The policy's action is {action}, and was not sent to the robot.")
        env_action: np.ndarray = self._spec.to_env_action(action).astype(self._spec.env_action_type)
        return self._limiter(env_action, self._observation) if self._limiter else env_action

    def follow_operator(self, action: np.ndarray) -> None:
        """Measures the next change from this action in [-1, 1], which the robot really took."""
        if self._limiter:
            self._limiter.previous = self._spec.to_env_action(action).ravel()


def stated_change(settings: TaskSettings, spec: TaskSpec) -> np.ndarray:
    """Returns `max_action_change` for each of the action's values."""
    if spec.choices:
        raise InputError("max_action_change cannot limit discrete actions. Remove it.")
    change = np.array(settings.max_action_change, np.float64)
    if change.shape not in ((), (spec.action_size,)) or not (change >= 0).all():
        raise InputError(
            f"max_action_change={change.tolist()} is not valid. Give one number of 0 or more, or "
            f"one for each of the action's {spec.action_size} values."
        )
    return np.full(spec.action_size, change)


def _largest_bound(space: object) -> float:
    if parts := getattr(space, "spaces", None):
        return max(map(_largest_bound, parts.values() if hasattr(parts, "values") else parts))
    bounds = np.abs(np.array([getattr(space, name, 0) for name in ("low", "high")], np.float64))
    return float(bounds[bounds < _NO_BOUND].max(initial=0.0))


@contextlib.contextmanager
def driving(settings: TaskSettings) -> Iterator[None]:
    """Holds a robot for this process, from before its environment is made until it is closed.

    Meanwhile a signal that would end the process unwinds it, so that the robot is closed.
    """
    from acme_explore.envs.tasks import catalog

    if os.name != "posix":
        raise InputError("control_hz needs Linux or macOS. On Windows, use WSL.")
    with contextlib.ExitStack() as cleanup:
        if settings.env not in catalog.TASKS:  # Each copy of a simulator is a robot of its own.
            cleanup.enter_context(_locked(settings))
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP:
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, _unwind)
                    cleanup.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _unwind(number: int, frame: object) -> NoReturn:
    """Ctrl-Z acts as Ctrl-C, since a suspended process would leave its last command in force."""
    raise KeyboardInterrupt if number == signal.SIGTSTP else SystemExit(128 + number)


@contextlib.contextmanager
def _locked(settings: TaskSettings) -> Iterator[None]:
    """Locks a folder and not a file, since the machine's other users can then open it too."""
    import fcntl

    name = digest_of([settings.env, settings.env_kwargs])
    folder = Path(tempfile.gettempdir(), f"acme-explore-robot-{name}")
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o755)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"The robot '{settings.env}' is in use by another command on this machine. Wait "
                "for that one, or stop it. A second robot needs other env_kwargs."
            ) from None
        try:
            yield
        finally:  # Closing is not enough if the robot's driver has forked.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)
