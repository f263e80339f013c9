"""Describes a task that is a fixed sequence of subtasks, as plain data."""

import dataclasses
import itertools
from typing import Any

import numpy as np

# The observation entry that holds the step, and whether the episode has only one subtask.
PROGRESS = "progress"
# As a reset option, the index of the one subtask to run. In the info, the current subtask's name.
SUBTASK = "subtask"
# The info entry that says, by name, whether each finished subtask succeeded.
OUTCOMES = "outcomes"
# The prefixes of the evaluation metrics for one subtask. Its name follows them.
SKILL, HANDOVER = "skill_", "handover_"


@dataclasses.dataclass(frozen=True)
class Subtask:
    """One stage of a task. Its goal vectors hold positions, then flags.

    Attributes:
      steps: The subtask ends after this many steps, whether or not it has succeeded.
      threshold: The distance within which the positions count as reached.
      flags: The values, each 0 or 1, that the flags must have.
      tested: The indices of the positions that count for success. By default all do.
      fixed: The indices of the positions that keep the default subgoal's value, whatever the
        chaining policy chooses.
    """

    name: str
    steps: int
    threshold: float
    flags: tuple[int, ...] = ()
    tested: tuple[int, ...] | None = None
    fixed: tuple[int, ...] = ()

    def reached(self, achieved: Any, goal: Any) -> Any:
        """Returns [...] success flags for [..., size] goals, from NumPy or JAX arrays."""
        error, positions = achieved - goal, goal.shape[-1] - len(self.flags)
        tested = (
            error[..., :positions] if self.tested is None else error[..., np.array(self.tested)]
        )
        is_near = (tested**2).sum(axis=-1) <= self.threshold**2
        return is_near & (abs(error[..., positions:]) < 0.5).all(axis=-1)


@dataclasses.dataclass(frozen=True)
class Chain:
    """The subtasks of a task, in order.

    Attributes:
      positions: The number of positions in each subtask's goal.
      bound: The largest absolute value of a position in a chosen subgoal.
    """

    subtasks: tuple[Subtask, ...]
    positions: int
    bound: float

    @property
    def starts(self) -> list[int]:
        """The step of the episode at which each subtask starts."""
        return [0, *itertools.accumulate(subtask.steps for subtask in self.subtasks[:-1])]

    @property
    def steps(self) -> int:
        return sum(subtask.steps for subtask in self.subtasks)


def subtask_heading(key: str) -> str | None:
    """Returns the heading for an evaluation metric, or None if it is not about one subtask."""
    if key.startswith(SKILL):
        return f"Success of {key.removeprefix(SKILL)}, alone"
    if key.startswith(HANDOVER):
        return f"Success of {key.removeprefix(HANDOVER)}, after the hand-over"
    return None
