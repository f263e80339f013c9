"""Update schedules, which say how an algorithm alternates between acting and learning.

The runtime asks the schedule for the sizes of buffers, chunks and queues, for the steps that an
actor collects, and for the updates that the learner makes next. This module imports no JAX.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from acme_explore.config.settings import RunSettings
from acme_explore.replay.chunks import Chunk

MAX_ROLLOUT_CHUNK = 4096
_ROLLOUT_QUEUE_SIZE = 4096  # On-policy actors wait for new weights, so no queue has to slow them.
_STEPS_IN_FLIGHT = 128  # Over all actors. Policy lag grows with it.
_SHORTEST_CHUNK, _LONGEST_CHUNK = 4, 64
_BACKLOG_SECONDS = 30  # The steps that wait for updates take neither robot nor learner longer.


class UpdateRange(NamedTuple):
    """The environment steps that the learner handles next, up to `stop`.

    It makes gradient updates only from `first_update` on.
    """

    stop: int
    first_update: int


class Progress(NamedTuple):
    """What the learner has when it asks for its next `UpdateRange`.

    Attributes:
      trained: The steps whose updates have been made.
      ready: The steps whose transitions have arrived.
      start_training: The first step that gets an update.
      has_transitions: Whether replay can be sampled. An episodic buffer is empty until an episode
        has ended.
      labeled: Returns the step up to which the labels are fresh enough to train on.
      steps_per_second: The speed of the latest updates, once there have been any.
    """

    trained: int
    ready: int
    start_training: int
    has_transitions: bool
    labeled: Callable[[], int]
    steps_per_second: float | None = None


class Schedule:
    """The base of all schedules. Its defaults are those of off-policy learning.

    Attributes:
      update_every: The environment steps between two updates.
      takes_env_steps: Whether the actors run at all.
      publishes_between_updates: Whether actors get the weights again when only the step has moved.
      collects_rollouts: Whether actors collect one `Rollout` with each policy.
      is_real_time: Whether the actor cannot be held back, so that its steps are taken as they come.
      extras_size: The number of values that an actor stores beside each action of a rollout.
      max_episodes: The most episodes that the online buffer must be able to hold, if that is known.
    """

    update_every: int = 1
    takes_env_steps = True
    publishes_between_updates = True
    collects_rollouts = False
    is_real_time = False
    extras_size: int = 0

    @property
    def max_episodes(self) -> int | None:
        return None

    def buffer_size(self, run: RunSettings) -> int:
        """Returns the capacity of the online replay buffer, in transitions."""
        return min(run.replay_capacity, run.max_steps)

    def chunk_length(self, run: RunSettings, episode_steps: int) -> int:
        """Returns the steps that an actor sends at once. More actors send shorter chunks."""
        share = _STEPS_IN_FLIGHT // run.actors
        return run.chunk_length or min(max(_SHORTEST_CHUNK, share), _LONGEST_CHUNK)

    def queue_size(self, run: RunSettings) -> int:
        """Returns how many chunks may wait for the learner. A full queue blocks the actors."""
        return max(1, run.actors // 2)

    def envs_per_actor(self, run: RunSettings) -> int:
        return run.envs_per_actor

    def rollout_at(self, step: int) -> "Rollout | None":
        """Returns the rollout that contains a step, or None if actors collect without a pause."""
        return None

    def room_for(self, chunk: Chunk, env_steps: int, run: RunSettings) -> int:
        """Returns how many steps of a chunk count, if replay already holds `env_steps`."""
        return run.max_steps - env_steps

    def next_updates(self, progress: Progress, pause: int, run: RunSettings) -> UpdateRange:
        """Returns the learner's next steps. They end at the step `pause` at the latest."""
        is_warm_up = progress.trained < progress.start_training
        limit = progress.start_training if is_warm_up else progress.labeled()
        stop = min(pause, progress.ready, limit)
        updates = progress.has_transitions and not is_warm_up
        return UpdateRange(stop, progress.trained if updates else stop)

    def refusals(self, run: RunSettings) -> Iterator[str]:
        """Yields a message for each run setting that this schedule cannot follow."""
        yield from ()


@dataclasses.dataclass(frozen=True)
class OffPolicySchedule(Schedule):
    """Actors collect without a pause, and the learner updates every `update_every` steps."""

    update_every: int = 1


class FromTheFirstStep(OffPolicySchedule):
    """For a clone, which learns from the prior data and need not wait for an episode to end."""

    def next_updates(self, progress: Progress, pause: int, run: RunSettings) -> UpdateRange:
        return super().next_updates(progress._replace(has_transitions=True), pause, run)


@dataclasses.dataclass(frozen=True)
class OfflineSchedule(Schedule):
    """No environment step is taken, and the run counts updates in place of steps."""

    takes_env_steps = False

    def buffer_size(self, run: RunSettings) -> int:
        return 1

    def next_updates(self, progress: Progress, pause: int, run: RunSettings) -> UpdateRange:
        # No episode ever ends, so the learner has to pause for each checkpoint.
        checkpoint = next_multiple(progress.trained, run.checkpoint_every)
        return UpdateRange(min(pause, checkpoint, run.max_steps), progress.trained)


class Rollout(NamedTuple):
    """The environment steps `start` to `stop`, which one policy takes in `environments` copies."""

    start: int
    stop: int
    environments: int

    @property
    def steps_per_environment(self) -> int:
        return (self.stop - self.start) // self.environments


@dataclasses.dataclass(frozen=True)
class OnPolicySchedule(Schedule):
    """Actors collect a rollout with the newest policy, and the learner updates once at its end.

    Each of the `environments` takes `first_steps` in the first rollout, and `steps` in the others.
    """

    environments: int
    first_steps: int
    steps: int
    extras_size: int = 0

    collects_rollouts = True
    publishes_between_updates = False  # New weights are the actors' signal to collect again.

    @property
    def first_size(self) -> int:
        """The number of transitions in the first rollout."""
        return self.environments * self.first_steps

    @property
    def size(self) -> int:
        """The number of transitions in each later rollout."""
        return self.environments * self.steps

    @property
    def capacity(self) -> int:
        return max(self.first_size, self.size)

    @property
    def max_episodes(self) -> int:
        return self.capacity  # No transition may be evicted early, however short the episodes are.

    def count_within(self, env_steps: Any) -> Any:
        """Returns the number of whole rollouts in that many steps."""
        return 1 + (env_steps - self.first_size) // self.size

    def buffer_size(self, run: RunSettings) -> int:
        return self.capacity

    def chunk_length(self, run: RunSettings, episode_steps: int) -> int:
        """Returns the longest possible length, since advantages are cut off at a chunk's end."""
        return min(self.capacity // self.environments, episode_steps, MAX_ROLLOUT_CHUNK)

    def queue_size(self, run: RunSettings) -> int:
        return _ROLLOUT_QUEUE_SIZE

    def envs_per_actor(self, run: RunSettings) -> int:
        return math.ceil(self.environments / run.actors)

    def rollout_at(self, step: int) -> Rollout:
        if step < self.first_size:
            return Rollout(0, self.first_size, self.environments)
        start = step - (step - self.first_size) % self.size
        return Rollout(start, start + self.size, self.environments)

    def room_for(self, chunk: Chunk, env_steps: int, run: RunSettings) -> int:
        """A rollout takes only the steps of its own policy."""
        rollout = self.rollout_at(env_steps)
        if chunk.version < rollout.start:
            return 0
        return min(run.max_steps, rollout.stop) - env_steps

    def next_updates(self, progress: Progress, pause: int, run: RunSettings) -> UpdateRange:
        return UpdateRange(min(pause, progress.ready), self.rollout_at(progress.trained).stop - 1)

    def refusals(self, run: RunSettings) -> Iterator[str]:
        if run.chunk_length or run.envs_per_actor > 1:
            yield (
                f"method={run.method} collects whole rollouts, and divides their environments "
                "among the actors. Remove chunk_length and envs_per_actor."
            )
        if run.max_steps < self.first_size:
            yield (
                f"max_steps={run.max_steps} ends before the first update of method={run.method}, "
                f"at step {self.first_size}. Raise it."
            )


class RealTimeSchedule(Schedule):
    """An algorithm's own schedule on a robot, which takes `hz` steps a second and never waits.

    The learner skips the updates that it has no time for.
    """

    is_real_time = True

    def __init__(self, own: Schedule, hz: float) -> None:
        self._own, self._hz = own, hz
        self.update_every, self.takes_env_steps = own.update_every, own.takes_env_steps

    def buffer_size(self, run: RunSettings) -> int:
        return self._own.buffer_size(run)

    def chunk_length(self, run: RunSettings, episode_steps: int) -> int:
        """Returns at most a second of steps, since a chunk is not on disk until it is whole."""
        length = self._own.chunk_length(run, episode_steps)
        return run.chunk_length or min(length, math.ceil(self._hz))

    def next_updates(self, progress: Progress, pause: int, run: RunSettings) -> UpdateRange:
        stop, first_update = self._own.next_updates(progress, pause, run)
        slower = min(self._hz, progress.steps_per_second or math.inf)
        backlog = math.ceil(_BACKLOG_SECONDS * slower)
        return UpdateRange(stop, max(first_update, progress.ready - backlog))

    def refusals(self, run: RunSettings) -> Iterator[str]:
        if self._own.collects_rollouts:
            yield (
                f"method={run.method} stops acting for each update, which control_hz forbids. "
                "Choose an off-policy method, such as explore."
            )
        yield from self._own.refusals(run)


def next_multiple(step: int, period: int) -> int:
    """Returns the first multiple of `period` after `step`."""
    return (step // period + 1) * period
