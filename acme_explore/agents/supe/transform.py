"""Turns environment steps into transitions of (first state, skill, state after the skill)."""

import dataclasses
from collections.abc import Callable, Iterator

import jax
import numpy as np

from acme_explore.agents.core.spec import Trajectory
from acme_explore.networks.mlp import Params
from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.chunks import Chunk

_BLOCK_WINDOWS = 64  # Every call of the encoder has this shape, so that it compiles once.


@dataclasses.dataclass(frozen=True)
class SkillTransform:
    """Makes high-level transitions of both the online steps and the prior data.

    An online skill's transition is stored once for each of its steps, so that replay counts
    environment steps.

    Attributes:
      reward_weights: For each step of a skill, the weight of its reward in the skill's reward.
      encode: Maps the stage's weights and [B, H] observations and actions to [B] high-level
        actions.
      keeps_short: Whether a prior episode that is shorter than a skill becomes one transition, with
        the mean of its actions. Otherwise it is left out. This suits skills that are held actions.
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
        """Returns a function from a chunk and its steps to the transitions of finished skills.

        The steps of a skill that goes on in the episode's next chunk are kept until that arrives.
        """
        unfinished: dict[tuple[int, int], Batch] = {}

        def join(chunk: Chunk, steps: Batch) -> Batch:
            assert chunk.note is not None
            steps = steps._replace(action=chunk.note[:-1])
            if earlier := unfinished.pop((chunk.episode, chunk.offset), None):
                steps = concatenate([earlier, steps])
            stop = chunk.offset + chunk.length
            pending = 0 if chunk.ends_episode else min(stop % self.horizon, len(steps.action))
            finished = len(steps.action) - pending
            if pending:
                unfinished[chunk.episode, stop] = Batch(*(column[finished:] for column in steps))
            steps = Batch(*(column[:finished] for column in steps))
            return self._skill_transitions(steps, stop - pending - finished)

        return join

    def for_prior(self, weights: Params) -> Callable[[Trajectory], Iterator[Trajectory]]:
        """Returns a function that turns every window of an episode into one transition.

        Windows that lie end to end form one new episode, so an episode yields up to H of them.
        """
        encode, weights = jax.jit(self.encode), jax.device_put(weights)

        def convert(episode: Trajectory) -> Iterator[Trajectory]:
            length, horizon = len(episode.action), self.horizon
            if length < horizon:
                if self.keeps_short and length:
                    yield Trajectory(episode.observation[::length], _mean_action(episode.action))
                return
            count, blocks = length - horizon + 1, []
            for first in range(0, count, _BLOCK_WINDOWS):
                starts = np.minimum(first + np.arange(_BLOCK_WINDOWS), count - 1)
                steps = starts[:, None] + np.arange(horizon)
                blocks.append(encode(weights, episode.observation[steps], episode.action[steps]))
            choices = np.concatenate(blocks)[:count]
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

    def _skill_transitions(self, steps: Batch, offset: int) -> Batch:
        """Returns each step's skill transition. The steps begin at `offset` in their episode."""
        skill, position = np.divmod(offset + np.arange(len(steps.action)), self.horizon)
        first, last = np.searchsorted(skill, skill), np.searchsorted(skill, skill, "right") - 1
        skill, weights = skill - offset // self.horizon, np.array(self.reward_weights)[position]
        reward = np.bincount(skill, weights * steps.reward)[skill]
        # The reward of a skill that the time limit truncated is scaled up to a whole skill's.
        # Otherwise, with negative rewards, truncated skills would look better than whole ones.
        weight_sum = np.maximum(np.bincount(skill, weights)[skill], 1e-12)
        scale = sum(self.reward_weights) / weight_sum
        return Batch(
            observation=steps.observation[first],
            action=steps.action[first],
            reward=np.where(steps.mask[last], scale * reward, reward).astype(np.float32),
            mask=steps.mask[last],
            next_observation=steps.next_observation[last],
        )


def _mean_action(action: np.ndarray) -> np.ndarray:
    """Returns the [1, size] mean of [T, size] actions, without a compilation for each T."""
    # Added in order and multiplied by the reciprocal, which is how XLA rounds a window's mean.
    return np.cumsum(action, axis=0, dtype=np.float32)[-1:] * np.float32(1 / len(action))
