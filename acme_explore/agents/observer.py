"""Observers: the parts of an algorithm that follow whole episodes, on the learner's host."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from acme_explore.networks.mlp import Params
from acme_explore.replay.batch import Batch
from acme_explore.replay.notes import NotedRows

OBSERVED = "observed"  # The name under which samplers find an observer's weights.


class Surroundings(NamedTuple):
    """What an observer knows of its run.

    Attributes:
      draw_prior: Returns that many unlabeled rows, if the recipe reads prior data.
      keep_alive: To be called every few seconds during long work, or the learner counts as hung.
    """

    seed: int
    replay_rows: int
    draw_prior: Callable[[int, np.random.Generator], Batch] | None = None
    keep_alive: Callable[[], None] = lambda: None


class Observer(Protocol):
    """Is never saved. A resumed run shows it every episode again, so `observe` should be quick."""

    def observe(self, episode: NotedRows) -> None:
        """Sees each episode as it enters replay."""

    def for_samplers(self) -> Params:
        """Returns arrays whose shapes never change."""

    def for_actors(self) -> Params:
        """Returns entries to add to the policy's weights."""

    def metrics(self) -> dict[str, float]: ...

    def embeddings(self) -> dict[str, np.ndarray]:
        """Returns points to save at each evaluation, for the report to draw."""
