"""Records how the labelers see the prior data, as a run goes on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_explore.agents.label_parts import LabelParts
from acme_explore.data.prior import Prior
from acme_explore.replay.batch import concatenate
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.samples import LABELS, write_sample

_MAZE_ROWS = 8192  # Enough to fill a picture.
_OTHER_ROWS = 512
_EPISODE_ROWS = 1000


class LabelSampler:
    """Labels the same rows each time, and the episode of the row that is predicted to pay most.

    The reward model chooses that episode, since the data's own rewards may not be read.
    """

    def __init__(self, plan: Plan, prior: Prior) -> None:
        self._plan = plan
        self.labelers = plan.recipe.prior.labelers if plan.recipe.prior else ()
        self._label = LabelParts(self.labelers)
        count = _MAZE_ROWS if plan.task.maze else _OTHER_ROWS
        self._drawn = prior.draw_numbers(count, np.random.default_rng(0))

    def record(self, step: int, weights: Mapping[str, Any]) -> None:
        rows = concatenate([part.rows(numbers) for part, numbers in self._drawn])
        arrays = {"position": rows.observation[:, :2]} if self._plan.task.maze else {}
        if self.labelers:
            labels = self._label(weights, rows)
            origins = [(part, number) for part, numbers in self._drawn for number in numbers]
            part, number = origins[labels["reward"].argmax()]
            episode = self._label(weights, part.rows(part.rows_around(number, _EPISODE_ROWS)))
            for name in "reward", "bonus":
                arrays |= {name: labels[name], f"episode_{name}": episode[name]}
        if arrays and (self.labelers or not step):
            write_sample(self._plan.folder, LABELS, step, arrays)
