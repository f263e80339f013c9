"""`Learner`: an algorithm's buffers, pre-training stages and trainer.

It knows no transport and no run folder. The learner node adds those, and `make_learner` puts it
behind Acme's interface.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from acme_explore.agents.core.schedules import Progress
from acme_explore.agents.core.spec import OBSERVED, EpisodeObserver, ObserverContext
from acme_explore.agents.core.steps import Inputs, States, learner_step
from acme_explore.agents.core.trainer import DataParallelExecutor, Executor, Trainer
from acme_explore.data.prior import Prior
from acme_explore.replay.batch import Batch
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.extras import ROLLOUT_INFO
from acme_explore.replay.layouts import AnyBuffer
from acme_explore.replay.samplers import MAX_STEPS
from acme_explore.runtime.buffers import (
    OnlineReplay,
    PriorReplay,
    labeled_buffer,
    make_prior_replay,
    training_batch,
)
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.pretraining import (
    Reporter,
    run_stages,
    start_from_stages,
    transformed_prior,
)
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.warm_start import pretrained_policies, reused_stages
from acme_explore.specs.action_limits import LIMITS
from acme_explore.specs.relative_actions import RELATIVE

NamedBuffers = Mapping[str, AnyBuffer]  # By the names of the fields of `Inputs`.


class Learner:
    """Adds each online transition to replay once, and makes the updates that the schedule sets.

    Attributes:
      steps: The number of environment steps whose updates have been made.
      stage_weights: The result of each pre-training stage.
      prior: The prior data, after the algorithm's transform.
    """

    def __init__(
        self,
        experiment: Experiment,
        prior: Prior | None,
        reporter: Reporter,
        *,
        saved: Checkpoint | None = None,
        relabeled: AnyBuffer | None = None,
        observer: EpisodeObserver | None = None,
        labeler_weights: Callable[[], dict[str, Any]] = dict,
        devices: DataParallelExecutor | None = None,
        across_hosts: Callable[[NamedBuffers], Executor] | None = None,
    ) -> None:
        """Pre-trains, fills the buffers of prior data, and compiles the update.

        Args:
          saved: A checkpoint, whose stages are not trained again. `restore` must follow.
          relabeled: The buffer that a relabeler fills, which takes the place of the prior data.
          observer: Takes the place of the algorithm's own, which then runs in a node.
          labeler_weights: Returns the weights of the labeler nodes that label online transitions.
          devices: The executor of a learner with several devices.
          across_hosts: Makes the executor of a learner on several hosts.
        """
        self.steps = 0
        self._experiment, self._labeler_weights = experiment, labeler_weights
        self._agent_spec = agent_spec = experiment.agent_spec
        prior = prior and experiment.learned_prior(prior)
        trained = saved.stage_weights if saved else reused_stages(experiment)
        stage_weights = run_stages(experiment, prior, reporter, trained)
        self.stage_weights = stage_weights
        self.prior = prior and transformed_prior(experiment, prior, stage_weights, reporter)

        prior_buffers = self._load_prior(relabeled)
        self._observer_context = ObserverContext(
            seed=experiment.config.run.seed,
            buffer_size=experiment.buffer_size,
            sample_prior=prior.sample if prior else None,
            keep_alive=reporter.keep_alive,
            prior=self._prior_replay.view if self._prior_replay else None,
            policy=saved.policy if saved else None,
        )
        self._empty_replay(observer)
        self._buffers = {"online": self.replay.buffer, **prior_buffers}
        executor = across_hosts(self._buffers) if across_hosts else devices
        self.trainer = make_trainer(experiment, self._buffers, self._context(), devices, executor)
        if not saved:
            start_from_stages(experiment, self.trainer, stage_weights)
            if policies := pretrained_policies(experiment):
                self.trainer.load_pretrained(agent_spec.rule.name, policies)

    @property
    def critic_updates(self) -> int:
        rule = self._agent_spec.rule
        return int(rule.critic_updates(self.trainer.states[rule.name]))

    def add(self, chunks: Iterable[Chunk], on_added: Callable[[Chunk], object]) -> None:
        """Adds chunks to replay, and calls `on_added` with the part of each that it accepts."""

        def accept(chunk: Chunk) -> None:
            self._add_interventions_to_prior(chunk)
            on_added(chunk)

        self.replay.add(chunks, accept)

    def train(
        self,
        pause: int,
        labeled: Callable[[], int] | None = None,
        meanwhile: Callable[[], object] | None = None,
    ) -> int | None:
        """Handles the next steps, for half a second at most.

        Args:
          pause: The step at which to stop at the latest.
          labeled: Returns the step up to which other nodes' labels are fresh enough to train on.
          meanwhile: Is called repeatedly while the device works.

        Returns:
          How many of those steps got updates, or None if no step was ready.
        """
        progress = Progress(
            trained=self.steps,
            ready=self.replay.ready_steps,
            start_training=self._agent_spec.start_training,
            has_transitions=self.replay.buffer.added > 0,
            labeled=labeled or (lambda: pause),
            steps_per_second=self.trainer.steps_per_second,
        )
        run = self._experiment.config.run
        stop, start = self._agent_spec.schedule.next_updates(progress, pause, run)
        if stop <= self.steps:
            return None
        if start < stop:
            if self._prior_replay:
                stop = min(stop, self._prior_replay.prepare(start))
            inputs = inputs_of(self._buffers, self._context())
            stop = self.trainer.advance(inputs, start, stop, meanwhile)
        self.steps = stop
        self.replay.env_steps = max(self.replay.env_steps, stop)  # Offline, steps count updates.
        return max(0, stop - start)

    def policy(self) -> dict[str, Any]:
        """Returns the policy's weights, with everything else that the actors need."""
        weights = self.trainer.weights(self._agent_spec.rule.name)
        auxiliary = {
            model.name: self.trainer.weights(model.name)
            for model in self._agent_spec.auxiliary_models
        }
        if limits := self._experiment.limits:
            auxiliary[LIMITS] = limits
        if relative := self._experiment.relative:
            auxiliary[RELATIVE] = relative
        return {**weights, **auxiliary, **(self.observer.for_actors() if self.observer else {})}

    def restore(
        self,
        states: States,
        steps: int,
        chunks: Iterable[Chunk],
        on_added: Callable[[Chunk], object],
    ) -> None:
        """Goes back to the models' `states` after `steps`, with a replay of `chunks` alone."""
        self.trainer.restore(states)
        self.steps = steps
        if self.replay.env_steps:
            self._empty_replay()
            self._buffers["online"] = self.replay.buffer
        self.add(chunks, on_added)

    def _load_prior(self, relabeled: AnyBuffer | None) -> NamedBuffers:
        """Returns those of the buffers `prior` and `labeled` that the algorithm samples."""
        experiment, agent_spec, prior = self._experiment, self._agent_spec, self.prior
        self._prior_replay, buffers = None, {}
        if relabeled:
            buffers["prior"] = relabeled
        elif prior and (agent_spec.prior or agent_spec.prior_spec.episode_layout):
            self._prior_replay = make_prior_replay(experiment, prior)
            buffers["prior"] = self._prior_replay.buffer
        if prior and agent_spec.prior and experiment.config.prior.has_labels:
            buffers["labeled"] = labeled_buffer(experiment, prior)
        return buffers

    def _empty_replay(self, observer: EpisodeObserver | None = None) -> None:
        make = self._agent_spec.episode_observer
        self.observer = observer or (make(self._observer_context) if make else None)
        self.replay = OnlineReplay(self._experiment, self.observer)

    def _add_interventions_to_prior(self, chunk: Chunk) -> None:
        if chunk.intervened is None or not isinstance(self._prior_replay, PriorReplay):
            return
        if (taken := chunk.intervened[:-1]).any():
            batch = training_batch(self._experiment, chunk)
            self._prior_replay.add(Batch(*(column[taken] for column in batch)))

    def _context(self) -> dict[str, Any]:
        """Returns what the compiled step finds by name beside its own models' weights."""
        weights = self._labeler_weights()
        if self.observer:
            weights[OBSERVED] = self.observer.for_samplers()
        if self.replay.rollout_info:
            weights[ROLLOUT_INFO] = self.replay.rollout_info._asdict()
        return weights | {MAX_STEPS: np.int32(self._experiment.config.run.max_steps)}


def make_trainer(
    experiment: Experiment,
    buffers: NamedBuffers,
    weights: Mapping[str, Any],
    devices: DataParallelExecutor | None,
    executor: Executor | None,
) -> Trainer:
    """Returns the learner's trainer, which is the same on each of its hosts."""
    agent_spec, with_labelers = experiment.agent_spec, not experiment.labeler_nodes
    labelers = agent_spec.labelers if with_labelers else ()
    models = [agent_spec.rule, *agent_spec.auxiliary_models, *labelers]
    sharding = {"shard": devices.shard} if devices else {}
    on_robot = agent_spec.schedule.is_real_time
    step = learner_step(
        agent_spec, with_labelers=with_labelers, with_interventions=on_robot, **sharding
    )
    if devices:
        for buffer in buffers.values():
            buffer.move_to(devices.here)
    return experiment.trainer(models, step, inputs_of(buffers, weights), executor)


def inputs_of(buffers: NamedBuffers, weights: Mapping[str, Any]) -> Inputs:
    return Inputs(**{name: buffer.view for name, buffer in buffers.items()}, weights=weights)
