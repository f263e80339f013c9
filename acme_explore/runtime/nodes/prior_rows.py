"""Prior rows on the learner's device, where no relabeler supplies them."""

from collections.abc import Iterator

import jax
import numpy as np

from acme_explore.config.settings import MAX_ROWS
from acme_explore.data.prior import Part, Prior
from acme_explore.replay.batch import Batch
from acme_explore.replay.layouts import Layout
from acme_explore.replay.notes import NotedLayout
from acme_explore.replay.ring import Ring, Rows
from acme_explore.runtime.plan import Plan
from acme_explore.seeds import derive_seed

_STEPS_PER_PAGE = 32
_LOADING_BYTES = 16 * 2**20


class PriorRows:
    """All of the prior if it fits the budget and has no weights. Otherwise a window of drawn rows.

    The window is renewed a page at a time. What it holds depends only on the seed and the step, so
    a checkpoint need not save it.
    """

    def __init__(self, plan: Plan, prior: Prior, layout: Layout | None = None) -> None:
        self._plan, self._prior, layout = plan, prior, layout or plan.layout
        self._is_whole = prior.transitions <= plan.budget_rows and not prior.weights
        if self._is_whole:
            episodes = sum(part.episodes for part in prior.parts)
            self.ring = layout.make_ring(prior.transitions, episodes)
            for part in prior.parts:
                for block in _blocks(plan, part, np.arange(part.transitions)):
                    self.ring.add(block)
        else:
            budget = plan.budget_rows * layout.row_bytes // layout.scattered_row_bytes
            rows = min(budget, max(prior.transitions, plan.config.run.prior_window))
            self._page_rows = min(rows, _STEPS_PER_PAGE * plan.config.run.relabel_ratio)
            rows -= rows % self._page_rows
            self.ring = layout.make_ring(rows, episodes=rows)

    @property
    def rows(self) -> Rows:
        return self.ring.rows

    def prepare(self, step: int) -> int:
        """Brings the ring to its state at `step`. Returns the step at which that next changes."""
        if self._is_whole:
            return MAX_ROWS
        oldest_page = step // _STEPS_PER_PAGE
        self.ring.added = max(self.ring.added, oldest_page * self._page_rows)
        while self.ring.added < oldest_page * self._page_rows + self.ring.capacity:
            page = self.ring.added // self._page_rows
            rng = np.random.default_rng(derive_seed(self._plan.config.run.seed, "prior page", page))
            self.ring.add(_shifted(self._prior.draw(self._page_rows, rng), self._plan))
        return (oldest_page + 1) * _STEPS_PER_PAGE


class PriorEpisodes:
    """Whole episodes in order: all of the prior, or as many drawn at random as fit the budget."""

    def __init__(
        self, plan: Plan, prior: Prior, layout: Layout | NotedLayout | None = None
    ) -> None:
        lengths = np.concatenate([part.lengths - 1 for part in prior.parts])
        rng = np.random.default_rng(derive_seed(plan.config.run.seed, "prior episodes"))
        order = rng.permutation(len(lengths))
        kept = np.zeros_like(lengths)  # The last that is drawn may be cut short.
        kept[order] = np.diff(np.minimum(np.cumsum(lengths[order]), plan.budget_rows), prepend=0)

        self.ring = ring = (layout or plan.layout).make_ring(
            int(kept.sum()), np.count_nonzero(kept)
        )
        remaining = np.repeat(kept - 1, kept) - _places(kept)
        bounds = np.cumsum([part.episodes for part in prior.parts])
        for part, counts in zip(prior.parts, np.split(kept, bounds), strict=False):
            firsts = np.cumsum(part.lengths - 1) - (part.lengths - 1)
            for rows in _blocks(plan, part, np.repeat(firsts, counts) + _places(counts)):
                if isinstance(layout, NotedLayout) and isinstance(ring, Ring):
                    left = remaining[ring.added : ring.added + len(rows.action)]
                    ring.append(layout.pack(rows, rows_left=left))
                else:
                    ring.add(rows)
        self.rows = ring.rows._replace(remaining=jax.device_put(remaining.astype(np.int32)))

    def prepare(self, step: int) -> int:
        return MAX_ROWS


def held_prior(plan: Plan, prior: Prior) -> PriorRows | PriorEpisodes:
    """Returns the rows as the recipe wants them."""
    if plan.recipe.holds_prior_episodes:
        return PriorEpisodes(plan, prior, plan.ring_layout("prior"))
    return PriorRows(plan, prior)


def _places(counts: np.ndarray) -> np.ndarray:
    """Returns 0, 1, 2, 0, 1 for counts 3 and 2."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _blocks(plan: Plan, part: Part, numbers: np.ndarray) -> Iterator[Batch]:
    block = max(1, _LOADING_BYTES // plan.layout.scattered_row_bytes)
    for start in range(0, len(numbers), block):
        yield _shifted(part.rows(numbers[start : start + block]), plan)


def _shifted(rows: Batch, plan: Plan) -> Batch:
    return rows._replace(reward=rows.reward + np.float32(plan.config.task.reward_shift))
