"""The interfaces of an algorithm's parts: models, labelers, episode observers and transforms.

Every method of a model is pure, so a model can run in any node.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np

from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView, TransitionLayout
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.extras import BatchWithExtras
from acme_explore.replay.samplers import Sampler

State = Any

OBSERVED = "observed"  # The name under which samplers find an observer's weights.


class Model(Protocol):
    """A part that is trained on batches. `name` identifies its weights, metrics and node."""

    name: str

    def init(self, key: jax.Array) -> State: ...

    def update(self, state: State, batch: Any, key: jax.Array) -> tuple[State, Metrics]:
        """Makes the updates for one environment step. Returns the new state and metrics."""

    def weights(self, state: State) -> Params:
        """Returns the weights that other nodes need, as nested dicts of arrays."""


@runtime_checkable
class LoadsPretrained(Protocol):
    """A model that can start from weights that were trained elsewhere."""

    def load_pretrained(self, state: State, weights: Params) -> State:
        """Returns a new model's `state` with the weights of a stage or of earlier runs loaded."""


class AuxiliaryModel(Model, Protocol):
    """A model that the learner trains on online transitions, for samplers and actors to use.

    Attributes:
      every: The environment steps from one update to the next.
    """

    sampler: Sampler
    every: int


class Labeler(Model, Protocol):
    """Learns from online transitions, and supplies the action, reward or mask that a batch lacks.

    A labeler that supplies actions also sets the optional attribute `labels_actions` to true.

    Attributes:
      table: The queue that carries online chunks to its node.
      sampler: Samples its batches from the online transitions.
      start_step: The first environment step at which it is updated.
    """

    table: str
    sampler: Sampler
    start_step: int

    def label(self, weights: Params, batch: Batch) -> Batch:
        """Returns the batch with this labeler's labels in place."""


class ObserverContext(NamedTuple):
    """What an observer knows of its run.

    Attributes:
      sample_prior: Returns that many unlabeled transitions. None if no prior data is read.
      keep_alive: To be called every few seconds during long work, or the learner counts as hung.
      prior: The learner's buffer of prior data, if it has one.
    """

    seed: int
    buffer_size: int
    sample_prior: Callable[[int, np.random.Generator], Batch] | None = None
    keep_alive: Callable[[], None] = lambda: None
    prior: BufferView | None = None


class EpisodeObserver(Protocol):
    """Follows whole online episodes, on the learner's host.

    An observer is never saved. A resumed run passes it every episode again, so `observe` should be
    quick.
    """

    def observe(self, episode: BatchWithExtras) -> None:
        """Is called with each episode as it enters replay."""

    def for_samplers(self) -> Params:
        """Returns arrays for the samplers. Their shapes must never change."""

    def for_actors(self) -> Params:
        """Returns entries to add to the policy's weights."""

    def metrics(self) -> dict[str, float]: ...

    def embeddings(self) -> dict[str, np.ndarray]:
        """Returns points to save at each evaluation, for the report to plot."""


class Trajectory(NamedTuple):
    """[T + 1, size] observations, and the [T, size] actions between them."""

    observation: np.ndarray
    action: np.ndarray


class Transform(Protocol):
    """Makes the transitions of an algorithm that does not learn from single environment steps.

    The update rule and the labelers see the new transitions. Pre-training stages and the chunk log
    keep the environment steps.
    """

    @property
    def layout(self) -> TransitionLayout: ...

    @property
    def stage(self) -> str:
        """The name of the stage whose result `for_prior` takes."""

    def for_online(self) -> Callable[[Chunk, Batch], Batch]:
        """Returns a function from each chunk and its steps to transitions.

        It may hold steps back for a later chunk, but gives one transition for each step in the end.
        """

    def for_prior(self, weights: Params) -> Callable[[Trajectory], Iterator[Trajectory]]:
        """Returns a function from an unlabeled prior episode to the episodes that replace it."""

    def refusal(self, longest_episode: int) -> str | None:
        """Returns an error message if a source whose longest episode has this length is useless."""
