"""The interfaces of the parts that learn. Every method is pure, so a part runs in any node.

Observers: the parts of an algorithm that follow whole episodes, on the learner's host.

Transforms: for algorithms whose rows are not single steps of the environment.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np

from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.extras import BatchWithExtras
from acme_explore.replay.samplers import Sampler

State = Any


class Model(Protocol):
    """Something trained on batches. `name` identifies its weights, metrics and node."""

    name: str

    def init(self, key: jax.Array) -> State: ...

    def update(self, state: State, batch: Any, key: jax.Array) -> tuple[State, Metrics]:
        """Does the work that one environment step earns."""

    def weights(self, state: State) -> Params:
        """Returns what other nodes need, as nested dicts of arrays."""


@runtime_checkable
class LoadsPretrained(Protocol):
    def load_pretrained(self, state: State, weights: Params) -> State:
        """Returns a new model's state, which starts from a stage's result or from loans."""


class AuxiliaryModel(Model, Protocol):
    """Learns from online rows in the learner, for the samplers and the actors to use.

    Attributes:
      every: The online rows that earn it one update.
    """

    sampler: Sampler
    every: int


class Labeler(Model, Protocol):
    """Learns from online rows, and supplies the action, reward or mask that a batch lacks.

    Attributes:
      table: The queue that carries online chunks to its node.
      sampler: Draws its batches from online rows.
      start_step: The first online row that earns it an update.
    """

    table: str
    sampler: Sampler
    start_step: int

    def label(self, weights: Params, batch: Batch) -> Batch: ...


OBSERVED = "observed"  # The name under which samplers find an observer's weights.


class ObserverContext(NamedTuple):
    """What an observer knows of its run.

    Attributes:
      draw_prior: Returns that many unlabeled rows, if the recipe reads prior data.
      keep_alive: To be called every few seconds during long work, or the learner counts as hung.
    """

    seed: int
    buffer_size: int
    sample_prior: Callable[[int, np.random.Generator], Batch] | None = None
    keep_alive: Callable[[], None] = lambda: None


class EpisodeObserver(Protocol):
    """Is never saved. A resumed run shows it every episode again, so `observe` should be quick."""

    def observe(self, episode: BatchWithExtras) -> None:
        """Sees each episode as it enters replay."""

    def for_samplers(self) -> Params:
        """Returns arrays whose shapes never change."""

    def for_actors(self) -> Params:
        """Returns entries to add to the policy's weights."""

    def metrics(self) -> dict[str, float]: ...

    def embeddings(self) -> dict[str, np.ndarray]:
        """Returns points to save at each evaluation, for the report to draw."""


class Trajectory(NamedTuple):
    """[T + 1, size] observations, and the [T, size] actions between them."""

    observation: np.ndarray
    action: np.ndarray


class Transform(Protocol):
    """Makes the rows that the rule and the labelers see. Stages and the log keep the steps."""

    @property
    def layout(self) -> TransitionLayout: ...

    @property
    def stage(self) -> str:
        """The name of the stage whose result `for_prior` takes."""

    def for_online(self) -> Callable[[Chunk, Batch], Batch]:
        """Returns a function of each chunk and its steps: in the end, a row for each step."""

    def for_prior(self, weights: Params) -> Callable[[Trajectory], Iterator[Trajectory]]:
        """Returns a function from an unlabeled episode to those that stand in its place."""

    def refusal(self, longest_episode: int) -> str | None:
        """Says why a source with no episode of more transitions than that is of no use."""
