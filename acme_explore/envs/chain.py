"""A task that is a fixed sequence of subtasks, as plain data."""

import dataclasses
import itertools
from typing import Any

import numpy as np

PROGRESS = "progress"  # Of the observation: the step, and whether the subtask is practised alone.
SUBTASK = "subtask"  # Of a reset's options: the index of that one. Of the info: the present name.
OUTCOMES = "outcomes"  # Of the info: by name, whether each subtask that has ended succeeded.
SKILL, HANDOVER = "skill_", "handover_"  # Of an evaluation, before a subtask's name.


@dataclasses.dataclass(frozen=True)
class Subtask:
    """One part of a task. Its goals are positions, then flags.

    Attributes:
      steps: It ends after so many, whether or not it has succeeded.
      threshold: The distance within which the positions count as reached.
      flags: The values, each 0 or 1, that the flags must have.
      tested: The indices of the positions that count. By default all.
      fixed: Those that keep the default subgoal's value, whatever the chain chooses.
    """

    name: str
    steps: int
    threshold: float
    flags: tuple[int, ...] = ()
    tested: tuple[int, ...] | None = None
    fixed: tuple[int, ...] = ()

    def reached(self, achieved: Any, goal: Any) -> Any:
        """Returns [...] flags for [..., size] goals, in NumPy or in compiled code."""
        miss, positions = achieved - goal, goal.shape[-1] - len(self.flags)
        tested = miss[..., :positions] if self.tested is None else miss[..., np.array(self.tested)]
        is_near = (tested**2).sum(axis=-1) <= self.threshold**2
        return is_near & (abs(miss[..., positions:]) < 0.5).all(axis=-1)


@dataclasses.dataclass(frozen=True)
class Chain:
    """Each goal has `positions` of them, and chosen ones lie within `bound` of 0."""

    subtasks: tuple[Subtask, ...]
    positions: int
    bound: float

    @property
    def starts(self) -> list[int]:
        return [0, *itertools.accumulate(subtask.steps for subtask in self.subtasks[:-1])]

    @property
    def steps(self) -> int:
        return sum(subtask.steps for subtask in self.subtasks)


def subtask_heading(key: str) -> str | None:
    """Returns the words for an evaluation's figure, if it is about one subtask."""
    if key.startswith(SKILL):
        return f"Success of {key.removeprefix(SKILL)}, alone"
    if key.startswith(HANDOVER):
        return f"Success of {key.removeprefix(HANDOVER)}, after the hand-over"
    return None
