"""What an algorithm hands to the runtime."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import jax

from acme_explore.agents.acting import Acting
from acme_explore.agents.loans import Loan
from acme_explore.agents.observer import Observer, Surroundings
from acme_explore.agents.transform import Transform
from acme_explore.labelers.labeler import Helper, Labeler, Model, State
from acme_explore.replay.layouts import Layout
from acme_explore.replay.notes import NotedLayout
from acme_explore.replay.rounds import Rounds
from acme_explore.replay.samplers import Sampler


class UpdateRule(Model, Protocol):
    """The model that the learner trains. Its weights are the policy, and it is named `policy`."""

    def critic_updates(self, state: State) -> jax.Array:
        """Returns the updates made so far, as counted on the device."""


@dataclasses.dataclass(frozen=True)
class Stream:
    """One source of the learner's rows: how they are drawn, and what labels them, in order.

    `layout` is for rows that hold more than a transition. Episodic prior rows are never labeled:
    their sampler finds rewards in hindsight.
    """

    sampler: Sampler
    labelers: tuple[Labeler, ...] = ()
    layout: NotedLayout | None = None

    @property
    def is_episodic(self) -> bool:
        return bool(self.layout and self.layout.episodic)


@dataclasses.dataclass(frozen=True)
class Stage:
    """Pre-training on prior data, which the learner runs before the first environment step.

    Attributes:
      needs_episodes: Its sampler gets whole episodes in order, and `Rows.remaining`.
      initialises: The names of the models, later stages' too, that `adopt` its weights.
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

    Attributes:
      update_every: The online rows that earn one update.
      rounds: In place of that, if every row must come from the newest policy.
      is_offline: It takes no environment steps, and the run counts updates in their place.
      demonstrations: In place of a prior stream: the layout in which whole prior episodes are
        held, for models that take `Sources`.
      transform: Makes the rows of both streams, if they are not single steps.
      min_prior_rows: Fewer are refused.
      loans: The rule adopts a list of their policies.
      head_start: The run whose experience is the first round.
      is_discrete: The kind of action that it takes.
      helpers: Their weights are published with the policy's, under their names.
      observer: Makes the observer of an episodic online stream.
      unread_entries: Those of the prior's observations that are blanked, and so may be missing.
      with_own_goals: Takes an environment and the policy's weights. Returns one in which the
        agent's chosen goals stand for the task's.
    """

    rule: UpdateRule
    acting: Acting
    start_training: int
    online: Stream
    prior: Stream | None = None
    stages: tuple[Stage, ...] = ()
    update_every: int = 1
    is_discrete: bool = False
    helpers: tuple[Helper, ...] = ()
    observer: Callable[[Surroundings], Observer] | None = None
    unread_entries: tuple[str, ...] = ()
    with_own_goals: Callable[[Any, Any], Any] | None = None
    rounds: Rounds | None = None
    is_offline: bool = False
    demonstrations: Layout | NotedLayout | None = None
    reads_prior_actions: bool = True
    min_prior_rows: int = 1
    loans: tuple[Loan, ...] = ()
    head_start: Loan | None = None
    transform: Transform | None = None

    @property
    def labelers(self) -> tuple[Labeler, ...]:
        prior = self.prior.labelers if self.prior else ()
        return tuple(dict.fromkeys(prior + self.online.labelers))

    @property
    def reads_prior(self) -> bool:
        return bool(self.prior or self.stages or self.demonstrations)

    @property
    def holds_prior_episodes(self) -> bool:
        return bool(self.demonstrations or (self.prior and self.prior.is_episodic))

    @property
    def reads_prior_labels(self) -> bool:
        return self.prior is not None and not (self.prior.labelers or self.prior.is_episodic)
