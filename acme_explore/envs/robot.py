"""What stands between the agent and an environment that has `control_hz`: a clock and a guard."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from acme_explore.config.settings import TaskSettings
from acme_explore.errors import InputError, NonFiniteError
from acme_explore.specs.action_limits import ActionLimiter, Limits, limits_without_data, state_of
from acme_explore.specs.task_spec import TaskSpec

_POLL_SECONDS = 0.05
_STALE_SECONDS = 1.0  # Beyond two periods.
_WINDOW_SECONDS, _WINDOW_STEPS = 10.0, 10  # The rate is judged once both have passed.
_SLOWEST_PERIODS = 1.5
# How many times the largest value so far counts as wild. A contact force or a prize is a leap too.
_WILD_BOUNDED, _WILD_UNBOUNDED, _WILD_REWARD = 100, 1000, 1_000_000
_NO_BOUND = 1e9  # A larger bound stands for infinity.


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


class Guard:
    """The last check of a robot's actions, and the first of its readings.

    Attributes:
      limits: Those of the policy that acts. They apply from the next episode.
      observation: The latest that `read` has accepted.
    """

    def __init__(self, spec: TaskSpec, settings: TaskSettings, observation_space: Any) -> None:
        self.limits: Limits | None = None
        if settings.max_action_change is not None:
            self.limits = limits_without_data(spec, stated_change(settings, spec))
        self._spec = spec
        self._limiter: ActionLimiter | None = None
        self._declared, self._is_bounded = _largest_bound(observation_space)
        self._largest_reading = self._largest_reward = 0.0  # Both stay 0 until the first.

    def begin_episode(self) -> None:
        self._limiter = ActionLimiter(self.limits, self._spec) if self.limits else None

    def read(self, observation: np.ndarray) -> None:
        """Takes each flat observation. One that no sensor could have measured raises."""
        largest = float(np.abs(state_of(self._spec, observation)).max(initial=0.0))
        recorded = float((self.limits or {}).get("largest_reading", 0.0))
        known = max(self._largest_reading, recorded)
        usual = max(1.0, self._declared, known or (0.0 if self._is_bounded else largest))
        # The bounds alone may be careless, so they get the wider margin until a reading agrees.
        factor = _WILD_BOUNDED if self._is_bounded and known else _WILD_UNBOUNDED
        if largest > factor * usual:
            raise NonFiniteError(
                f"The robot's observation holds {largest:g}, where nothing has exceeded {usual:g} "
                "so far, so it is not stored. Check the sensor. If such a value is right, "
                "declare it in the bounds of observation_space."
            )
        self._largest_reading, self.observation = max(usual, largest), observation

    def read_reward(self, reward: float) -> None:
        """Raises for a reward that would outweigh all others for the rest of the run."""
        usual = max(1.0, self._largest_reward or abs(reward))
        if abs(reward) > _WILD_REWARD * usual:
            raise NonFiniteError(
                f"The robot's reward is {reward:g}, where none has exceeded {usual:g} in size so "
                "far, so that step is not stored. Check the sensor, or scale the rewards down."
            )
        self._largest_reward = max(usual, abs(reward))

    def checked(self, action: np.ndarray) -> np.ndarray:
        """Returns the environment's own action for one in [-1, 1], within the limits."""
        if not np.isfinite(action).all():
            raise NonFiniteError(f"The policy's action is {action}, and was not sent to the robot.")
        env_action: np.ndarray = self._spec.to_env_action(action).astype(self._spec.env_action_type)
        return self._limiter(env_action, self.observation) if self._limiter else env_action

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


def _largest_bound(space: object) -> tuple[float, bool]:
    """Returns the largest magnitude that a space declares, and whether all of it has bounds."""
    if parts := getattr(space, "spaces", None):
        inner = parts.values() if hasattr(parts, "values") else parts
        largest, is_bounded = zip(*map(_largest_bound, inner), strict=True)
        return max(largest), all(is_bounded)
    bounds = np.abs(np.array([getattr(space, end, np.inf) for end in ("low", "high")], np.float64))
    return float(bounds[bounds < _NO_BOUND].max(initial=0.0)), bool((bounds < _NO_BOUND).all())
