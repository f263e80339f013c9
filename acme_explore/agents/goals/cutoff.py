"""The lowest value that a chosen goal may have. It follows how often goals are reached."""

import collections

from acme_explore.agents.goals.config import GoalSettings

_WINDOW_EPISODES = 10
_EPISODE_SHARE = 0.8  # A goal should leave time to explore beyond it.


def cutoff_floor(gamma: float, episode_steps: int) -> float:
    steps, discount = _EPISODE_SHARE * episode_steps, min(gamma, 0.99)
    return -steps if gamma == 1 else -(1 - discount**steps) / (1 - discount)


class Cutoff:
    def __init__(self, settings: GoalSettings, episode_steps: int) -> None:
        self._settings, self._floor = settings, cutoff_floor(settings.gamma, episode_steps)
        self.value = self._lowest_seen = max(settings.initial_cutoff, self._floor)
        self._window: collections.deque[bool] = collections.deque(maxlen=_WINDOW_EPISODES)

    def add(self, reached: bool, lowest_value: float) -> None:
        """Takes an episode's outcome, and the lowest value among the candidates at its reset."""
        self._window.append(reached)
        if len(self._window) < _WINDOW_EPISODES:
            return
        self._lowest_seen = max(self._floor, min(self._lowest_seen, lowest_value))
        rate, (low, high) = (
            sum(self._window) / _WINDOW_EPISODES,
            self._settings.cutoff_success_threshold,
        )
        if rate >= high:
            self.value = max(self._lowest_seen, self.value - 1)
        elif rate <= low:
            self.value = max(self._floor, min(self._settings.initial_cutoff, self.value + 1))
        if not low < rate < high:
            self._window.clear()
