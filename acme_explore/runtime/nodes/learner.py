"""The learner node: a `Learner` with a transport, checkpoints and reports."""

import functools
import time
from typing import Any

import jax

from acme_explore.agents.core.schedules import next_multiple
from acme_explore.config.settings import DEFAULT_TIME_LIMIT
from acme_explore.data.prior import Prior
from acme_explore.replay.chunks import Chunk
from acme_explore.report.metrics import ExperienceRanges
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.learner import Learner
from acme_explore.runtime.nodes.evaluator import EvaluationRequests
from acme_explore.runtime.nodes.label_client import LabelClient
from acme_explore.runtime.nodes.labeler import send_labeler_state
from acme_explore.runtime.nodes.learner_stats import (
    EpisodeStats,
    LabelSampler,
    LearnerMeter,
    failure_warning,
)
from acme_explore.runtime.nodes.replicas import (
    MultiHostExecutor,
    open_devices,
)
from acme_explore.runtime.storage.bundle import EMBEDDINGS, restore_tree, write_sample
from acme_explore.runtime.storage.checkpoints import (
    Checkpoint,
    encode_checkpoint,
    read_checkpoint,
    write_checkpoint,
)
from acme_explore.runtime.storage.chunk_log import ChunkLog
from acme_explore.runtime.transport.client import NodeClient, NodeEvent
from acme_explore.runtime.transport.interface import COMMITTED, INCOMING, ChunkReader
from acme_explore.runtime.warm_start import initial_chunks

_PROGRESS_SECONDS = 0.5
_ASK_AGAIN_SECONDS = 5.0  # A broken connection can lose a report.


class LearnerNode:
    """Feeds the learner the actors' chunks, publishes its policy, and saves the run.

    It takes no new chunks while updates are outstanding, which limits the actors to its pace. On a
    real-time schedule it takes them as they come, since a robot cannot be held back.
    """

    def __init__(
        self, experiment: Experiment, prior: Prior | None, client: NodeClient[ChunkReader]
    ) -> None:
        self._experiment, self._client = experiment, client
        self._run, self._agent_spec = experiment.config.run, experiment.agent_spec
        self._schedule = experiment.agent_spec.schedule
        devices, across_hosts = open_devices(experiment, rank=0), None
        if devices and experiment.placement.learner_hosts > 1:
            across_hosts = functools.partial(MultiHostExecutor, experiment, devices, client)
        send_labeler_state(experiment, client)
        self._episode_stats = EpisodeStats.of(experiment.task)
        self._ranges = ExperienceRanges(prior if self._agent_spec.prior else None)
        self._labels = LabelClient(experiment, client)
        self._evaluations = EvaluationRequests(experiment, client)
        saved = read_checkpoint(experiment.checkpoint) if experiment.checkpoint else None
        self._learner = learner = Learner(
            experiment,
            prior,
            client,
            saved=saved,
            relabeled=self._labels.window.buffer if self._labels.window else None,
            observer=self._labels.observer,
            labeler_weights=self._labels.online_weights,
            devices=devices,
            across_hosts=across_hosts,
        )
        if saved:
            self._restore(saved)
        else:
            self._log = ChunkLog(experiment.folder)

        start_training = self._agent_spec.start_training
        self._meter = LearnerMeter(learner.steps, learner.critic_updates, start_training)
        self._checkpointer = Checkpointer(experiment, client, learner.steps)
        self._label_sampler = LabelSampler(experiment, learner.prior) if learner.prior else None
        self._at_episode_end = self._saving = self._ending = False
        self._has_updated = self._has_warned_of_failures = False
        self._progress_at = 0.0
        if not saved:
            learner.add(initial_chunks(experiment), self._record)
        self._announce_start()

    def step(self) -> bool:
        received, learner = self._labels.receive(), self._learner
        if self._checkpointer.write_if_ready():
            return self._after_checkpoint()
        if self._saving:
            return self._submit_checkpoint() or received
        if self._ending:
            return False
        if self._client.stopping or learner.steps == self._run.max_steps:
            return self._begin_checkpoint(is_last=True)
        if learner.steps >= learner.replay.ready_steps or self._schedule.is_real_time:
            if self._checkpointer.is_due(learner.steps, self._at_episode_end):
                return self._begin_checkpoint(is_last=False)
            self._at_episode_end = False
            # Under `single` the observer's node then has its turn first, so that runs repeat.
            if self._take_chunks() and self._labels.observer:
                return True
        return self._train() or received

    def close(self) -> None:
        self._log.close()

    def _announce_start(self) -> None:
        for name, weights in self._learner.stage_weights.items():
            self._client.publish_weights(name, weights, 0)
        self._sample_labels()
        self._publish_policy()
        device_kind = jax.local_devices()[0].device_kind
        self._client.report(NodeEvent.STARTED, device_kind=device_kind, **self._counters())
        if self._run.eval_at_start and not (self._learner.steps or self._evaluations.save()):
            self._request_evaluation()

    def _take_chunks(self) -> bool:
        chunks = self._client.transport.take_chunks(INCOMING)
        self._learner.add(chunks, self._record)
        return bool(chunks)

    def _record(self, chunk: Chunk) -> None:
        """Writes a chunk that replay has accepted to the chunk log, and to the statistics."""
        self._log.append(chunk)
        steps_before = self._learner.replay.env_steps - chunk.length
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
        # A resumed run keeps the metrics of the episodes that it had trained on.
        if episode and episode["env_steps"] > self._learner.steps:
            self._client.write(episode)

    def _train(self) -> bool:
        """Trains until metrics or an evaluation are due. Returns False if no step was ready."""
        run, learner, labels = self._run, self._learner, self._labels
        pause = min(next_multiple(learner.steps, each) for each in (run.log_every, run.eval_every))
        labeled = functools.partial(labels.max_trainable_step, learner.steps)
        updated = learner.train(pause, labeled, labels.receive_early)
        if updated is None:
            return False
        if updated:
            self._meter.observe(labels.ages(learner.replay.env_steps), updated)
        if updated or self._schedule.publishes_between_updates:
            self._publish_policy()

        step = learner.steps
        if step % run.log_every == 0 or step == run.max_steps:
            self._log_metrics()
        if step % run.eval_every == 0 or step == run.max_steps:
            self._sample_labels()
            if learner.observer and (embeddings := learner.observer.embeddings()):
                write_sample(self._experiment.folder, EMBEDDINGS, step, embeddings)
        if step % run.eval_every == 0 and step < run.max_steps:
            self._request_evaluation()
        is_first_update = updated and not self._has_updated  # It ends `startup_seconds`.
        self._has_updated |= updated > 0
        if is_first_update or time.monotonic() - self._progress_at > _PROGRESS_SECONDS:
            self._progress_at = time.monotonic()
            self._client.report(NodeEvent.PROGRESS, **self._counters())
        return True

    def _begin_checkpoint(self, is_last: bool) -> bool:
        if self._checkpointer.is_pending:
            return False
        if self._schedule.is_real_time:  # A robot's steps are too dear to drop.
            self._take_chunks()
        self._saving, self._ending = True, is_last
        self._labels.request_states()
        return True

    def _submit_checkpoint(self) -> bool:
        if checkpoint := self._checkpoint():
            self._checkpointer.submit(checkpoint, self._learner.steps)
            self._saving = False
        return not self._saving

    def _after_checkpoint(self) -> bool:
        if self._ending:
            self._client.report(NodeEvent.SAVED, **self._counters())
            if self._learner.steps == self._run.max_steps:
                self._request_evaluation()
        return True

    def _checkpoint(self) -> Checkpoint | None:
        """Returns the run's state, once every labeler node has sent its own."""
        answers, learner = self._labels.states(), self._learner
        if answers is None:
            return None
        states = learner.trainer.save()
        trained_steps = dict.fromkeys(states, learner.steps)
        for name, (info, arrays) in answers.items():
            states[name] = arrays[name]
            # A labeler may be ahead, on transitions that never reached the log.
            trained_steps[name] = min(info["trained"], learner.replay.env_steps)
        return Checkpoint(
            env_steps=learner.replay.env_steps,
            log_position=self._log.commit(),
            next_episode=self._episode_stats.next_episode,
            trained_steps=trained_steps,
            policy=learner.policy(),
            states=states,
            stage_weights=learner.stage_weights,
            window=self._labels.window.save() if self._labels.window else {},
            evaluation=self._evaluations.save(),
        )

    def _restore(self, saved: Checkpoint) -> None:
        learner = self._learner
        states = restore_tree(learner.trainer.states, saved.states)
        self._evaluations.restore(saved.evaluation)
        if self._labels.window:
            self._labels.window.restore(saved.window)
        steps = saved.trained_steps[self._agent_spec.rule.name]
        chunks = learner.replay.logged(saved, self._client.keep_alive)
        learner.restore(states, steps, chunks, self._observe)
        learner.replay.env_steps = saved.env_steps  # Offline, there is no log that counts them.
        self._log = ChunkLog(self._experiment.folder, saved.log_position)
        self._client.log(
            f"Restored {self._experiment.checkpoint} and {saved.env_steps:,} transitions of replay."
        )

    def _publish_policy(self) -> None:
        learner = self._learner
        self._client.publish_weights(self._agent_spec.rule.name, learner.policy(), learner.steps)

    def _request_evaluation(self) -> None:
        self._evaluations.request(self._learner.steps, self._learner.policy())

    def _log_metrics(self) -> None:
        learner = self._learner
        measured = self._meter.take(learner.steps, learner.critic_updates)
        measured |= self._ranges.metrics()
        measured |= learner.observer.metrics() if learner.observer else {}
        losses = learner.trainer.take_metrics()
        self._client.write({"source": "learner", **self._counters(), **measured, **losses})

    def _sample_labels(self) -> None:
        if self._label_sampler:
            names = [labeler.name for labeler in self._label_sampler.labelers]
            if self._experiment.labeler_nodes:
                weights = [bundle.arrays for bundle in self._client.get_variables(names)]
            else:
                weights = [self._learner.trainer.weights(name) for name in names]
            self._label_sampler.record(self._learner.steps, dict(zip(names, weights, strict=True)))

    def _counters(self) -> dict[str, Any]:
        steps, updates = self._learner.steps, self._learner.critic_updates
        return {"env_steps": steps, "critic_updates": updates, **self._episode_stats.at(steps)}


class Checkpointer:
    """Writes each checkpoint only once the supervisor has stored the metrics that precede it.

    The learner trains on meanwhile.
    """

    def __init__(self, experiment: Experiment, client: NodeClient, step: int) -> None:
        self._experiment, self._client, self._run = experiment, client, experiment.config.run
        self._due_at = next_multiple(step, self._run.checkpoint_every)
        self._pending: tuple[int, bytes] | None = None
        self._number, self._asked_at = 0, 0.0

    @property
    def is_pending(self) -> bool:
        return self._pending is not None

    def is_due(self, step: int, at_episode_end: bool) -> bool:
        """Prefers an episode's end, since only from there does a resumed run repeat exactly."""
        if step < self._due_at:
            return False
        if at_episode_end or not self._experiment.agent_spec.schedule.takes_env_steps:
            return True
        period = self._run.checkpoint_every
        ends_soon = self._experiment.task.episode_steps <= max(period, DEFAULT_TIME_LIMIT)
        return not ends_soon and step >= self._due_at + period // 10

    def submit(self, checkpoint: Checkpoint, step: int) -> None:
        self._pending = checkpoint.env_steps, encode_checkpoint(checkpoint)
        self._due_at = next_multiple(step, self._run.checkpoint_every)
        self._number += 1
        self._ask()

    def write_if_ready(self) -> bool:
        """Returns whether it wrote the pending checkpoint."""
        if not self._pending:
            return False
        answer = self._client.transport.latest(COMMITTED)
        if not (answer and answer.info["number"] == self._number):
            if time.monotonic() - self._asked_at > _ASK_AGAIN_SECONDS:
                self._ask()
            return False
        keep = self._run.keep_checkpoints
        path = write_checkpoint(self._experiment.folder, *self._pending, keep)
        self._pending = None
        self._client.log(f"Saved {path.name}.")
        return True

    def _ask(self) -> None:
        self._asked_at = time.monotonic()
        self._client.report(NodeEvent.SAVING, number=self._number)
