"""Several environments in one actor."""

from collections.abc import Callable, Sequence

import dm_env

from acme_explore.runtime.nodes.rollout import Rollout


class Lanes:
    """Steps rollouts side by side. All choose before any moves, while the policy is in the cache.

    `begin_episode` takes a lane's index, and returns the seed of its next episode.
    """

    def __init__(self, rollouts: Sequence[Rollout], begin_episode: Callable[[int], int]) -> None:
        self._rollouts, self._begin_episode = rollouts, begin_episode
        self._timesteps: dict[int, dm_env.TimeStep] = {}

    def step(self) -> None:
        lanes = list(enumerate(self._rollouts))
        for lane, rollout in lanes:
            if lane not in self._timesteps or self._timesteps[lane].last():
                rollout.prepare_episode(self._begin_episode(lane))
                self._timesteps[lane] = rollout.environment.reset()
                rollout.observe_first(self._timesteps[lane])
        actions = [r.select_action(self._timesteps[lane].observation) for lane, r in lanes]
        for lane, rollout in lanes:
            self._timesteps[lane] = rollout.environment.step(actions[lane])
            rollout.observe(actions[lane], self._timesteps[lane])
            rollout.update()
