"""`Clock`: starts an environment's steps at a fixed rate, for the setting `control_hz`."""

import time


class Clock:
    """Gives each step a time to start, one period after that of the step before.

    A step that comes too late starts at once, and moves the later times with it. Catching up would
    send a robot several commands in quick succession.

    Attributes:
      steps: The steps that have started.
      in_episode: Whether the environment has been reset, and has not reached its last step.
      lateness: The seconds by which the latest step started after its time.
    """

    def __init__(self, hz: float) -> None:
        self.steps, self.in_episode, self.lateness = 0, False, 0.0
        self._period, self._due = 1 / hz, -float("inf")
        self._is_first_step = True

    def begin_episode(self) -> None:
        self.in_episode = self._is_first_step = True

    def end_episode(self) -> None:
        self.in_episode = False

    def wait(self) -> None:
        """Returns when the next step may start."""
        arrived = time.monotonic()
        if self._is_first_step:  # A reset takes as long as it needs.
            self._due = max(self._due, arrived)
        time.sleep(max(0.0, self._due - arrived))
        started = time.monotonic()
        self.lateness = max(0.0, started - self._due)
        is_on_time = arrived <= self._due and self.lateness < self._period / 2
        self._due = (self._due if is_on_time else started) + self._period
        self.steps, self._is_first_step = self.steps + 1, False
