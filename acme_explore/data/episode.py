"""One RLDS episode, as whole columns."""

import dataclasses
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class Episode:
    """Step t holds an observation, the action taken from it, and the reward that followed.

    All columns have one length. On the last step only the observation counts, so T + 1 steps make
    T transitions. A discount of 0 says that the task ended; a time limit leaves it at 1.

    Attributes:
      observation: [T + 1, ...] values, or a dict of them by path.
      action: [T + 1, A].
      reward: [T + 1], or None in unlabeled data.
      discount: [T + 1], or None in unlabeled data.
      ends_unobserved: The last step's action ended the task, and the source did not record the
        outcome. That step's action, reward and discount are then real.
    """

    observation: Any
    action: np.ndarray
    reward: np.ndarray | None = None
    discount: np.ndarray | None = None
    ends_unobserved: bool = False

    @property
    def transitions(self) -> int:
        return len(self.action) - 1

    def unlabeled(self) -> "Episode":
        return Episode(self.observation, self.action)

    def rlds_steps(self) -> dict[str, Any]:
        """Returns the columns under RLDS's field names. Unlabeled data has no reward."""
        index = np.arange(len(self.action))
        is_last = index == self.transitions
        ended = self.discount is not None and self.transitions > 0 and self.discount[-2] == 0
        steps = {
            "observation": self.observation,
            "action": self.action,
            "reward": self.reward,
            "discount": self.discount,
            "is_first": index == 0,
            "is_last": is_last,
            "is_terminal": is_last & ended,
        }
        return {name: column for name, column in steps.items() if column is not None}


def pad_last_step(column: np.ndarray) -> np.ndarray:
    """Extends a column of T transitions with the zero that RLDS's last step holds."""
    return np.concatenate([column, np.zeros((1, *column.shape[1:]), column.dtype)])
