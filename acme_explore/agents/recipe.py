"""What an algorithm hands to the runtime."""

import dataclasses
from typing import Any, Protocol

import jax

from acme_explore.agents.acting import Acting
from acme_explore.labelers.labeler import Labeler, Model, State
from acme_explore.replay.samplers import Sampler


class UpdateRule(Model, Protocol):
    """The model that the learner trains. Its weights are the policy, and it is named `policy`."""

    def critic_updates(self, state: State) -> jax.Array:
        """Returns the updates made so far, as counted on the device."""


@dataclasses.dataclass(frozen=True)
class Stream:
    """One source of the learner's rows: how they are drawn, and what labels them, in order."""

    sampler: Sampler
    labelers: tuple[Labeler, ...] = ()


@dataclasses.dataclass(frozen=True)
class Stage:
    """Pre-training on prior data, which the learner runs before the first environment step.

    Attributes:
      needs_episodes: Its sampler gets whole episodes in order, and `Rows.remaining`.
      initialises: The names of the labelers and later stages that `adopt` its weights.
      depends_on: All the settings that shape the result, as plain data. With them it is cached.
    """

    model: Model
    sampler: Sampler
    steps: int
    needs_episodes: bool = False
    initialises: tuple[str, ...] = ()
    depends_on: Any = None


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The parts of an algorithm.

    Each minibatch holds the `prior` stream's rows, then the `online` stream's. A prior stream with
    no labelers trains on true labels; otherwise the data's rewards and terminals are never loaded.
    """

    rule: UpdateRule
    acting: Acting
    start_training: int
    online: Stream
    prior: Stream | None = None
    stages: tuple[Stage, ...] = ()

    @property
    def labelers(self) -> tuple[Labeler, ...]:
        prior = self.prior.labelers if self.prior else ()
        return tuple(dict.fromkeys(prior + self.online.labelers))

    @property
    def reads_prior(self) -> bool:
        return bool(self.prior or self.stages)

    @property
    def reads_prior_labels(self) -> bool:
        return self.prior is not None and not self.prior.labelers
