"""What a recipe cannot be run with."""

from collections.abc import Iterator

from acme_explore.agents.recipe import Recipe
from acme_explore.config.settings import RunSettings
from acme_explore.envs.task import Task


def misfits(recipe: Recipe, run: RunSettings, task: Task) -> Iterator[str]:
    method = f"method={run.method}"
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
