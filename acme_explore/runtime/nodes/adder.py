"""Packs an actor's steps into chunks."""

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from acme_explore.data.episode import pad_last_step
from acme_explore.replay.chunks import NOT_REPORTED, Chunk
from acme_explore.runtime.acme_compat import Adder


class ChunkAdder(Adder):
    """Sends a chunk every `chunk_length` steps, and at each episode's end.

    Set `episode` before an episode starts, and `version` whenever the weights change. If
    `read_frames` is set, what it returns is stored with each observation.
    """

    def __init__(
        self, chunk_length: int, send: Callable[[Chunk], None], frame_stack: int = 1
    ) -> None:
        self.episode = 0
        self.version = 0
        self.read_frames: Callable[[], np.ndarray] | None = None
        self._chunk_length = chunk_length
        self._send = send
        self._frame_stack = frame_stack
        self.reset()

    def reset(self) -> None:
        self._offset = 0
        self._observations: list[np.ndarray] = []
        self._frames: list[np.ndarray] = []
        self._steps: list[tuple[np.ndarray, float, float, int]] = []
        self._extras: list[np.ndarray] = []
        self._control: list[tuple[bool, float]] = []

    def add_first(self, timestep: dm_env.TimeStep) -> None:
        self.reset()
        self._observe(timestep)

    def add(
        self,
        action: np.ndarray,
        next_timestep: dm_env.TimeStep,
        extras: Any = (),
        *,
        success: bool | None = None,
        intervened: bool = False,
        lateness: float | None = None,
    ) -> None:
        """Adds a step.

        Args:
          extras: An array that the actor chose with the action, for replay to store beside it.
          success: Whether the episode has succeeded so far, or None if that is not reported.
          intervened: Whether a robot's operator took the step.
          lateness: The seconds by which a robot's step started late. None for a simulator.
        """
        flag = NOT_REPORTED if success is None else int(success)
        self._steps.append((action, next_timestep.reward, next_timestep.discount, flag))
        if isinstance(extras, np.ndarray) and extras.size:
            self._extras.append(extras)
        if lateness is not None:
            self._control.append((intervened, lateness))
        self._observe(next_timestep)
        self._newest = next_timestep
        if len(self._steps) == self._chunk_length or next_timestep.last():
            self.flush()

    def flush(self) -> None:
        """Sends the steps so far, if there are any."""
        if self._steps:
            chunk = self._chunk(self._newest)
            self._offset += chunk.length
            self._observations, self._frames = self._observations[-1:], self._frames[-1:]
            self._steps, self._extras, self._control = [], [], []
            self._send(chunk)

    def _observe(self, timestep: dm_env.TimeStep) -> None:
        self._observations.append(timestep.observation)
        if self.read_frames:
            self._frames.append(self.read_frames())

    def _chunk(self, newest: dm_env.TimeStep) -> Chunk:
        last_step = np.zeros_like(self._steps[0][0]), 0.0, 0.0, 0
        actions, rewards, discounts, successes = zip(*self._steps, last_step, strict=True)
        index = np.arange(len(self._observations))
        is_last = (index == index[-1]) & newest.last()
        frames = np.array(self._observations).reshape(len(index), self._frame_stack, -1)
        intervened, lateness = None, None
        if self._control:
            flags, lateness = np.array([*self._control, (False, 0.0)], np.float32).T
            intervened = flags.astype(bool)
        return Chunk(
            observation=frames[:, -1],
            earlier=frames[0, :-1] if self._frame_stack > 1 else None,
            action=np.array(actions, np.float32),
            reward=np.array(rewards, np.float32),
            discount=np.array(discounts, np.float32),
            is_first=self._offset + index == 0,
            is_last=is_last,
            is_terminal=is_last & (newest.discount == 0),
            success=np.array(successes, np.int8),
            episode=self.episode,
            offset=self._offset,
            version=self.version,
            note=pad_last_step(np.array(self._extras, np.float32)) if self._extras else None,
            intervened=intervened,
            lateness=lateness,
            frames=np.array(self._frames) if self._frames else None,
        )
