"""An algorithm as Acme's `Learner`, `Adder` and `Actor`, for a user's own `EnvironmentLoop`.

They run the same compiled update as `train`, in the caller's thread and with no run folder.
"""

import dataclasses
import itertools
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dm_env
import numpy as np

from acme_explore.agents.core.acting import ActionWithExtras, ActorCore, GreedyActorCore
from acme_explore.agents.core.schedules import OffPolicySchedule, next_multiple
from acme_explore.config import sources
from acme_explore.config.settings import Config
from acme_explore.data.source import no_progress
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.acme_compat import Actor, Adder, Learner, Logger, NoOpLogger
from acme_explore.runtime.buffers import OnlineReplay, make_prior_replay
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.memory import check_update_memory
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.replicas import inputs_of, learner_trainer
from acme_explore.runtime.prepare import completed, load_checked_prior, replay_bytes
from acme_explore.runtime.pretraining import run_stages, start_from_stages, transformed_prior
from acme_explore.runtime.prior_fit import fitted_to_prior
from acme_explore.runtime.system.native import start_jax_here
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.in_process import InProcessTables, InProcessTransport
from acme_explore.utils.seeds import derive_seed


def make_environment(
    source: str | Path, overrides: Mapping[str, Any] | None = None
) -> dm_env.Environment:
    """Returns the task of a preset or YAML file, with flat observations and actions in [-1, 1]."""
    config = _config(source, overrides)
    if config.task.control_hz:
        raise InputError(
            "Your own loop would drive this robot with no warm-up and no limits on its actions. "
            "Use `fit` or `train`. If it is a simulator, set control_hz=null."
        )
    environment = load_task(config.task).make_environment()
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
    experiment = Experiment(config, load_task(config.task), Path())
    agent_spec = experiment.agent_spec
    is_off_policy = isinstance(agent_spec.schedule, OffPolicySchedule)
    if not is_off_policy or agent_spec.online.is_episodic or agent_spec.holds_prior_episodes:
        raise InputError(
            f"method={config.run.method} needs whole episodes or rollouts, which only `train` "
            "provides. Use `train`, or a method such as explore."
        )
    if config.run.learner_devices > 1:
        raise InputError("make_learner uses one device. Set learner_devices=1, or use `train`.")
    return LoopLearner(experiment, logger or NoOpLogger())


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


class LoopLearner(Learner):
    """Holds replay and the models. `steps` counts the environment steps that it has handled."""

    def __init__(self, experiment: Experiment, logger: Logger) -> None:
        check_update_memory(experiment, replay_bytes(experiment))
        prior = load_checked_prior(experiment, no_progress)
        for warning in prior.warnings if prior else ():
            warnings.warn(warning, stacklevel=3)
        experiment, _ = fitted_to_prior(experiment, prior)
        self.experiment, self.steps, self._logger = experiment, 0, logger
        self._chunks: list[Chunk] = []
        self._replay = OnlineReplay(experiment)
        self._episodes, self._actors = itertools.count(), itertools.count()

        # Pre-training reports its progress to a supervisor, which here is an unread table.
        tables = InProcessTables(experiment.tables())
        client = NodeClient("learner", InProcessTransport(tables, on_poll=lambda: None))
        self._stage_weights = run_stages(experiment, prior, client)
        self._prior = None
        if prior and experiment.agent_spec.prior:
            prior = transformed_prior(experiment, prior, self._stage_weights, client)
            self._prior = make_prior_replay(experiment, prior)
        self._trainer = learner_trainer(experiment, None, self._buffers(), {}, None)
        start_from_stages(experiment, self._trainer, self._stage_weights)

    def step(self) -> None:
        """Makes the updates for all the steps that the adders have sent, up to `max_steps`."""
        log_every = self.experiment.config.run.log_every
        start_training = self.experiment.agent_spec.start_training
        ready = self._replay.ready_steps
        self.steps = max(self.steps, min(start_training, ready))
        while self.steps < ready:
            stop = min(ready, next_multiple(self.steps, log_every))
            if self._prior:
                stop = min(stop, self._prior.prepare(self.steps))
            self.steps = self._trainer.advance(inputs_of(self._buffers(), {}), self.steps, stop)
            if self.steps % log_every == 0:
                self._logger.write({"env_steps": self.steps, **self._trainer.take_metrics()})

    def get_variables(self, names: Sequence[str]) -> list[Any]:
        """Returns the weights of models such as `policy`, `reward_model` and `rnd`."""
        pretrained = self._stage_weights
        return [pretrained[n] if n in pretrained else self._trainer.weights(n) for n in names]

    def save(self) -> dict[str, Any]:
        return {"steps": self.steps, "states": self._trainer.save(), "chunks": list(self._chunks)}

    def restore(self, state: dict[str, Any]) -> None:
        self._trainer.restore(state["states"])
        self.steps, self._chunks = state["steps"], []
        self._replay = OnlineReplay(self.experiment)
        self._replay.add(state["chunks"], self._chunks.append)
        first_unused = max((chunk.episode + 1 for chunk in self._chunks), default=0)
        self._episodes = itertools.count(max(first_unused, next(self._episodes)))

    def add(self, chunk: Chunk) -> None:
        self._replay.add([chunk], self._chunks.append)

    def new_episode(self) -> int:
        """Returns a number that no episode of any adder has."""
        return next(self._episodes)

    def new_actor_seed(self) -> int:
        return derive_seed(self.experiment.config.run.seed, "acting", next(self._actors))

    def _buffers(self) -> dict[str, Any]:
        prior = {"prior": self._prior.buffer} if self._prior else {}
        return {"online": self._replay.buffer, **prior}


class _LoopAdder(ChunkAdder):
    def __init__(self, learner: LoopLearner) -> None:
        experiment = learner.experiment
        super().__init__(experiment.chunk_length, learner.add, experiment.task.spec.frame_stack)
        self._learner = learner

    def add_first(self, timestep: dm_env.TimeStep) -> None:
        self.episode = self._learner.new_episode()
        super().add_first(timestep)

    def add(self, action: np.ndarray, next_timestep: dm_env.TimeStep, extras: Any = None) -> None:
        """Ignores `extras`, which Acme's own actors give as an empty tuple."""
        super().add(action, next_timestep)


class _LoopActor(Actor):
    def __init__(self, learner: LoopLearner, core: ActorCore, adder: Adder | None) -> None:
        self._learner, self._core, self._adder = learner, core, adder
        self._rng = np.random.default_rng(learner.new_actor_seed())
        self._act = core.begin_episode(self._rng)
        self._step = -1
        self.update()

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        expected = (self._learner.experiment.task.spec.observation_size,)
        if np.shape(timestep.observation) != expected:
            raise InputError(
                f"The environment's observations have shape {np.shape(timestep.observation)}, and "
                f"the learner's {expected}. Use `make_environment`, or flatten them."
            )
        self.update()
        self._act = self._core.begin_episode(self._rng)
        if self._adder:
            self._adder.add_first(timestep)

    def select_action(self, observation: np.ndarray) -> np.ndarray:
        chosen = self._act(self._weights, self._step, observation)
        if not isinstance(chosen, ActionWithExtras):
            return chosen
        if isinstance(self._adder, ChunkAdder):
            self._adder.add_extras(chosen.extras)
        return chosen.action

    def observe(self, action: np.ndarray, next_timestep: dm_env.TimeStep) -> None:
        if self._adder:
            self._adder.add(action, next_timestep)

    def update(self, wait: bool = False) -> None:
        if self._step != self._learner.steps:
            self._step, names = self._learner.steps, self._core.weight_names
            self._weights = dict(zip(names, self._learner.get_variables(names), strict=True))


def _config(source: str | Path, overrides: Mapping[str, Any] | None) -> Config:
    changes = sources.plain(overrides or {})
    config = resolve(sources.read_source(str(source), changes), changes)
    config = completed(config, "single")
    return dataclasses.replace(config, run=dataclasses.replace(config.run, labelers="learner"))
