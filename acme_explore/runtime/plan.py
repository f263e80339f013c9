"""Everything that a node needs to know, and the wiring that follows from the recipe."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from acme_explore.agents.engine import Engine
from acme_explore.agents.recipe import Recipe
from acme_explore.agents.registry import find_method
from acme_explore.agents.steps import Inputs, Step
from acme_explore.agents.team import Team
from acme_explore.agents.trainer import Trainer
from acme_explore.config.cluster import Cluster
from acme_explore.config.settings import MAX_ROWS, Config
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.labelers.labeler import Labeler, Model
from acme_explore.replay.layouts import Layout, layout_of
from acme_explore.replay.notes import NotedLayout
from acme_explore.replay.rounds import MAX_ROUND_CHUNK
from acme_explore.runtime.misfits import misfits
from acme_explore.runtime.transport import interface as tables


class Placement(NamedTuple):
    """What nodes must know of the hosts. Only the head can read a checkpoint."""

    learner_hosts: int = 1
    coordinator: str = ""
    remote_labelers: bool = False
    head_resumes: bool = False

    @classmethod
    def on(cls, cluster: Cluster, head_resumes: bool = False) -> "Placement":
        remote_labelers = cluster.host_of("labelers") != cluster.head
        return cls(len(cluster.learners), cluster.endpoint(1), remote_labelers, head_resumes)


@dataclasses.dataclass(frozen=True)
class Plan:
    """One launch of a run. `checkpoint` is the file to resume from, if any.

    `team` is shared with the other seeds that this process trains.
    """

    config: Config
    task: Task
    folder: Path
    checkpoint: Path | None = None
    placement: Placement = Placement()
    team: Team | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Each process builds the recipe again, so that parts need not be picklable.
        return Plan, (self.config, self.task, self.folder, self.checkpoint, self.placement)

    @functools.cached_property
    def recipe(self) -> Recipe:
        recipe = find_method(self.config.run.method).build(self.config.agent, self.task)
        for problem in misfits(recipe, self.config.run, self.task):
            raise InputError(problem)
        return recipe

    @property
    def layout(self) -> Layout:
        """That of the rows from which the rule and the labelers learn."""
        transform = self.recipe.transform
        return transform.layout if transform else layout_of(self.task.spec)

    def ring_layout(self, stream: str) -> Layout | NotedLayout:
        """Returns that of the `online` or the `prior` ring."""
        if stream == "prior" and self.recipe.demonstrations:
            return self.recipe.demonstrations
        own = getattr(self.recipe, stream)
        return (own and own.layout) or self.layout

    @property
    def replay_rows(self) -> int:
        if self.recipe.rounds:
            return self.recipe.rounds.capacity
        run = self.config.run
        return 1 if self.recipe.is_offline else min(run.replay_capacity, run.max_steps)

    @property
    def budget_rows(self) -> int:
        """The most prior rows that the learner may hold."""
        return min(MAX_ROWS, int(self.config.run.prior_memory_mb * 1e6) // self.layout.row_bytes)

    @property
    def window_rows(self) -> int:
        return min(self.config.run.prior_window, self.budget_rows)

    @property
    def chunk_length(self) -> int:
        """Policy lag grows with actors times chunk length, so the default holds that level."""
        if rounds := self.recipe.rounds:  # These have no lag, and a cut would end an advantage.
            longest = rounds.capacity // rounds.environments
            return min(longest, self.task.episode_steps, MAX_ROUND_CHUNK)
        return self.config.run.chunk_length or max(4, 64 // self.config.run.actors)

    @property
    def envs_per_actor(self) -> int:
        run, rounds = self.config.run, self.recipe.rounds
        return math.ceil(rounds.environments / run.actors) if rounds else run.envs_per_actor

    @property
    def labeler_nodes(self) -> tuple[Labeler, ...]:
        return self.recipe.labelers if self.config.run.labelers == "nodes" else ()

    @property
    def has_relabeler(self) -> bool:
        return bool(self.labeler_nodes and self.recipe.prior and self.recipe.prior.labelers)

    @property
    def actor_tables(self) -> list[str]:
        """`incoming` is last: a learner that waits for labels must not starve the labelers."""
        return [*(labeler.table for labeler in self.labeler_nodes), tables.INCOMING]

    def trainer(
        self, models: Sequence[Model], step: Step, inputs: Inputs, engine: Engine | None = None
    ) -> Trainer:
        run = self.config.run
        return Trainer(models, step, inputs, run.seed, run.matmul_precision, engine or self.team)

    def tables(self) -> tables.Tables:
        """Returns only the tables that this method reads."""
        actors = self.config.run.actors
        queues = {
            # In rounds the actors wait of their own accord.
            tables.INCOMING: 4096 if self.recipe.rounds else max(1, actors // 2),
            tables.REPORTS: 10_000,
            **{labeler.table: 2 * actors + 2 for labeler in self.labeler_nodes},
        }
        if self.has_relabeler:
            queues[tables.RELABELED] = 256
        if self.placement.remote_labelers:
            queues |= {tables.handover_table(part.name): 4 for part in self.labeler_nodes}
        queues |= {tables.replica_table(n): 64 for n in range(1, self.placement.learner_hosts)}
        stages = [stage.model for stage in self.recipe.stages]
        slots = [
            tables.CONTROL,
            tables.EVALUATIONS,
            tables.EVALUATED,
            *(
                tables.weights_table(m.name)
                for m in (self.recipe.rule, *stages, *self.labeler_nodes)
            ),
            *(tables.state_table(labeler.name) for labeler in self.labeler_nodes),
        ]
        if self.labeler_nodes:
            slots.append(tables.STATE_REQUEST)
        return tables.Tables(queues, tuple(slots))
