"""What a recipe cannot be run with."""

import re
from collections.abc import Iterator

from acme_explore.agents.recipe import Recipe
from acme_explore.config.settings import RunSettings
from acme_explore.envs.task import Task
from acme_explore.runtime.transport import interface as tables

# A node's name also names its log and its rows of metrics, so the other sources of those count.
_BUILT_IN_NODE = re.compile(
    rf"learner(_\d+)?|actor_(.+_)?\d+|evaluator|relabeler|{tables.REVERB}"
    "|launcher|evaluation|episode|restart"
)


def misfits(recipe: Recipe, run: RunSettings, task: Task) -> Iterator[str]:
    method = f"method={run.method}"
    yield from _name_clashes(recipe, run)
    if task.spec.choices and not recipe.is_discrete:
        yield (
            f"'{task.settings.env}' has discrete actions, and for {method} they must be "
            "continuous: a float Box. Choose another environment."
        )
    if recipe.demonstrations and recipe.labelers and run.labelers == "nodes":
        yield (
            f"The labeler of {method} trains on the demonstrations, which only the learner holds. "
            "Set labelers=learner."
        )
    if rounds := recipe.rounds:
        if run.chunk_length or run.envs_per_actor > 1:
            yield (
                f"{method} collects whole rounds, and divides their environments among the actors. "
                "Remove chunk_length and envs_per_actor."
            )
        if run.max_steps < rounds.first_rows:
            yield (
                f"max_steps={run.max_steps} ends before the first update of {method}, at step "
                f"{rounds.first_rows}. Raise it."
            )


def _name_clashes(recipe: Recipe, run: RunSettings) -> Iterator[str]:
    """States and weights are kept by name, and each queue has one consumer."""
    others = recipe.rule, *recipe.helpers, *(stage.model for stage in recipe.stages)
    names, queues = {model.name for model in others}, set[str]()
    for labeler in recipe.labelers:
        which = f"The labeler {type(labeler).__name__} of method={run.method}"
        if labeler.name in names:
            yield f"{which} has the name '{labeler.name}', as another model does. Rename it."
        names.add(labeler.name)
        if run.labelers != "nodes":  # In the learner it has neither a node nor a table.
            continue
        if _BUILT_IN_NODE.fullmatch(labeler.name):
            yield f"{which} has the name '{labeler.name}', which the runtime uses. Rename it."
        if labeler.table in queues or tables.is_built_in(labeler.table):
            user = "another labeler" if labeler.table in queues else "the runtime"
            yield f"{which} has the table '{labeler.table}', which {user} uses. Give it its own."
        queues.add(labeler.table)
