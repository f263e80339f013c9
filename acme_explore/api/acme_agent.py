"""An algorithm as Acme's `Learner`, `Adder` and `Actor`, for a user's own `EnvironmentLoop`.

They run the same compiled update as `train`, in the caller's thread and with no run folder.
"""

import itertools
import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dm_env
import numpy as np

from acme_explore.agents.core.acting import (
    ActionWithExtras,
    ActorCore,
    GreedyActorCore,
    HasResetOptions,
)
from acme_explore.agents.core.schedules import next_multiple
from acme_explore.config import sources
from acme_explore.config.settings import Config
from acme_explore.data.prior import Prior
from acme_explore.data.source import no_progress
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime import acme_compat
from acme_explore.runtime.acme_compat import Actor, Adder, Logger, NoOpLogger
from acme_explore.runtime.cameras import with_reduction
from acme_explore.runtime.configure import describe_choice, resolve, settle
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.learner import Learner
from acme_explore.runtime.memory import check_update_memory
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.prepare import load_checked_prior, replay_bytes, settled
from acme_explore.runtime.system.native import start_jax_here
from acme_explore.utils.seeds import derive_seed


def make_environment(
    source: str | Path, overrides: Mapping[str, Any] | None = None
) -> dm_env.Environment:
    """Returns the task of a preset or YAML file, with flat observations and actions in [-1, 1]."""
    config = _config(source, overrides)
    environment = with_reduction(load_task(config.task), config).make_environment()
    environment.seed_next_reset(config.run.seed)
    return environment


def make_learner(
    source: str | Path, overrides: Mapping[str, Any] | None = None, *, logger: Logger | None = None
) -> "LoopLearner":
    """Returns an `acme.Learner`, after loading the prior data and running any pre-training.

    `source` and `overrides` are those of `train`. `logger` gets the losses every `log_every` steps.
    """
    config = _config(source, overrides)
    start_jax_here(config.run.threads, config.run.device)
    task = with_reduction(load_task(config.task), config)
    experiment = Experiment(config := settled(config, "single", task), task, Path())
    if config.choice:
        logging.getLogger(__name__).warning(describe_choice(config.choice))
    _check_fits_a_loop(experiment)
    check_update_memory(experiment, replay_bytes(experiment))
    prior = load_checked_prior(experiment, no_progress)
    for warning in prior.warnings if prior else ():
        warnings.warn(warning, stacklevel=2)
    return LoopLearner(experiment, prior, logger or NoOpLogger())


def make_adder(learner: "LoopLearner") -> Adder:
    """Returns an `acme.adders.Adder` that sends steps to the learner. Use one for each actor."""
    return _LoopAdder(learner)


def make_actor(
    learner: "LoopLearner", *, adder: Adder | None = None, evaluation: bool = False
) -> Actor:
    """Returns an `acme.Actor` that follows the learner's weights.

    It explores as the actors of `train` do. With `evaluation` it takes the policy's mean action.
    """
    core = GreedyActorCore() if evaluation else learner.experiment.agent_spec.acting
    return _LoopActor(learner, core, adder)


class LoopLearner(acme_compat.Learner):
    """The learner of `train`, behind Acme's interface."""

    def __init__(self, experiment: Experiment, prior: Prior | None, logger: Logger) -> None:
        self.experiment, self._logger = experiment, logger
        self._learner = Learner(experiment, prior, _NoReports())
        self._chunks: list[Chunk] = []
        self._episodes, self._actors = itertools.count(), itertools.count()

    @property
    def steps(self) -> int:
        """The number of environment steps that it has handled."""
        return self._learner.steps

    def step(self) -> None:
        """Makes the updates for all the steps that the adders have sent, up to `max_steps`."""
        learner, log_every = self._learner, self.experiment.config.run.log_every
        while (updated := learner.train(next_multiple(learner.steps, log_every))) is not None:
            if updated and learner.steps % log_every == 0:
                self._logger.write({"env_steps": learner.steps, **learner.trainer.take_metrics()})

    def get_variables(self, names: Sequence[str]) -> list[Any]:
        """Returns the weights of models such as `policy`, `reward_model` and `rnd`."""
        return [self._weights(name) for name in names]

    def save(self) -> dict[str, Any]:
        states = self._learner.trainer.save()
        return {"steps": self.steps, "states": states, "chunks": list(self._chunks)}

    def restore(self, state: dict[str, Any]) -> None:
        self._chunks = []
        self._learner.restore(state["states"], state["steps"], state["chunks"], self._chunks.append)
        first_unused = max((chunk.episode + 1 for chunk in self._chunks), default=0)
        self._episodes = itertools.count(max(first_unused, next(self._episodes)))

    def add(self, chunk: Chunk) -> None:
        self._learner.add([chunk], self._chunks.append)

    def new_episode(self) -> int:
        """Returns a number that no episode of any adder has."""
        return next(self._episodes)

    def new_actor_seed(self) -> int:
        return derive_seed(self.experiment.config.run.seed, "acting", next(self._actors))

    def _weights(self, name: str) -> Any:
        learner = self._learner
        if name in learner.stage_weights:
            return learner.stage_weights[name]
        is_policy = name == self.experiment.agent_spec.rule.name
        return learner.policy() if is_policy else learner.trainer.weights(name)


class _NoReports(NoOpLogger):
    """The `Reporter` of a learner that has no supervisor."""

    def keep_alive(self) -> None:
        pass

    def show_activity(self, text: str, done: int, total: int | None) -> None:
        pass

    def log(self, text: str) -> None:
        pass


class _LoopAdder(ChunkAdder):
    def __init__(self, learner: LoopLearner) -> None:
        experiment = learner.experiment
        super().__init__(experiment.chunk_length, learner.add, experiment.task.spec.frame_stack)
        self._learner = learner

    def add_first(self, timestep: dm_env.TimeStep) -> None:
        self.episode = self._learner.new_episode()
        super().add_first(timestep)


class _LoopActor(Actor):
    def __init__(self, learner: LoopLearner, core: ActorCore, adder: Adder | None) -> None:
        self._learner, self._core, self._adder = learner, core, adder
        self._rng = np.random.default_rng(learner.new_actor_seed())
        self._act = core.begin_episode(self._rng)
        self._extras: Any = ()  # Those of the newest action.
        self._fetch_weights()

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        expected = (self._learner.experiment.task.spec.observation_size,)
        if np.shape(timestep.observation) != expected:
            raise InputError(
                f"The environment's observations have shape {np.shape(timestep.observation)}, and "
                f"the learner's {expected}. Use `make_environment`, or flatten them."
            )
        self._fetch_weights()  # An episode observer changes them even if no step was handled.
        self._act = self._core.begin_episode(self._rng)
        if self._adder:
            self._adder.add_first(timestep)

    def select_action(self, observation: np.ndarray) -> np.ndarray:
        chosen = self._act(self._weights, self._step, observation)
        if not isinstance(chosen, ActionWithExtras):
            self._extras = ()
            return chosen
        self._extras = np.asarray(chosen.extras)
        return chosen.action

    def observe(self, action: np.ndarray, next_timestep: dm_env.TimeStep) -> None:
        if isinstance(self._adder, ChunkAdder):
            self._adder.add(action, next_timestep, self._extras)
        elif self._adder:  # Its table may have no place for extras.
            self._adder.add(action, next_timestep)

    def update(self, wait: bool = False) -> None:
        if self._step != self._learner.steps:
            self._fetch_weights()

    def _fetch_weights(self) -> None:
        self._step, names = self._learner.steps, self._core.weight_names
        self._weights = dict(zip(names, self._learner.get_variables(names), strict=True))


def _check_fits_a_loop(experiment: Experiment) -> None:
    """Refuses an algorithm that must control its environments, which belong to the user's loop."""
    config, agent_spec = experiment.config, experiment.agent_spec
    needs = {
        "collects its own rollouts": agent_spec.schedule.collects_rollouts,
        "takes no step in an environment": not agent_spec.schedule.takes_env_steps,
        "chooses how each episode starts": isinstance(agent_spec.acting, HasResetOptions),
        "ends episodes early, by go_reset_percent": getattr(config.agent, "go_reset_percent", 0),
    }
    for reason in filter(needs.get, needs):
        raise InputError(
            f"method={config.run.method} {reason}, so it cannot run in your own loop. Use `train`, "
            "or a method such as explore."
        )
    if config.run.continue_from or config.base_policy:
        raise InputError("make_learner takes neither continue_from nor base_policy. Use `train`.")
    if config.run.learner_devices > 1:
        raise InputError("make_learner uses one device. Set learner_devices=1, or use `train`.")


def _config(source: str | Path, overrides: Mapping[str, Any] | None) -> Config:
    changes = sources.plain(overrides or {})
    values = sources.read_source(str(source), changes)
    config = settle(resolve(values, changes | {"labelers": "learner"}), "single")
    if config.task.control_hz:
        raise InputError(
            "Your own loop would drive this robot with no warm-up and no limits on its actions. "
            "Use `fit` or `train`. If it is a simulator, set control_hz=null."
        )
    return config
