"""Transforms: for algorithms whose rows are not single steps of the environment."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from acme_explore.networks.mlp import Params
from acme_explore.replay.batch import Batch
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.ring import RowLayout


class Trajectory(NamedTuple):
    """[T + 1, size] observations, and the [T, size] actions between them."""

    observation: np.ndarray
    action: np.ndarray


class Transform(Protocol):
    """Makes the rows that the rule and the labelers see. Stages and the log keep the steps."""

    @property
    def layout(self) -> RowLayout: ...

    @property
    def stage(self) -> str:
        """The name of the stage whose result `for_prior` takes."""

    def for_online(self) -> Callable[[Chunk, Batch], Batch]:
        """Returns a function of each chunk and its steps: in the end, a row for each step."""

    def for_prior(self, weights: Params) -> Callable[[Trajectory], Iterator[Trajectory]]:
        """Returns a function from an unlabeled episode to those that stand in its place."""

    def refusal(self, longest_episode: int) -> str | None:
        """Says why a source with no episode of more transitions than that is of no use."""
