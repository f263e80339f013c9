"""The learner node, which trains the policy and writes the run's checkpoints."""

import math
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from acme_explore.agents.core.schedules import Progress, UpdateRange, next_multiple
from acme_explore.agents.core.spec import OBSERVED, ObserverContext
from acme_explore.agents.core.trainer import Executor
from acme_explore.data.prior import Prior
from acme_explore.replay.batch import Batch
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.extras import ROLLOUT_INFO
from acme_explore.replay.samplers import MAX_STEPS, Inputs
from acme_explore.report.metrics import ExperienceRanges
from acme_explore.runtime.acme_compat import Learner
from acme_explore.runtime.buffers import (
    OnlineReplay,
    PriorReplay,
    labeled_buffer,
    make_prior_replay,
    training_batch,
)
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.checkpointer import Checkpointer
from acme_explore.runtime.nodes.evaluator import EvaluationRequests
from acme_explore.runtime.nodes.label_client import LabelClient
from acme_explore.runtime.nodes.labeler import send_labeler_state
from acme_explore.runtime.nodes.learner_stats import (
    ControlStats,
    EpisodeStats,
    LabelSampler,
    LearnerMeter,
    failure_warning,
)
from acme_explore.runtime.nodes.replicas import (
    MultiHostExecutor,
    inputs_of,
    learner_trainer,
    open_devices,
)
from acme_explore.runtime.pretraining import run_stages, start_from_stages, transformed_prior
from acme_explore.runtime.storage.bundle import EMBEDDINGS, restore_tree, write_sample
from acme_explore.runtime.storage.checkpoints import Checkpoint, read_checkpoint
from acme_explore.runtime.storage.chunk_log import ChunkLog
from acme_explore.runtime.transport.client import NodeClient, NodeEvent
from acme_explore.runtime.transport.interface import INCOMING
from acme_explore.runtime.warm_start import initial_chunks, pretrained_policies
from acme_explore.specs.action_limits import LIMITS

_PROGRESS_SECONDS = 0.5
# Under `control_hz`, the steps that wait for updates take neither side longer than this.
_BACKLOG_SECONDS = 30


class LearnerNode(Learner):
    """Adds each online transition to replay once, and makes the updates that the schedule sets.

    It takes no new chunks while updates are outstanding, which limits the actors to its pace. A
    robot cannot be held back, so under `control_hz` it skips the updates that it has no time for.
    """

    def __init__(self, experiment: Experiment, prior: Prior | None, client: NodeClient) -> None:
        self._experiment, self._client = experiment, client
        self._run, self._agent_spec = experiment.config.run, experiment.agent_spec
        devices = open_devices(experiment, rank=0)
        send_labeler_state(experiment, client)
        sample_prior = prior.sample if prior else None
        self._episode_stats = EpisodeStats(experiment.task.maze)
        self._has_warned_of_failures = False
        self._control_hz = experiment.config.task.control_hz
        self._control_stats = ControlStats(self._control_hz) if self._control_hz else None
        self._ranges = ExperienceRanges(prior if self._agent_spec.prior else None)
        self._labels = LabelClient(experiment, client)
        self._evaluations = EvaluationRequests(experiment, client)
        saved = read_checkpoint(experiment.checkpoint) if experiment.checkpoint else None
        self._stage_weights = (
            saved.stage_weights if saved else run_stages(experiment, prior, client)
        )
        prior = prior and transformed_prior(experiment, prior, self._stage_weights, client)
        samples_prior = self._agent_spec.prior or self._agent_spec.prior_spec.episode_layout
        holds_prior = samples_prior and not self._labels.window
        self._prior_replay = make_prior_replay(experiment, prior) if prior and holds_prior else None

        prior_view = self._prior_replay.view if self._prior_replay else None
        context = ObserverContext(
            self._run.seed, experiment.buffer_size, sample_prior, client.keep_alive, prior_view
        )
        make_observer = self._agent_spec.episode_observer
        self._observer = make_observer(context) if make_observer else None
        self._replay = OnlineReplay(experiment, self._observer)
        self._buffers = {"online": self._replay.buffer}
        if prior_replay := self._prior_replay or self._labels.window:
            self._buffers["prior"] = prior_replay.buffer
        if prior and self._agent_spec.prior and experiment.config.prior.has_labels:
            self._buffers["labeled"] = labeled_buffer(experiment, prior)
        executor: Executor | None = devices
        if devices and experiment.placement.learner_hosts > 1:
            executor = MultiHostExecutor(experiment, devices, self._buffers, client)
        self._trainer = learner_trainer(
            experiment, devices, self._buffers, self._context_weights(), executor
        )
        self._trained = 0  # The number of steps whose updates have been made.
        if saved:
            self.restore(saved)
        else:
            start_from_stages(experiment, self._trainer, self._stage_weights)
            if policies := pretrained_policies(experiment):
                self._trainer.load_pretrained(self._agent_spec.rule.name, policies)
            self._log = ChunkLog(experiment.folder)

        self._meter = LearnerMeter(self._trained, self._updates(), self._agent_spec.start_training)
        self._checkpointer = Checkpointer(experiment, client, self._trained)
        self._at_episode_end = self._saving = self._ending = self._has_updated = False
        self._progress_at = 0.0
        if not experiment.checkpoint:
            self._replay.add(initial_chunks(experiment), self._record)
        for name, weights in self._stage_weights.items():
            client.publish_weights(name, weights, 0)
        self._label_sampler = LabelSampler(experiment, prior) if prior else None
        self._sample_labels()
        self._publish_policy()
        device_kind = jax.local_devices()[0].device_kind
        client.report(NodeEvent.STARTED, device_kind=device_kind, **self._counters())
        if self._run.eval_at_start and not (self._trained or self._evaluations.save()):
            self._evaluations.request(0, self._policy())

    def step(self) -> bool:
        received = self._labels.receive()
        if self._checkpointer.write_if_ready():
            return self._after_checkpoint()
        if self._saving:
            return self._submit_checkpoint() or received
        if self._ending:
            return False
        if self._client.stopping or self._trained == self._run.max_steps:
            return self._begin_checkpoint(is_last=True)
        if self._trained >= self._replay.ready_steps or self._control_hz:
            if self._checkpointer.is_due(self._trained, self._at_episode_end):
                return self._begin_checkpoint(is_last=False)
            self._at_episode_end = False
            self._take_chunks()
        return self._train() or received

    def get_variables(self, names: Sequence[str]) -> list[Any]:
        return [self._trainer.weights(name) for name in names]

    def save(self) -> Checkpoint | None:
        """Returns the run's state, once every labeler node has sent its own."""
        answers = self._labels.states()
        if answers is None:
            return None
        states = self._trainer.save()
        trained_steps = dict.fromkeys(states, self._trained)
        for name, (info, arrays) in answers.items():
            states[name] = arrays[name]
            # A labeler may be ahead, on transitions that never reached the log.
            trained_steps[name] = min(info["trained"], self._replay.env_steps)
        return Checkpoint(
            env_steps=self._replay.env_steps,
            log_position=self._log.commit(),
            next_episode=self._episode_stats.next_episode,
            trained_steps=trained_steps,
            policy=self._policy(),
            states=states,
            stage_weights=self._stage_weights,
            window=self._labels.window.save() if self._labels.window else {},
            evaluation=self._evaluations.save(),
        )

    def restore(self, state: Checkpoint) -> None:
        self._trainer.restore(restore_tree(self._trainer.states, state.states))
        self._trained = state.trained_steps[self._agent_spec.rule.name]
        self._evaluations.restore(state.evaluation)
        if self._labels.window:
            self._labels.window.restore(state.window)
        self._replay.add(self._replay.logged(state, self._client.keep_alive), self._observe)
        self._replay.env_steps = state.env_steps  # Offline, there is no log that counts them.
        self._log = ChunkLog(self._experiment.folder, state.log_position)
        self._client.log(
            f"Restored {self._experiment.checkpoint} and {state.env_steps:,} transitions of replay."
        )

    def close(self) -> None:
        self._log.close()

    def _take_chunks(self) -> None:
        self._replay.add(self._client.transport.take_chunks(INCOMING), self._record)

    def _record(self, chunk: Chunk) -> None:
        """Writes a chunk that replay has accepted to the chunk log, and to the statistics."""
        self._log.append(chunk)
        steps_before = self._replay.env_steps - chunk.length
        self._meter.observe({"weight_lag": steps_before - chunk.version}, chunk.length)
        self._at_episode_end |= chunk.ends_episode
        shift = self._experiment.config.task.reward_shift
        if not self._has_warned_of_failures and (warning := failure_warning(chunk, shift)):
            self._has_warned_of_failures = True
            self._client.warn(warning)
        self._observe(chunk)

    def _observe(self, chunk: Chunk) -> None:
        self._ranges.add(chunk)
        episode = self._episode_stats.add(chunk)
        if self._control_stats:
            control = self._control_stats.add(chunk)
            episode = episode and episode | control
            self._add_interventions_to_prior(chunk)
        # A resumed run keeps the metrics of the episodes that it had trained on.
        if episode and episode["env_steps"] > self._trained:
            self._client.write(episode)

    def _add_interventions_to_prior(self, chunk: Chunk) -> None:
        assert chunk.intervened is not None
        if (taken := chunk.intervened[:-1]).any() and isinstance(self._prior_replay, PriorReplay):
            batch = training_batch(self._experiment, chunk)
            self._prior_replay.add(Batch(*(column[taken] for column in batch)))

    def _train(self) -> bool:
        """Handles the next `UpdateRange`. Returns False if it is empty."""
        run = self._run
        stop, start = self._next_updates()
        if stop <= self._trained:
            return False
        if is_training := start < stop:
            if self._prior_replay:
                stop = min(stop, self._prior_replay.prepare(start))
            stop = self._trainer.advance(self._inputs(), start, stop, self._labels.receive_early)
            self._meter.observe(self._labels.ages(self._replay.env_steps), stop - start)
        self._trained = stop
        self._replay.env_steps = max(self._replay.env_steps, stop)
        if is_training or self._agent_spec.schedule.publishes_between_updates:
            self._publish_policy()

        if stop % run.log_every == 0 or stop == run.max_steps:
            self._log_metrics()
        if stop % run.eval_every == 0 or stop == run.max_steps:
            self._sample_labels()
            if self._observer and (embeddings := self._observer.embeddings()):
                write_sample(self._experiment.folder, EMBEDDINGS, stop, embeddings)
        if stop % run.eval_every == 0 and stop < run.max_steps:
            self._evaluations.request(self._trained, self._policy())
        first_update = is_training and not self._has_updated  # It ends `startup_seconds`.
        self._has_updated |= is_training
        if first_update or time.monotonic() - self._progress_at > _PROGRESS_SECONDS:
            self._progress_at = time.monotonic()
            self._client.report(NodeEvent.PROGRESS, **self._counters())
        return True

    def _next_updates(self) -> UpdateRange:
        """Returns the next steps to handle. They end where metrics or an evaluation are due."""
        run, trained = self._run, self._trained
        pause = min(next_multiple(trained, run.log_every), next_multiple(trained, run.eval_every))
        progress = Progress(
            trained=trained,
            ready=self._replay.ready_steps,
            start_training=self._agent_spec.start_training,
            has_transitions=self._replay.buffer.added > 0,
            labeled=self._labels.max_trainable_step,
        )
        stop, first_update = self._agent_spec.schedule.next_updates(progress, pause, run)
        if self._control_hz:
            slower = min(self._control_hz, self._trainer.steps_per_second or math.inf)
            backlog = math.ceil(_BACKLOG_SECONDS * slower)
            first_update = max(first_update, progress.ready - backlog)
        return UpdateRange(stop, first_update)

    def _begin_checkpoint(self, is_last: bool) -> bool:
        if self._checkpointer.is_pending:
            return False
        if self._control_hz:  # A robot's steps are too dear to drop.
            self._take_chunks()
        self._saving, self._ending = True, is_last
        self._labels.request_states()
        return True

    def _submit_checkpoint(self) -> bool:
        if checkpoint := self.save():
            self._checkpointer.submit(checkpoint, self._trained)
            self._saving = False
        return not self._saving

    def _after_checkpoint(self) -> bool:
        if self._ending:
            self._client.report(NodeEvent.SAVED, **self._counters())
            if self._trained == self._run.max_steps:
                self._evaluations.request(self._trained, self._policy())
        return True

    def _log_metrics(self) -> None:
        measured = self._meter.take(self._trained, self._updates())
        measured |= self._ranges.metrics()
        measured |= self._observer.metrics() if self._observer else {}
        losses = self._trainer.take_metrics()
        self._client.write({"source": "learner", **self._counters(), **measured, **losses})

    def _sample_labels(self) -> None:
        if self._label_sampler:
            names = [labeler.name for labeler in self._label_sampler.labelers]
            if self._experiment.labeler_nodes:
                weights = [bundle.arrays for bundle in self._client.get_variables(names)]
            else:
                weights = self.get_variables(names)
            self._label_sampler.record(self._trained, dict(zip(names, weights, strict=True)))

    def _publish_policy(self) -> None:
        self._client.publish_weights(self._agent_spec.rule.name, self._policy(), self._trained)

    def _policy(self) -> Any:
        """Returns the policy's weights, with everything else that the actors need."""
        weights = self._trainer.weights(self._agent_spec.rule.name)
        auxiliary = {
            model.name: self._trainer.weights(model.name)
            for model in self._agent_spec.auxiliary_models
        }
        if limits := self._experiment.limits:
            auxiliary[LIMITS] = limits
        return {**weights, **auxiliary, **(self._observer.for_actors() if self._observer else {})}

    def _context_weights(self) -> dict[str, Any]:
        """Returns what the compiled step finds by name beside its own models' weights."""
        weights = self._labels.online_weights()
        if self._observer:
            weights[OBSERVED] = self._observer.for_samplers()
        if self._replay.rollout_info:
            weights[ROLLOUT_INFO] = self._replay.rollout_info._asdict()
        return weights | {MAX_STEPS: np.int32(self._run.max_steps)}

    def _inputs(self) -> Inputs:
        return inputs_of(self._buffers, self._context_weights())

    def _updates(self) -> int:
        rule = self._agent_spec.rule
        return int(rule.critic_updates(self._trainer.states[rule.name]))

    def _counters(self) -> dict[str, Any]:
        counts = {"env_steps": self._trained, "critic_updates": self._updates()}
        control = self._control_stats.totals() if self._control_stats else {}
        return counts | self._episode_stats.at(self._trained) | control
