"""Prior rows on the learner's device, where no relabeler supplies them."""

import numpy as np

from acme_explore.config.settings import MAX_ROWS
from acme_explore.data.prior import Prior
from acme_explore.replay.batch import Batch
from acme_explore.replay.ring import Ring
from acme_explore.runtime.plan import Plan
from acme_explore.seeds import derive_seed

_STEPS_PER_PAGE = 32
_LOADING_BYTES = 16 * 2**20


class PriorRows:
    """All of the prior if it fits the budget and has no weights. Otherwise a window of drawn rows.

    The window is renewed a page at a time. What it holds depends only on the seed and the step, so
    a checkpoint need not save it.
    """

    def __init__(self, plan: Plan, prior: Prior) -> None:
        self._plan, self._prior = plan, prior
        self._is_whole = prior.transitions <= plan.budget_rows and not prior.weights
        if self._is_whole:
            self.ring = Ring(plan.layout, prior.transitions)
            self._load_all()
        else:
            rows = min(plan.budget_rows, max(prior.transitions, plan.config.run.prior_window))
            self._page_rows = min(rows, _STEPS_PER_PAGE * plan.config.run.relabel_ratio)
            self.ring = Ring(plan.layout, rows - rows % self._page_rows)

    def prepare(self, step: int) -> int:
        """Brings the ring to its state at `step`. Returns the step at which that next changes."""
        if self._is_whole:
            return MAX_ROWS
        oldest_page = step // _STEPS_PER_PAGE
        self.ring.added = max(self.ring.added, oldest_page * self._page_rows)
        while self.ring.added < oldest_page * self._page_rows + self.ring.capacity:
            page = self.ring.added // self._page_rows
            rng = np.random.default_rng(derive_seed(self._plan.config.run.seed, "prior page", page))
            self._add(self._prior.draw(self._page_rows, rng))
        return (oldest_page + 1) * _STEPS_PER_PAGE

    def _load_all(self) -> None:
        block = max(1, _LOADING_BYTES // self._plan.layout.row_bytes)
        for part in self._prior.parts:
            for start in range(0, part.transitions, block):
                self._add(part.rows(np.arange(start, min(start + block, part.transitions))))

    def _add(self, rows: Batch) -> None:
        shift = np.float32(self._plan.config.task.reward_shift)
        self.ring.add(rows._replace(reward=rows.reward + shift))
