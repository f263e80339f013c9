"""Turns steps into rows of (first state, skill, state after the skill)."""

import dataclasses
from collections.abc import Callable, Iterator

import jax
import numpy as np

from acme_explore.agents.interfaces import Trajectory
from acme_explore.networks.mlp import Params
from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.chunks import Chunk

_BLOCK_WINDOWS = 64  # Every call of the encoder has this shape, so that it compiles once.


@dataclasses.dataclass(frozen=True)
class SkillTransform:
    """A skill's row is stored once for each of its steps, so replay still counts steps.

    Attributes:
      payments: For each step of a skill, the weight of its reward in the row's.
      encode: From the stage's weights and [B, H] observations and actions to [B] choices.
      keeps_short: A prior episode that is shorter than a skill is one row, and is not left out.
    """

    layout: TransitionLayout
    stage: str
    reward_weights: tuple[float, ...]
    encode: Callable[[Params, jax.Array, jax.Array], jax.Array]
    keeps_short: bool = False

    @property
    def horizon(self) -> int:
        return len(self.reward_weights)

    def for_online(self) -> Callable[[Chunk, Batch], Batch]:
        unfinished: dict[tuple[int, int], Batch] = {}

        def join(chunk: Chunk, steps: Batch) -> Batch:
            assert chunk.note is not None
            steps = steps._replace(action=chunk.note[:-1])
            if earlier := unfinished.pop((chunk.episode, chunk.offset), None):
                steps = concatenate([earlier, steps])
            stop = chunk.offset + chunk.length
            left = 0 if chunk.ends_episode else min(stop % self.horizon, len(steps.action))
            done = len(steps.action) - left
            if left:
                unfinished[chunk.episode, stop] = Batch(*(column[done:] for column in steps))
            return self._rows(Batch(*(column[:done] for column in steps)), stop - left - done)

        return join

    def for_prior(self, weights: Params) -> Callable[[Trajectory], Iterator[Trajectory]]:
        """Every window is a row. Those that lie end to end make an episode."""
        encode, weights = jax.jit(self.encode), jax.device_put(weights)

        def convert(episode: Trajectory) -> Iterator[Trajectory]:
            length = len(episode.action)
            horizon = length if self.keeps_short and 0 < length < self.horizon else self.horizon
            count, blocks = length - horizon + 1, []
            for first in range(0, count, _BLOCK_WINDOWS):
                starts = np.minimum(first + np.arange(_BLOCK_WINDOWS), count - 1)
                steps = starts[:, None] + np.arange(horizon)
                blocks.append(encode(weights, episode.observation[steps], episode.action[steps]))
            choices = np.concatenate(blocks or [episode.action])[:count]
            for phase in range(min(horizon, count)):
                yield Trajectory(episode.observation[phase::horizon], choices[phase::horizon])

        return convert

    def refusal(self, longest_episode: int) -> str | None:
        if self.keeps_short or longest_episode >= self.horizon:
            return None
        return (
            f"A skill lasts {self.horizon} steps, and a source of prior data has no episode longer "
            f"than {longest_episode}. Set skill_horizon={longest_episode}, or give longer episodes."
        )

    def _rows(self, steps: Batch, offset: int) -> Batch:
        skill, place = np.divmod(offset + np.arange(len(steps.action)), self.horizon)
        first, last = np.searchsorted(skill, skill), np.searchsorted(skill, skill, "right") - 1
        skill, reward_weights = skill - offset // self.horizon, np.array(self.reward_weights)[place]
        reward = np.bincount(skill, reward_weights * steps.reward)[skill]
        # Cut short by the clock, a skill would otherwise seem to cost less than a whole one.
        to_whole = sum(self.reward_weights) / np.maximum(
            np.bincount(skill, reward_weights)[skill], 1e-12
        )
        return Batch(
            observation=steps.observation[first],
            action=steps.action[first],
            reward=np.where(steps.mask[last], to_whole * reward, reward).astype(np.float32),
            mask=steps.mask[last],
            next_observation=steps.next_observation[last],
        )
