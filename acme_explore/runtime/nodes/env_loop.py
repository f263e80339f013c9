"""Runs episodes in Acme's environment loop, for training and for evaluation.

Several environments in one actor.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dm_env
import numpy as np

from acme_explore.agents.acting import (
    ActionWithExtras,
    ActorCore,
    BatchedActorCore,
    GreedyActorCore,
    HasResetOptions,
)
from acme_explore.envs.chain import HANDOVER, OUTCOMES, SKILL, SUBTASK
from acme_explore.envs.environment import Environment
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.runtime.acme_compat import Actor, Adder, EnvironmentLoop, NoOpLogger
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.seeds import derive_seed


class GenericActor(Actor):
    """Acts in an environment with the `weights` it was last given, which date from `step`."""

    def __init__(
        self,
        environment: Environment,
        acting: ActorCore,
        on_step: Callable[[], None],
        adder: Adder | None = None,
    ) -> None:
        self.weights: Mapping[str, Weights] = {}
        self.step = 0
        self.environment = environment
        self._acting = acting
        self._choosing = acting if isinstance(acting, HasResetOptions) else None
        self._on_step = on_step
        self._adder = adder
        self._loop = EnvironmentLoop(environment, self, logger=NoOpLogger())

    def run_episode(self, seed: int, options: dict[str, Any] | None = None) -> Mapping[str, Any]:
        self.prepare_episode(seed, options)
        return self._loop.run_episode()

    def prepare_episode(self, seed: int, options: dict[str, Any] | None = None) -> None:
        """The next episode's reset and action noise follow from `seed` alone."""
        self.rng = np.random.default_rng(derive_seed(seed, "acting"))
        if self._choosing:
            options = self._choosing.reset_options(self.weights, self.rng)
        self.environment.seed_next_reset(seed, options)
        self._act = self._acting.begin_episode(self.rng)

    def select_action(self, observation: np.ndarray) -> np.ndarray:
        chosen = self._act(self.weights, self.step, observation)
        if not isinstance(chosen, ActionWithExtras):
            return chosen
        if isinstance(self._adder, ChunkAdder):
            self._adder.add_extras(chosen.extras)
        if chosen.is_last:
            self.environment.end_after_next_step()
        return chosen.action

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        if self._adder:
            self._adder.add_first(timestep)

    def observe(self, action: np.ndarray, next_timestep: dm_env.TimeStep) -> None:
        if self._adder:
            self._adder.add(action, next_timestep, self.environment.success)

    def update(self, wait: bool = False) -> None:
        self._on_step()


def evaluate_policy(
    environment: Environment,
    weights: Weights,
    *,
    episodes: int,
    seed: int,
    on_step: Callable[[], None] = lambda: None,
    adder: Adder | None = None,
) -> dict[str, Any]:
    """Returns the mean action's results. Success and returns are None where there are none."""
    environment.needs_rewards = False
    rollout = GenericActor(environment, GreedyActorCore(), on_step, adder)
    rollout.weights = {"policy": weights}
    returns, lengths, successes, endings = [], [], [], []
    for index in range(episodes):
        result = rollout.run_episode(derive_seed(seed, "evaluation", index))
        returns.append(float(result["episode_return"]))
        lengths.append(result["episode_length"])
        successes.append(environment.success)
        endings.append(environment.info)
    reported = any(success is not None for success in successes)
    score = environment.task_info.score(float(np.mean(returns)))
    return ({} if score is None else {"score": score}) | {
        "episodes": episodes,
        "success": successes.count(True) / episodes if reported else None,
        "return": float(np.mean(returns)) if environment.gives_rewards else None,
        "return_std": float(np.std(returns)) if environment.gives_rewards else None,
        "episode_length": float(np.mean(lengths)),
        **_by_subtask(environment, weights, endings, seed, on_step),
    }


def _by_subtask(
    environment: Environment,
    weights: Weights,
    endings: Sequence[Mapping[str, Any]],
    seed: int,
    on_step: Callable[[], None],
) -> dict[str, float]:
    """Returns each subtask's success from a scripted start, and from where the policy left it."""
    subtasks = environment.task_info.chain.subtasks if environment.task_info.chain else ()
    rollout, results = GenericActor(environment, GreedyActorCore(), on_step), {}
    rollout.weights = {"policy": weights}
    for index, subtask in enumerate(subtasks if len(subtasks) > 1 else ()):
        successes = 0
        for episode in range(len(endings)):
            rollout.run_episode(derive_seed(seed, subtask.name, episode), {SUBTASK: index})
            successes += bool(environment.success)
        results[SKILL + subtask.name] = successes / len(endings)
        if index:
            chained = [ending[OUTCOMES].get(subtask.name, False) for ending in endings]
            results[HANDOVER + subtask.name] = float(np.mean(chained))
    return results


class VectorEnvLoop:
    """Steps rollouts side by side, a phase at a time, while that phase is in the CPU's cache.

    `begin_episode` takes a lane's index, and returns the seed of its next episode.
    """

    def __init__(
        self,
        rollouts: Sequence[GenericActor],
        acting: ActorCore,
        begin_episode: Callable[[int], int],
    ) -> None:
        self._rollouts, self._begin_episode = rollouts, begin_episode
        self._together = acting if isinstance(acting, BatchedActorCore) else None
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
