"""`Clock`: starts an environment's steps at a fixed rate, for the setting `control_hz`."""

import statistics
import time
from collections.abc import Callable

_POLL_SECONDS = 0.05
_STALE_SECONDS = 1.0  # Beyond two periods.
_WINDOW_SECONDS, _WINDOW_STEPS = 10.0, 10  # The rate is judged once both have passed.
_SLOWEST_PERIODS = 1.5


class Stopped(Exception):
    """The robot must stop, so the step or reset that was due did not start."""


class StaleAction(RuntimeError):
    """An action was not sent, since the observation that it answers is too old."""


class Clock:
    """Gives each step a time to start, one period after that of the step before.

    A step that comes too late starts at once, and moves the later times with it. Catching up would
    send a robot several commands in quick succession.

    Attributes:
      steps: The steps that have started.
      in_episode: Whether the environment has been reset, and has not reached its last step.
      lateness: The seconds by which the latest step started after its time.
      must_stop: Is asked just before each step and each reset.
      is_closed: Whether the robot's parking has begun, perhaps in another thread.
    """

    def __init__(self, hz: float) -> None:
        self.steps, self.in_episode, self.lateness = 0, False, 0.0
        self.must_stop: Callable[[], bool] = lambda: False
        self.is_closed = self._was_suspended = False
        self._period, self._due = 1 / hz, -float("inf")
        self._is_first_step, self._started = True, 0.0
        self._intervals: list[float] = []
        self._window_seconds = 0.0
        self.note_observation()

    def begin_episode(self) -> None:
        self.in_episode = self._is_first_step = True
        self.note_observation()

    def end_episode(self) -> None:
        self.in_episode = self._was_suspended = False

    def note_suspension(self) -> None:
        self._was_suspended = True

    def note_observation(self) -> None:
        """A call that was suspended may have read its sensors before, so the older time stays."""
        if not self._was_suspended:
            self._observed_at = time.time()  # The monotonic clock stands while a computer sleeps.

    def check_stop(self) -> None:
        if self.is_closed or self.must_stop():
            raise Stopped

    def wait(self) -> None:
        """Returns when the next step may start. Raises if it must not."""
        self._check_rate()
        arrived = time.monotonic()
        if self._is_first_step:  # A reset takes as long as it needs.
            self._due = max(self._due, arrived)
        while self._due - time.monotonic() > 2 * _POLL_SECONDS:
            self.check_stop()
            time.sleep(_POLL_SECONDS)
        time.sleep(max(0.0, self._due - time.monotonic()))
        self.check_stop()
        if (age := time.time() - self._observed_at) > 2 * self._period + _STALE_SECONDS:
            raise StaleAction(
                f"An action was not sent, since its observation was {age:.1f} s old. The process "
                "was suspended, or this computer is too slow for the policy."
            )
        started, self._was_suspended = time.monotonic(), False
        if not self._is_first_step:
            self._intervals.append(started - self._started)
            self._window_seconds += self._intervals[-1]
        self.lateness = max(0.0, started - self._due)
        is_on_time = arrived <= self._due and self.lateness < self._period / 2
        self._due = (self._due if is_on_time else started) + self._period
        self.steps, self._is_first_step, self._started = self.steps + 1, False, started

    def _check_rate(self) -> None:
        """Takes the median, so that a gripper or a gesture may block some of the steps."""
        if self._window_seconds < _WINDOW_SECONDS or len(self._intervals) < _WINDOW_STEPS:
            return
        usual = statistics.median(self._intervals)
        self._intervals, self._window_seconds = [], 0.0
        if usual > _SLOWEST_PERIODS * self._period:
            raise RuntimeError(
                f"The robot misses its periods: it steps at {1 / usual:.3g} Hz, and control_hz is "
                f"{1 / self._period:g}. Its actions then mean something else than in the data. "
                "Make the environment's step quicker, or start a run with a lower control_hz."
            )
