"""Environment loops for training and evaluation: Acme's own, and one for many environments."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dm_env
import numpy as np

from acme_explore.agents.core.acting import (
    ActionWithExtras,
    ActorCore,
    BatchedActorCore,
    GreedyActorCore,
    HasResetOptions,
)
from acme_explore.base_policy import BasePolicy
from acme_explore.config.settings import RunSettings
from acme_explore.envs.chained import success_by_subtask
from acme_explore.envs.environment import Environment
from acme_explore.envs.task import Task
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.runtime.acme_compat import Actor, Adder, EnvironmentLoop, NoOpLogger
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.specs.action_limits import LIMITS, state_of
from acme_explore.specs.relative_actions import RELATIVE, commanded
from acme_explore.utils.seeds import derive_seed, own_global_generators

_LONGEST_TIME_LIMIT = 1_000_000
_ENDLESS_EVALUATION_STEPS = 10_000


class GenericActor(Actor):
    """An Acme actor that runs an `ActorCore` in one environment.

    Its owner sets `weights`, and `step`, the learner's step at which they were published. `on_step`
    is called after each environment step. An episode is cut short after `max_steps`. With a `base`
    policy, the core's actions only correct the base's, and the extra is whether an operator acted.
    """

    def __init__(
        self,
        environment: Environment,
        acting: ActorCore,
        on_step: Callable[[], None],
        adder: Adder | None = None,
        max_steps: int | None = None,
        base: BasePolicy | None = None,
    ) -> None:
        self._base = base
        self.weights: Mapping[str, Weights] = {}
        self.step = 0
        self.environment = environment
        self._acting = acting
        self._with_reset_options = acting if isinstance(acting, HasResetOptions) else None
        self._on_step = on_step
        self._adder = adder
        if isinstance(adder, ChunkAdder) and environment.keeps_frames:
            adder.read_frames = environment.small_frames
        self._max_steps, self._steps = max_steps, 0
        self._extras: Any = ()  # Those of the newest action.
        self._loop = EnvironmentLoop(environment, self, logger=NoOpLogger())

    def run_episode(self, seed: int, options: dict[str, Any] | None = None) -> Mapping[str, Any]:
        self.prepare_episode(seed, options)
        return self._loop.run_episode()

    def prepare_episode(self, seed: int, options: dict[str, Any] | None = None) -> None:
        """Seeds the next episode, whose reset and action noise depend on `seed` alone."""
        self.rng = np.random.default_rng(derive_seed(seed, "acting"))
        if self._with_reset_options:
            options = self._with_reset_options.reset_options(self.weights, self.rng)
        self.environment.seed_next_reset(seed, options)
        if (guard := self.environment.guard) and LIMITS in self.weights.get("policy", ()):
            guard.limits = self.weights["policy"][LIMITS]
        self._act, self._steps = self._acting.begin_episode(self.rng), 0
        if self._base:
            self._base.reset()

    def select_action(self, observation: np.ndarray) -> np.ndarray:
        self._steps += 1
        if self._steps == self._max_steps:
            self.environment.end_after_next_step()
        chosen = self._act(self.weights, self.step, observation)
        if not isinstance(chosen, ActionWithExtras):
            self._extras = ()
            return self.command(chosen, observation)
        self._extras = np.asarray(chosen.extras)
        if chosen.is_last:
            self.environment.end_after_next_step()
        return self.command(chosen.action, observation)

    def command(self, action: np.ndarray, observation: np.ndarray) -> np.ndarray:
        """Returns the environment's action in [-1, 1], for one that the networks have given."""
        policy, environment = self.weights.get("policy", {}), self.environment
        if not (self._base or RELATIVE in policy):
            return action
        state = state_of(environment.spec, observation)
        if not self._base:
            return commanded(policy, action, state)
        if environment.intervention is not None:  # Its chunk was planned for another state.
            self._base.reset()
        base_action = self._base(environment.raw_observation, state)
        return commanded(policy, action, state, base_action)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        if self._adder:
            self._adder.add_first(timestep)

    def observe(self, action: np.ndarray, next_timestep: dm_env.TimeStep) -> None:
        environment, clock = self.environment, self.environment.clock
        sent = action if environment.limited is None else environment.limited
        taken = sent if environment.intervention is None else environment.intervention
        if self._base:
            self._extras = np.array([environment.intervention is not None], np.float32)
        if isinstance(self._adder, ChunkAdder):
            self._adder.add(
                taken,
                next_timestep,
                self._extras,
                success=environment.success,
                intervened=environment.intervention is not None,
                lateness=clock.lateness if clock else None,
            )
        elif self._adder:
            self._adder.add(taken, next_timestep, self._extras)

    def update(self, wait: bool = False) -> None:
        self._on_step()


def evaluation_limit(run: RunSettings, task: Task) -> int | None:
    """Returns the steps after which to cut an evaluation's episodes, if they might never end.

    That is so if the task's time limit is too long for any training episode to reach it.
    """
    reachable = max(min(run.max_steps, _LONGEST_TIME_LIMIT), _ENDLESS_EVALUATION_STEPS)
    return _ENDLESS_EVALUATION_STEPS if task.episode_steps > reachable else None


@own_global_generators()
def evaluate_policy(
    environment: Environment,
    weights: Weights,
    *,
    episodes: int,
    seed: int,
    on_step: Callable[[], None] = lambda: None,
    adder: Adder | None = None,
    max_steps: int | None = None,
    base: BasePolicy | None = None,
) -> dict[str, Any]:
    """Runs episodes with the policy's mean action, and returns their statistics.

    Success and returns are None if the environment does not report them. An episode in which an
    operator intervened is no success.
    """
    environment.needs_rewards = False
    actor = GenericActor(environment, GreedyActorCore(), on_step, adder, max_steps, base)
    actor.weights = {"policy": weights}
    returns, lengths, successes, final_infos, helped = [], [], [], [], 0
    own_successes = []
    for index in range(episodes):
        result = actor.run_episode(derive_seed(seed, "evaluation", index))
        returns.append(float(result["episode_return"]))
        lengths.append(result["episode_length"])
        successes.append(environment.success and not environment.was_helped)
        if environment.env_success is not None:
            own_successes.append(environment.env_success and not environment.was_helped)
        helped += environment.was_helped
        final_infos.append(environment.info)
    reported = any(success is not None for success in successes)
    score = environment.task_info.score(float(np.mean(returns)))
    subtask_actor = GenericActor(environment, GreedyActorCore(), on_step, None, max_steps, base)
    subtask_actor.weights = actor.weights
    return ({} if score is None else {"score": score}) | {
        "episodes": episodes,
        "success": successes.count(True) / episodes if reported else None,
        "return": float(np.mean(returns)) if environment.gives_rewards else None,
        "return_std": float(np.std(returns)) if environment.gives_rewards else None,
        "episode_length": float(np.mean(lengths)),
        **({"env_success": sum(own_successes) / episodes} if own_successes else {}),
        **({"helped_episodes": helped} if helped else {}),
        **success_by_subtask(environment, subtask_actor.run_episode, final_infos, seed),
    }


class VectorEnvLoop:
    """Steps the environments of several actors side by side.

    Each phase of a step runs for all of them in turn, while its code is in the CPU's cache.
    `begin_episode` takes an environment's index, and returns the seed of its next episode.
    """

    def __init__(
        self,
        actors: Sequence[GenericActor],
        acting: ActorCore,
        begin_episode: Callable[[int], int],
    ) -> None:
        self._actors, self._begin_episode = actors, begin_episode
        self._batched = acting if isinstance(acting, BatchedActorCore) else None
        self._timesteps: dict[int, dm_env.TimeStep] = {}

    def step(self) -> None:
        actors = list(enumerate(self._actors))
        for index, actor in actors:
            if index not in self._timesteps or self._timesteps[index].last():
                actor.prepare_episode(self._begin_episode(index))
                self._timesteps[index] = actor.environment.reset()
                actor.observe_first(self._timesteps[index])
        observations = np.array([self._timesteps[index].observation for index, _ in actors])
        actions = self._select_actions(observations)
        own_actions, results = self._actors[0].environment.own_action(actions), []
        for index, actor in actors:
            results.append(actor.environment.simulate(own_actions[index, ...]))
            actor.update()
        for index, actor in actors:
            self._timesteps[index] = actor.environment.interpret(results[index])
            actor.observe(actions[index], self._timesteps[index])

    def _select_actions(self, observations: np.ndarray) -> np.ndarray:
        if self._batched:
            first, rngs = self._actors[0], [actor.rng for actor in self._actors]
            actions = self._batched.act_together(first.weights, first.step, observations, rngs)
            return first.command(actions, observations)
        pairs = zip(self._actors, observations, strict=True)
        return np.array([actor.select_action(observation) for actor, observation in pairs])
