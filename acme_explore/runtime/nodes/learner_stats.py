"""The learner's statistics: episodes, a robot's punctuality, rates, lags and samples of labels."""

import bisect
import collections
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_explore.agents.core.label_breakdown import LabelBreakdown
from acme_explore.data.prior import Prior
from acme_explore.envs.maze import Cell, Maze
from acme_explore.envs.task import Task
from acme_explore.replay.batch import concatenate
from acme_explore.replay.chunks import NOT_REPORTED, Chunk
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage.bundle import LABELS, write_sample

LATE_SECONDS = 0.01

# The numbers of prior transitions that `LabelSampler` labels.
_MAZE_SAMPLE_SIZE = 8192  # Enough to fill a picture.
_SAMPLE_SIZE = 512
_MAX_EPISODE_SAMPLE_SIZE = 1000


class ControlStats:
    """Counts how punctual a robot's steps were, and how many of them its operator took."""

    def __init__(self, control_hz: float) -> None:
        self._hz = control_hz
        self._episode, self._run = collections.Counter[str](), collections.Counter[str]()
        self._max_lateness = 0.0

    def add(self, chunk: Chunk) -> dict[str, float]:
        """Returns the figures of the chunk's episode so far."""
        assert chunk.intervened is not None and chunk.lateness is not None
        lateness = chunk.lateness[:-1]
        counts = {
            "steps": chunk.length,
            "intervened": int(chunk.intervened[:-1].sum()),
            "late": int((lateness > LATE_SECONDS).sum()),
            "missed": int(np.floor(lateness * self._hz).sum()),
        }
        if not chunk.offset:
            self._episode.clear()
        self._episode.update(counts)
        self._run.update(counts)
        self._max_lateness = max(self._max_lateness, float(lateness.max()))
        return _figures(self._episode)

    def totals(self) -> dict[str, float]:
        """Returns the figures of the whole run so far."""
        return _figures(self._run) | {"max_lateness_ms": round(1000 * self._max_lateness, 2)}


def _figures(counts: collections.Counter[str]) -> dict[str, float]:
    steps = max(1, counts["steps"])
    return {
        "intervention_share": counts["intervened"] / steps,
        "late_share": counts["late"] / steps,
        "missed_periods": counts["missed"],
    }


class EpisodeStats:
    """Tracks episode returns, the first success, maze coverage and a robot's punctuality.

    These depend on the chunk log alone, so a resumed run rebuilds them.
    """

    def __init__(self, maze: Maze | None, control: ControlStats | None = None) -> None:
        self.next_episode = 0
        self._maze, self._control = maze, control
        self._env_steps = 0
        self._first_success_step: int | None = None
        self._open_returns: dict[int, float] = {}
        self._squares: set[Cell] = set()
        self._first_visit_steps: list[int] = []

    @classmethod
    def of(cls, task: Task) -> "EpisodeStats":
        hz = task.settings.control_hz
        return cls(task.maze, ControlStats(hz) if hz else None)

    def add(self, chunk: Chunk) -> dict[str, Any] | None:
        """Returns a row of metrics if the chunk ends an episode."""
        start, self._env_steps = self._env_steps, self._env_steps + chunk.length
        self.next_episode = max(self.next_episode, chunk.episode + 1)
        success = chunk.success[:-1]
        if self._first_success_step is None and success.max() == 1:
            self._first_success_step = start + int(success.argmax()) + 1
        if self._maze:
            for index, square in enumerate(self._maze.squares_at(chunk.observation[:, :2])):
                if square and square not in self._squares:
                    self._squares.add(square)
                    self._first_visit_steps.append(start + max(index, 1))

        control = self._control.add(chunk) if self._control else {}
        total = self._open_returns.pop(chunk.episode, 0.0) + chunk.reward[:-1].sum(dtype=np.float64)
        if not chunk.ends_episode:
            self._open_returns[chunk.episode] = total
            return None
        return {
            "source": "episode",
            "env_steps": self._env_steps,
            "return": float(total),
            "episode_length": chunk.offset + chunk.length,
            "success": None if success[-1] == NOT_REPORTED else float(success[-1]),
            **control,
        }

    def at(self, step: int) -> dict[str, Any]:
        """Returns the first success and the coverage as they were after exactly `step` steps.

        A robot's figures are those of all its steps so far.
        """
        first, coverage = self._first_success_step, None
        if self._maze:
            coverage = bisect.bisect_right(self._first_visit_steps, step) / self._maze.square_count
        return {
            "first_success_step": first if first and first <= step else None,
            "coverage": coverage,
            **(self._control.totals() if self._control else {}),
        }


def failure_warning(chunk: Chunk, reward_shift: float) -> str | None:
    """Returns a warning if the chunk ends in a failure that costs less than going on would."""
    if not (chunk.is_terminal[-1] and chunk.success[-2] == 0 and chunk.length > 1):
        return None
    *earlier, last = chunk.reward[:-1] + reward_shift
    if np.mean(earlier) >= 0 or last < min(earlier):
        return None
    return (
        "An episode has terminated without success, while each step has a negative reward. The "
        "agent may learn to fail early. Report such an end as `truncated`, give it a penalty, or "
        "raise reward_shift."
    )


class LearnerMeter:
    """Measures the learner's rates and lags between two rows of metrics."""

    def __init__(self, step: int, critic_updates: int, start_training: int) -> None:
        self._start_training = start_training
        self._restart(step, critic_updates)

    def observe(self, values: Mapping[str, float], steps: int) -> None:
        """Records values that held for that many environment steps."""
        for name, value in values.items():
            self._sums[name] += value * steps
            self._counts[name] += steps

    def take(self, step: int, critic_updates: int) -> dict[str, float]:
        """Returns the means and rates since the last call."""
        seconds = time.monotonic() - self._began
        updates = critic_updates - self._critic_updates
        measured = {name: total / self._counts[name] for name, total in self._sums.items()}
        measured["steps_per_second"] = (step - self._step) / seconds
        measured["updates_per_second"] = updates / seconds
        past_warm_up = step - max(self._step, self._start_training)
        if past_warm_up > 0:
            measured["updates_per_step"] = updates / past_warm_up
        self._restart(step, critic_updates)
        return measured

    def _restart(self, step: int, critic_updates: int) -> None:
        self._step, self._critic_updates, self._began = step, critic_updates, time.monotonic()
        self._sums: dict[str, float] = collections.defaultdict(float)
        self._counts: dict[str, int] = collections.defaultdict(int)


class LabelSampler:
    """Records how the labelers label a fixed sample of the prior data, for the report.

    It also labels the episode of the sampled transition with the highest predicted reward. The
    reward model chooses that episode, since the data's own rewards may not be read.
    """

    def __init__(self, experiment: Experiment, prior: Prior) -> None:
        self._experiment = experiment
        self.labelers = experiment.agent_spec.prior.labelers if experiment.agent_spec.prior else ()
        self._label = LabelBreakdown(self.labelers)
        count = _MAZE_SAMPLE_SIZE if experiment.task.maze else _SAMPLE_SIZE
        self._sampled = prior.sample_numbers(count, np.random.default_rng(0))

    def record(self, step: int, weights: Mapping[str, Any]) -> None:
        batch = concatenate([shard.transitions_at(numbers) for shard, numbers in self._sampled])
        arrays = {"position": batch.observation[:, :2]} if self._experiment.task.maze else {}
        if self.labelers:
            labels = self._label(weights, batch)
            origins = [(shard, number) for shard, numbers in self._sampled for number in numbers]
            shard, number = origins[labels["reward"].argmax()]
            around = shard.numbers_around(number, _MAX_EPISODE_SAMPLE_SIZE)
            episode = self._label(weights, shard.transitions_at(around))
            for name in "reward", "bonus":
                arrays |= {name: labels[name], f"episode_{name}": episode[name]}
        if arrays and (self.labelers or not step):
            write_sample(self._experiment.folder, LABELS, step, arrays)
