"""Runs episodes in Acme's environment loop, for training and for evaluation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import acme
import dm_env
import numpy as np
from acme import adders
from acme.utils import loggers

from acme_explore.agents.acting import Acting, ChoosesStart, Greedy, Noted
from acme_explore.envs.chain import HANDOVER, OUTCOMES, SKILL, SUBTASK
from acme_explore.envs.environment import Environment
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.seeds import derive_seed


class Rollout(acme.Actor):
    """Acts in an environment with the `weights` it was last given, which date from `step`."""

    def __init__(
        self,
        environment: Environment,
        acting: Acting,
        on_step: Callable[[], None],
        adder: adders.Adder | None = None,
    ) -> None:
        self.weights: Mapping[str, Weights] = {}
        self.step = 0
        self.environment = environment
        self._acting = acting
        self._choosing = acting if isinstance(acting, ChoosesStart) else None
        self._on_step = on_step
        self._adder = adder
        self._loop = acme.EnvironmentLoop(environment, self, logger=loggers.NoOpLogger())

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
        if not isinstance(chosen, Noted):
            return chosen
        if isinstance(self._adder, ChunkAdder):
            self._adder.note(chosen.note)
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
    adder: adders.Adder | None = None,
) -> dict[str, Any]:
    """Returns the mean action's results. Success and returns are None where there are none."""
    environment.needs_rewards = False
    rollout = Rollout(environment, Greedy(), on_step, adder)
    rollout.weights = {"policy": weights}
    returns, lengths, successes, endings = [], [], [], []
    for index in range(episodes):
        result = rollout.run_episode(derive_seed(seed, "evaluation", index))
        returns.append(float(result["episode_return"]))
        lengths.append(result["episode_length"])
        successes.append(environment.success)
        endings.append(environment.info)
    reported = any(success is not None for success in successes)
    score = environment.facts.score(float(np.mean(returns)))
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
    subtasks = environment.facts.chain.subtasks if environment.facts.chain else ()
    rollout, results = Rollout(environment, Greedy(), on_step), {}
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
