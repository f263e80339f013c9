"""`KeyMasker`: hides entries of the data's observations, such as goals, from an algorithm."""

from collections.abc import Sequence

import numpy as np

from acme_explore.envs.spec import ACHIEVED, STATE, choose_keys
from acme_explore.envs.task import Task


class KeyMasker:
    """Replaces the `unread` entries of flat observations with zeros, or adds them as zeros.

    Attributes:
      read_keys: The other entries, which are the ones to read from the data.
    """

    def __init__(self, task: Task, unread: Sequence[str]) -> None:
        spec, name = task.spec, task.settings.env
        keys = spec.observation_keys or ()
        hidden = choose_keys(keys, unread, where=name)
        self.read_keys = kept = tuple(key for key in keys if key not in hidden)
        self._size, self._kept = spec.observation_size, spec.columns(kept, name)
        is_maze = task.maze and {ACHIEVED, STATE} == set(kept)
        self._maze_columns = spec.columns([ACHIEVED, STATE], name) if is_maze else ()

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        """Returns [N, observation_size] observations from [N, size] stored ones.

        An unexpected size is returned unchanged, so that the caller's size check refuses it.
        """
        masked, size = np.zeros((len(observation), self._size), np.float32), observation.shape[1]
        if size == len(self._maze_columns) - 2:  # States alone, which begin with x and y.
            masked[:, self._maze_columns] = np.hstack([observation[:, :2], observation])
        elif size == self._size:
            masked[:, self._kept] = observation[:, self._kept]
        elif size == len(self._kept):
            masked[:, self._kept] = observation
        else:
            return observation
        return masked
