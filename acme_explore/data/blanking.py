"""Keeps entries of the data's observations, such as its goals, from ever reaching a method."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from acme_explore.envs.spec import STATE, choose_keys
from acme_explore.envs.task import Task


class Blanking:
    """Puts zeros for the `unread` entries, whether or not the data has them."""

    def __init__(self, task: Task, unread: Sequence[str]) -> None:
        spec, name = task.spec, task.settings.env
        keys = spec.observation_keys or ()
        hidden = choose_keys(keys, unread, where=name)
        kept = tuple(key for key in keys if key not in hidden)
        self.task_as_read = dataclasses.replace(
            task, spec=dataclasses.replace(spec, observation_keys=kept)
        )
        self._size, self._kept = spec.observation_size, spec.columns(kept, name)
        self._maze_state_size = len(spec.columns([STATE], name)) if task.maze else None

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        """Takes [N, size] rows. Those of a size that it does not know are left to be refused."""
        if observation.shape[1] == self._maze_state_size:  # Recorded with the goal hidden.
            observation = np.hstack([observation[:, :2], observation])
        elif observation.shape[1] == self._size:
            observation = observation[:, self._kept]
        if observation.shape[1] != len(self._kept):
            return observation
        whole = np.zeros((len(observation), self._size), np.float32)
        whole[:, self._kept] = observation
        return whole
