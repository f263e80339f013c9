"""MEGA's adaptive Q-value cutoff, which keeps the selected goals within the policy's reach."""

import collections

from acme_explore.agents.goals.config import GoalSettings

_WINDOW_EPISODES = 10
_EPISODE_SHARE = 0.8  # A goal should leave time to explore beyond it.


class Cutoff:
    """Holds in `value` the lowest Q-value that a selected goal may have.

    The cutoff falls by 1 when most recent episodes have reached their goals, and rises by 1 when
    few have.
    """

    def __init__(self, settings: GoalSettings, episode_steps: int) -> None:
        self._settings, self._floor = settings, cutoff_floor(settings.gamma, episode_steps)
        self.value = self._lowest_seen = max(settings.initial_cutoff, self._floor)
        self._window: collections.deque[bool] = collections.deque(maxlen=_WINDOW_EPISODES)

    def add(self, reached: bool, lowest_value: float) -> None:
        """Records an episode's outcome, and the lowest Q-value among its goal candidates."""
        self._window.append(reached)
        if len(self._window) < _WINDOW_EPISODES:
            return
        self._lowest_seen = max(self._floor, min(self._lowest_seen, lowest_value))
        rate = sum(self._window) / _WINDOW_EPISODES
        low, high = self._settings.cutoff_success_threshold
        if rate >= high:
            self.value = max(self._lowest_seen, self.value - 1)
        elif rate <= low:
            self.value = max(self._floor, min(self._settings.initial_cutoff, self.value + 1))
        if not low < rate < high:
            self._window.clear()


def cutoff_floor(gamma: float, episode_steps: int) -> float:
    """Returns the lowest cutoff: about the value of a goal that is 80% of an episode away."""
    steps, discount = _EPISODE_SHARE * episode_steps, min(gamma, 0.99)
    return -steps if gamma == 1 else -(1 - discount**steps) / (1 - discount)
