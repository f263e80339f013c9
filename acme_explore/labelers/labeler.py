"""The interfaces of the parts that learn. Every method is pure, so a part runs in any node."""

from typing import Any, Protocol, runtime_checkable

import jax

from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizing import Metrics
from acme_explore.replay.batch import Batch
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
class Adopting(Protocol):
    def adopt(self, state: State, weights: Params) -> State:
        """Returns a new model's state, which starts from a stage's result or from loans."""


class Helper(Model, Protocol):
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
