"""`from_run`: what a run on a new task takes over from earlier ones."""

from typing import Any

from acme_explore.agents.recipe import Recipe
from acme_explore.data.source import Source
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.files import digest_of
from acme_explore.runtime.experience import experience
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.trained import open_run


def earlier_experience(plan: Plan) -> list[Source]:
    recipe, runs = plan.recipe, plan.config.run.earlier_runs
    if runs and (recipe.demonstrations or recipe.reads_prior_labels or not recipe.reads_prior):
        raise InputError(
            f"from_run gives unlabeled data, for which method={plan.config.run.method} has no use. "
            "Choose one such as auto or explore."
        )
    opened = (_opened(run, plan) for run in runs)
    return [experience(RunFolder(old.folder), saved, old.task) for old, saved in opened]


def reused_stages(plan: Plan) -> dict[str, Any]:
    """Returns the last run's results, of the stages whose settings are still the same."""
    if not (runs := plan.config.run.earlier_runs):
        return {}
    old, saved = _opened(runs[-1], plan)
    return {
        name: saved.stage_weights[name] for name, _ in _shapes(plan.recipe) & _shapes(old.recipe)
    }


def _shapes(recipe: Recipe) -> set[tuple[str, str]]:
    return {(s.model.name, digest_of(s.depends_on)) for s in recipe.stages if s.depends_on}


def _opened(run: str, plan: Plan) -> tuple[Plan, Checkpoint]:
    try:
        config, checkpoint = open_run(run)
        task = load_task(config.task)
    except InputError as error:
        raise InputError(f"from_run: {error}") from error
    if task.spec != plan.task.spec:
        raise InputError(
            f"from_run: {run} has other observations or actions than {plan.config.task.env}. The "
            "new task may change only rewards, goals and starts."
        )
    return Plan(config, task, RunFolder(run).path), checkpoint
