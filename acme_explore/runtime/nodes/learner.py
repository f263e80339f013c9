"""The learner: takes each online row once, and makes the updates that it earns."""

import time
from collections.abc import Sequence
from typing import Any

import acme
import numpy as np

from acme_explore.agents.observer import OBSERVED, Surroundings
from acme_explore.agents.steps import Inputs
from acme_explore.data.prior import Prior
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.rounds import MARKS
from acme_explore.replay.samplers import MAX_STEPS
from acme_explore.runtime.borrowing import lent_chunks, lent_policies
from acme_explore.runtime.bundle import shaped_like
from acme_explore.runtime.nodes.evaluation_requests import EvaluationRequests
from acme_explore.runtime.nodes.handover import hand_over
from acme_explore.runtime.nodes.label_feed import LabelFeed
from acme_explore.runtime.nodes.label_sampler import LabelSampler
from acme_explore.runtime.nodes.learner_meter import LearnerMeter
from acme_explore.runtime.nodes.node import next_multiple
from acme_explore.runtime.nodes.online_replay import OnlineReplay
from acme_explore.runtime.nodes.pretraining import run_stages, start_from_stages
from acme_explore.runtime.nodes.prior_rows import held_prior
from acme_explore.runtime.nodes.replicas import Leading, inputs_of, learner_trainer, open_devices
from acme_explore.runtime.nodes.stretches import next_stretch
from acme_explore.runtime.nodes.tally import Tally
from acme_explore.runtime.nodes.transformed_prior import transformed_prior
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.checkpoints import Checkpoint, read_checkpoint, write_checkpoint
from acme_explore.runtime.storage.chunk_log import ChunkLog
from acme_explore.runtime.storage.samples import EMBEDDINGS, write_sample
from acme_explore.runtime.transport.interface import INCOMING
from acme_explore.runtime.transport.link import Link, Report

_PROGRESS_SECONDS = 0.5


class LearnerNode(acme.Learner):
    """Takes no new rows while it owes updates, which holds the actors to its pace."""

    def __init__(self, plan: Plan, prior: Prior | None, link: Link) -> None:
        self._plan, self._link = plan, link
        self._run, self._recipe = plan.config.run, plan.recipe
        devices = open_devices(plan, rank=0)
        hand_over(plan, link)
        draw_prior = prior.draw if prior else None
        surroundings = Surroundings(self._run.seed, plan.replay_rows, draw_prior, link.keep_alive)
        self._observer = self._recipe.observer(surroundings) if self._recipe.observer else None
        self._replay = OnlineReplay(plan, self._observer)
        self._tally = Tally(plan.task.maze)
        self._labels = LabelFeed(plan, link)
        self._evaluations = EvaluationRequests(plan, link)
        saved = read_checkpoint(plan.checkpoint) if plan.checkpoint else None
        self._stage_weights = saved.stage_weights if saved else run_stages(plan, prior, link)
        prior = prior and transformed_prior(plan, prior, self._stage_weights, link)
        reads_prior = (
            self._recipe.prior or self._recipe.demonstrations
        ) and not self._labels.window
        self._own_prior = held_prior(plan, prior) if prior and reads_prior else None

        holder = self._own_prior or self._labels.window
        self._rings = {"online": self._replay.ring} | ({"prior": holder.ring} if holder else {})
        leads = plan.placement.learner_hosts > 1
        engine = Leading(plan, devices, self._rings, link) if devices and leads else devices
        self._trainer = learner_trainer(plan, devices, self._rings, self._given_weights(), engine)
        self._trained = 0  # Rows whose updates have been made.
        if saved:
            self.restore(saved)
        else:
            start_from_stages(plan, self._trainer, self._stage_weights)
            if self._recipe.loans:
                self._trainer.adopt(self._recipe.rule.name, lent_policies(plan))
            self._log = ChunkLog(plan.folder)

        self._meter = LearnerMeter(self._trained, self._updates(), self._recipe.start_training)
        self._next_checkpoint = next_multiple(self._trained, self._run.checkpoint_every)
        self._at_episode_end = self._saving = self._ending = self._has_updated = False
        self._progress_at = 0.0
        if not plan.checkpoint:
            self._replay.add(lent_chunks(plan), self._record)
        for name, weights in self._stage_weights.items():
            link.publish_weights(name, weights, 0)
        self._sampler = LabelSampler(plan, prior) if prior else None
        self._sample_labels()
        self._publish_policy()
        link.report(Report.STARTED, **self._counters())
        if self._run.eval_at_start and not (self._trained or self._evaluations.save()):
            self._evaluations.request(0, self._policy())

    def step(self) -> bool:
        received = self._labels.receive()
        if self._saving:
            return self._finish_checkpoint() or received
        if self._ending:
            return False
        if self._link.stopping or self._trained == self._run.max_steps:
            self._ending = True
            return self._begin_checkpoint()
        if self._trained >= self._replay.ready_steps:
            may_save = self._at_episode_end or self._recipe.is_offline
            if may_save and self._trained >= self._next_checkpoint:
                return self._begin_checkpoint()
            self._at_episode_end = False
            self._replay.add(self._link.transport.take_chunks(INCOMING), self._record)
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
            # A labeler may be ahead, on rows that never reached the log.
            trained_steps[name] = min(info["trained"], self._replay.env_steps)
        return Checkpoint(
            env_steps=self._replay.env_steps,
            log_position=self._log.commit(),
            next_episode=self._tally.next_episode,
            trained_steps=trained_steps,
            policy=self._policy(),
            states=states,
            stage_weights=self._stage_weights,
            window=self._labels.window.save() if self._labels.window else {},
            evaluation=self._evaluations.save(),
        )

    def restore(self, state: Checkpoint) -> None:
        self._trainer.restore(shaped_like(self._trainer.states, state.states))
        self._trained = state.trained_steps[self._recipe.rule.name]
        self._evaluations.restore(state.evaluation)
        if self._labels.window:
            self._labels.window.restore(state.window)
        self._replay.add(self._replay.logged(state, self._link.keep_alive), self._count)
        self._replay.env_steps = state.env_steps  # Offline, there is no log that counts them.
        self._log = ChunkLog(self._plan.folder, state.log_position)
        self._link.note(f"Restored {self._plan.checkpoint} and {state.env_steps:,} rows of replay.")

    def close(self) -> None:
        self._log.close()

    def _record(self, chunk: Chunk) -> None:
        self._log.append(chunk)
        rows_before = self._replay.env_steps - chunk.length
        self._meter.observe({"weight_lag": rows_before - chunk.version}, chunk.length)
        self._at_episode_end |= chunk.ends_episode
        self._count(chunk)

    def _count(self, chunk: Chunk) -> None:
        episode = self._tally.add(chunk)
        if episode and episode["env_steps"] > self._trained:  # Resuming keeps the earlier rows.
            self._link.write(episode)

    def _train(self) -> bool:
        run = self._run
        stop, start = next_stretch(self._plan, self._trained, self._replay, self._labels)
        if stop <= self._trained:
            return False
        if is_training := start < stop:
            if self._own_prior:
                stop = min(stop, self._own_prior.prepare(start))
            stop = self._trainer.advance(self._inputs(), start, stop, self._labels.receive_early)
            self._meter.observe(self._labels.ages(self._replay.env_steps), stop - start)
        self._trained = stop
        self._replay.env_steps = max(self._replay.env_steps, stop)
        if is_training or not self._recipe.rounds:
            self._publish_policy()

        if stop % run.log_every == 0 or stop == run.max_steps:
            self._log_metrics()
        if stop % run.eval_every == 0 or stop == run.max_steps:
            self._sample_labels()
            if self._observer and (embeddings := self._observer.embeddings()):
                write_sample(self._plan.folder, EMBEDDINGS, stop, embeddings)
        if stop % run.eval_every == 0 and stop < run.max_steps:
            self._evaluations.request(self._trained, self._policy())
        first_update = is_training and not self._has_updated  # It ends `startup_seconds`.
        self._has_updated |= is_training
        if first_update or time.monotonic() - self._progress_at > _PROGRESS_SECONDS:
            self._progress_at = time.monotonic()
            self._link.report(Report.PROGRESS, **self._counters())
        return True

    def _begin_checkpoint(self) -> bool:
        self._saving = True
        self._labels.request_states()
        return True

    def _finish_checkpoint(self) -> bool:
        checkpoint = self.save()
        if checkpoint is None:
            return False
        path = write_checkpoint(self._plan.folder, checkpoint, self._run.keep_checkpoints)
        self._link.note(f"Saved {path.name}.")
        self._saving = False
        self._next_checkpoint = next_multiple(self._trained, self._run.checkpoint_every)
        if self._ending:
            self._link.report(Report.SAVED, **self._counters())
            if self._trained == self._run.max_steps:
                self._evaluations.request(self._trained, self._policy())
        return True

    def _log_metrics(self) -> None:
        measured = self._meter.take(self._trained, self._updates())
        measured |= self._observer.metrics() if self._observer else {}
        losses = self._trainer.take_metrics()
        self._link.write({"source": "learner", **self._counters(), **measured, **losses})

    def _sample_labels(self) -> None:
        if self._sampler:
            names = [labeler.name for labeler in self._sampler.labelers]
            if self._plan.labeler_nodes:
                weights = [bundle.arrays for bundle in self._link.get_variables(names)]
            else:
                weights = self.get_variables(names)
            self._sampler.record(self._trained, dict(zip(names, weights, strict=True)))

    def _publish_policy(self) -> None:
        self._link.publish_weights(self._recipe.rule.name, self._policy(), self._trained)

    def _policy(self) -> Any:
        """Returns all that the actors need."""
        weights = self._trainer.weights(self._recipe.rule.name)
        helpers = {
            helper.name: self._trainer.weights(helper.name) for helper in self._recipe.helpers
        }
        return {**weights, **helpers, **(self._observer.for_actors() if self._observer else {})}

    def _given_weights(self) -> dict[str, Any]:
        observed = {OBSERVED: self._observer.for_samplers()} if self._observer else {}
        marks = {MARKS: self._replay.marks._asdict()} if self._replay.marks else {}
        budget = {MAX_STEPS: np.int32(self._run.max_steps)}
        return self._labels.online_weights() | observed | marks | budget

    def _inputs(self) -> Inputs:
        return inputs_of(self._rings, self._given_weights())

    def _updates(self) -> int:
        rule = self._recipe.rule
        return int(rule.critic_updates(self._trainer.states[rule.name]))

    def _counters(self) -> dict[str, Any]:
        counts = {"env_steps": self._trained, "critic_updates": self._updates()}
        return counts | self._tally.at(self._trained)
