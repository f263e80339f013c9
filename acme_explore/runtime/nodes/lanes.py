"""Several environments in one actor."""

from collections.abc import Callable, Sequence

import dm_env
import numpy as np

from acme_explore.agents.acting import Acting, ActsTogether
from acme_explore.runtime.nodes.rollout import Rollout


class Lanes:
    """Steps rollouts side by side, a phase at a time, while that phase is in the CPU's cache.

    `begin_episode` takes a lane's index, and returns the seed of its next episode.
    """

    def __init__(
        self, rollouts: Sequence[Rollout], acting: Acting, begin_episode: Callable[[int], int]
    ) -> None:
        self._rollouts, self._begin_episode = rollouts, begin_episode
        self._together = acting if isinstance(acting, ActsTogether) else None
        self._timesteps: dict[int, dm_env.TimeStep] = {}

    def step(self) -> None:
        lanes = list(enumerate(self._rollouts))
        for lane, rollout in lanes:
            if lane not in self._timesteps or self._timesteps[lane].last():
                rollout.prepare_episode(self._begin_episode(lane))
                self._timesteps[lane] = rollout.environment.reset()
                rollout.observe_first(self._timesteps[lane])
        actions = self._choose(np.array([self._timesteps[lane].observation for lane, _ in lanes]))
        own_actions, results = self._rollouts[0].environment.own_action(actions), []
        for lane, rollout in lanes:
            results.append(rollout.environment.simulate(own_actions[lane, ...]))
            rollout.update()
        for lane, rollout in lanes:
            self._timesteps[lane] = rollout.environment.interpret(results[lane])
            rollout.observe(actions[lane], self._timesteps[lane])

    def _choose(self, observations: np.ndarray) -> np.ndarray:
        if self._together:
            first, rngs = self._rollouts[0], [rollout.rng for rollout in self._rollouts]
            return self._together.act_together(first.weights, first.step, observations, rngs)
        return np.array([r.select_action(observations[i]) for i, r in enumerate(self._rollouts)])
